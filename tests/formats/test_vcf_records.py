"""Which records and calls of a VCF, or of arrays, are used."""

import numpy as np
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.formats.file_cohort import FileCohort, read_vcf
from tests.toys import laibench

PS = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">\n'
COLUMNS = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"


def record(chrom, position=1, calls="0|1 0|1", alleles="A G", status=".", fields="GT"):
    return f"{chrom} {position} . {alleles} . {status} . {fields} {calls}\n".replace(" ", "\t")


def contigs(*names, length=""):
    return "".join(f"##contig=<ID={name}{length and f',length={length}'}>\n" for name in names)


@pytest.fixture
def vcf(tmp_path):
    def save(records, header="", version="4.2", name="a.vcf"):
        text = f"##fileformat=VCFv{version}\n{header}{COLUMNS}{''.join(records)}"
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["chr24", "25", "26", "NC_000024.9", "NC_012920.1", "chrX_1_alt"])
def test_human_y_and_mt_are_dropped_under_any_name(vcf, name):
    with FileCohort([vcf([record(22), record(name, calls="1|1 0/1")])]) as cohort:
        assert cohort.sites.chromosomes == ("22",)
        assert cohort.dropped == {"not on an autosome": 1}
        assert cohort.phased.all()


@pytest.mark.parametrize(
    ("last", "extra", "kept"),
    [
        (29, [], 29),
        (25, [], 25),
        (26, [record("X", calls="1 0|1")], 26),
        (26, [record(23, 2, calls="1 0|1")], 22),
        (23, [record(23, 150_000_000)], 22),
    ],
)
def test_a_whole_genome_shows_whether_23_is_an_autosome(vcf, last, extra, kept):
    records = [*map(record, range(1, last + 1)), *extra]
    files = [vcf([line], name=f"{at}.vcf") for at, line in enumerate(records)]
    for paths in ([vcf(records)], files):
        genotypes = read_vcf(*paths)
        genotypes = genotypes.take_sites(np.flatnonzero(~genotypes.sites.on_x))
        assert genotypes.sites.chromosomes == tuple(map(str, range(1, kept + 1)))
        assert genotypes.alleles().tolist() == [[0] * kept, [1] * kept] * 2


def test_one_chromosome_follows_its_header_or_the_model(vcf):
    for header in (contigs(*range(1, 30)), contigs(*range(1, 26), length=50_000_000)):
        assert read_vcf(vcf([record(23)], header)).sites.chromosomes == ("23",)
    with FileCohort([vcf([record(23)])], autosomes=["chr23"]) as cohort:
        assert cohort.sites.chromosomes == ("23",)


def test_refseq_names_match_a_map(vcf):
    sites = read_vcf(vcf([record("NC_000010.11"), record("NC_000002.12")])).sites
    assert sites.named_as(["chr10", "2"]).chromosomes == ("2", "chr10")


def test_records_that_fail_a_filter_are_dropped_and_counted(vcf):
    statuses = ["PASS", "LowQual", ".", "q10;s50"]
    with FileCohort([vcf(record(1, at, status=s) for at, s in enumerate(statuses, 1))]) as cohort:
        assert cohort.sites.position.tolist() == [1, 3]
        assert cohort.dropped == {"failing FILTER": 2}


@pytest.mark.parametrize("header", [PS, ""])
def test_several_phase_sets_on_a_chromosome_are_not_one_phase(vcf, header, caplog):
    rows = [
        (1, 1, "0|1:1 0|1:1"),
        (1, 2, "1|1:. 1|0:1"),
        (1, 3, "1|0:1 0|1:3"),
        (2, 9, "0|1:9 0|1:9"),
    ]
    path = vcf([record(*row, fields="GT:PS") for row in rows], header)
    assert read_vcf(path).phased.tolist() == [True, False]
    assert "the calls of b lie in several phase sets" in caplog.text


@pytest.mark.parametrize("before", [[], [record("scaffold1")]])
@pytest.mark.parametrize("contig", ["1", "scaffold2"])
def test_a_bad_record_that_opens_an_undeclared_contig_is_refused(vcf, tmp_path, before, contig):
    path = vcf([*before, record(contig, calls="0|1 x|1")])
    (tmp_path / "labels.tsv").write_text("a\tA\nb\tB\n")
    inputs = ["--reference", path, "--labels", tmp_path / "labels.tsv"]
    finished = laibench("train", "arches", *inputs, "--out", tmp_path / "model")
    assert finished.returncode == 2
    assert f"malformed at record {len(before) + 1}" in finished.stderr


def test_undeclared_contigs_lose_and_repeat_no_record(vcf):
    names = ["1", "scaffold1", "2", "scaffold2"]
    sites = read_vcf(vcf(record(name, at) for name in names for at in (1, 2))).sites
    assert sites.extents() == dict.fromkeys(names, (1, 2))


def test_leading_phase_marks_are_read_from_version_4_4_and_named_before_it(vcf):
    records = [record(1, calls="|0|1 |1|0")]
    assert read_vcf(vcf(records, version="4.4")).alleles().ravel().tolist() == [0, 1, 1, 0]
    with pytest.raises(InputError, match="leading phase marks"):
        read_vcf(vcf(records))


def test_alleles_coded_as_numbers_are_named(vcf):
    with pytest.raises(InputError, match=r"coded as numbers.*REF and ALT must be bases"):
        read_vcf(vcf([record(1, alleles="0 1")]))


@pytest.mark.parametrize(
    "alleles",
    [[[0, np.nan], [1, -1]], np.ma.array([[0, 1], [1, 9]], mask=[[0, 1], [0, 1]], dtype=np.uint8)],
)
def test_nan_and_masked_alleles_are_missing(alleles):
    genotypes = api.genotypes_from_arrays(alleles, [1, 2], ["a"])
    assert genotypes.alleles().tolist() == [[0, -1], [1, -1]]


@pytest.mark.parametrize("allele", [0.5, -0.5, 2, np.inf, "1", None])
def test_other_alleles_are_refused(allele):
    with pytest.raises(InputError, match="alleles"):
        api.genotypes_from_arrays([[0, allele], [1, 1]], [1, 2], ["a"])


@pytest.mark.parametrize("positions", [[1, 1.5], [1, np.nan], np.array([2, 1], np.uint32), [1]])
def test_bad_positions_are_refused(positions):
    with pytest.raises(InputError):
        api.genotypes_from_arrays([[0, 1], [1, 1]], positions, ["a"])


def test_blank_lines_at_the_end_are_harmless(vcf):
    assert len(read_vcf(vcf([record(1), record(2), "\n", " \n"])).sites) == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("\n", "blank"),
        (record(1, 2, calls="0|1 0|1 1|1"), "more calls than the header has samples"),
        (record(1, 2).replace("\n", " \n"), "ends in a space"),
        (record(1, 2).replace("\t", " "), "separated by spaces"),
    ],
)
def test_a_malformed_line_is_explained(vcf, line, cause):
    with pytest.raises(InputError, match=f"record 2.*{cause}"):
        read_vcf(vcf([record(1), line, record(1, 3)]))


def test_stray_bytes_and_a_damaged_header_line_are_refused(vcf):
    path = vcf([record(1)])
    path.write_bytes(path.read_bytes().replace(b"\tG\t", b"\t\xff\t"))
    with pytest.raises(InputError, match="not UTF-8"):
        read_vcf(path)
    with pytest.raises(InputError, match="header is damaged"):
        read_vcf(vcf([record(1, calls="0|1:1 0|1:1", fields="GT:PS")], PS.replace("Integer", "x")))
