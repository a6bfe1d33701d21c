"""A column's meaning comes from its heading or its layout, and is never a guess."""

import numpy as np
import pytest

from laibench.core.errors import InputError
from laibench.formats.maps import read_map

POSITIONS, CM = [20_000_000, 22_000_000, 24_500_000], [0, 2.5, 6.25]
COLUMNS = {
    "chr": ["22"] * 3,
    "pos": POSITIONS,
    "cM": CM,
    "rate": [1.25, 1.5, 1.75],
    "falling": [1.5, 1.1, 0.9],
    "constant": [0, 0, 0],
    "index": [1, 2, 3],
    "Morgans": [0, 0.025, 0.0625],
}


@pytest.fixture
def read(tmp_path):
    def read_columns(names, header=""):
        rows = zip(*(COLUMNS[name] for name in names.split()), strict=True)
        (tmp_path / "a.map").write_text("\n".join([header, *(" ".join(map(str, r)) for r in rows)]))
        return read_map([tmp_path / "a.map"]).cm_at("22", np.array(POSITIONS)).tolist()

    return read_columns


@pytest.mark.parametrize(
    "names",
    [
        *("chr pos rate cM", "chr pos cM rate", "pos rate cM", "pos cM rate"),
        *("chr pos cM falling", "chr pos cM constant", "chr index cM pos"),
    ],
)
def test_a_further_column_is_not_taken_for_the_cm(read, names):
    assert read(names) == CM


@pytest.mark.parametrize("other", ["index", "Morgans"])
def test_two_rising_columns_need_a_header(read, other):
    with pytest.raises(InputError, match=r"ambiguous.*`chrom pos cM other`"):
        read(f"chr pos cM {other}")
    assert read(f"chr pos cM {other}", "chrom pos cM other") == CM


@pytest.mark.parametrize(
    ("names", "header"),
    [("chr pos rate", "Chromosome Position(bp) Rate(cM/Mb)"), ("pos rate", "position cM/Mb")],
)
def test_rates_are_never_read_as_cm(read, names, header):
    with pytest.raises(InputError, match="rates, but no column of cumulative cM"):
        read(names, header)


@pytest.mark.parametrize("header", ["pos\tchr\tcM\n", "#pos\tchr\tcM\n", "A map\npos\tchr\tcM\n"])
def test_joined_maps_repeat_their_header(tmp_path, header):
    parts = [f"{header}1000000\t{name}\t0\n9000000\t{name}\t{name}.5\n" for name in (21, 22)]
    (tmp_path / "a.gmap").write_text("".join(parts))
    points = read_map([tmp_path / "a.gmap"]).points
    assert {name: line[1, -1] for name, line in points.items()} == {"21": 21.5, "22": 22.5}


def test_an_archive_of_maps_is_named(tmp_path):
    with pytest.raises(InputError, match=r"archive\. Unpack it"):
        read_map([tmp_path / "maps.tar.gz"])
