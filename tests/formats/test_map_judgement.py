"""A map is judged chromosome by chromosome, against the sites that it must cover."""

import numpy as np
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.formats.maps import read_map
from laibench.panels.loading import PanelRequest, load_panel, preflight_lines
from tests.toys import toy

WHOLE = "1 10000 0\n1 12000000 15.5\n"


@pytest.fixture
def load(tmp_path):
    """The toy's sites run from 10 kb to 12 Mb on chromosomes 1 and 2."""

    def loaded(text, **options):
        (tmp_path / "a.map").write_text("chr pos cM\n" + text)
        genotypes = toy().panel.genotypes
        labels = {sample: sample[:-2] for sample in genotypes.samples}
        return load_panel(PanelRequest(genotypes, labels, [tmp_path / "a.map"], **options))[1]

    return loaded


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("2 10000 0\n2 12000000 0\n", "never rise on chromosome 2"),
        ("2 10000 0\n2 12000000 0.155\n", r"0\.0129 cM/Mb on chromosome 2"),
        ("2 10000 0\n2 12000000 1550\n", "129 cM/Mb on chromosome 2"),
        ("2 10000 0\n2 13000000 0\n2 90000000 99\n", "never rise on chromosome 2"),
        ("2 20000000 0\n2 30000000 12\n", "chromosome 2 .* covers 0 of the 1,200 sites"),
        ("2 10000 0\n2 500000 1\n", "chromosome 2 .* covers 50 of the 1,200 sites"),
    ],
)
def test_one_bad_chromosome_is_named_and_can_be_left_out(load, second, cause):
    with pytest.raises(InputError, match=cause):
        load(WHOLE + second)
    assert load(WHOLE + second, chromosomes=["1"])["centimorgans"] == 15.5


def test_sites_beyond_the_ends_are_counted_and_flat_stretches_work(load):
    preflight = load(WHOLE + "2 1000001 0\n2 2000000 5\n2 9000000 5\n2 10000000 9\n")
    assert preflight["sites_beyond_map"] == 300
    assert any("beyond the map's ends: 300" in line for line in preflight_lines(preflight))


def test_chromosomes_without_sites_do_not_count(load):
    unused = "".join(f"{name} 1 0\n{name} 200000000 0\n" for name in range(3, 23))
    assert load(WHOLE + "2 10000 0\n2 12000000 15.5\n" + unused)["centimorgans"] == 31


@pytest.mark.parametrize(("last_cm", "advice"), [(0, "flat:1"), (0.34, "flat:0.01")])
def test_the_advice_works(tmp_path, last_cm, advice):
    (tmp_path / "a.map").write_text(f"22 rs1 0 16000000\n22 rs2 {last_cm} 50000000\n")
    with pytest.raises(InputError, match=rf"{advice}\b"):
        read_map([tmp_path / "a.map"])
    assert read_map([advice]).cm_at("22", np.array([1e6])) == [float(advice[5:])]


def test_a_world_takes_only_the_autosomes_of_its_map_and_judges_each(tmp_path):
    def plan(rows):
        (tmp_path / "a.map").write_text("chr pos cM\n" + rows)
        source = {"world": "world16", "map": str(tmp_path / "a.map")}
        study = {"source": source, "queries": [{"design": "pairs"}], "methods": {"arches": {}}}
        return api.dry_run(study, jobs=1).astype(str).to_csv()

    tasks = plan(WHOLE + "23 1 0\n23 155000000 180\n")
    assert "chromosome 1" in tasks
    assert "chromosome 23" not in tasks
    with pytest.raises(InputError, match="never rise on chromosome 2"):
        plan(WHOLE + "2 1 0\n2 9000000 0\n")
