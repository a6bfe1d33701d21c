"""The parser of text VCF against htslib, which reads the same records from a BCF."""

import gzip

import cyvcf2
import numpy as np
import pysam
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from laibench.core.errors import InputError
from laibench.formats.file_cohort import FileCohort, read_vcf
from laibench.formats.vcf_records import open_vcf, records
from laibench.runtime.parallel import using_jobs

TYPES = {"GT": "String", "PS": "Integer", "DP": "Integer", "DS": "Float", "FT": "String"}
VALUES = {
    "GT": ["0|0", "0|1", "1|0", "1|1", "0/1", "1/1", "./.", ".|1"] * 3 + [".", "0", "1", "0/1/1"],
    "PS": [".", "7", "7", "7", "1200"],
    "DP": [".", "31", "-2", "1,.,3"],
    "DS": [".", "0.5", "1e-3,.5", "NaN", "-inf"],
    "FT": [".", "PASS", "a b;c"],
}


def header(people, version="4.2"):
    lines = [
        f"##fileformat=VCFv{version}",
        '##FILTER=<ID=q10,Description="">',
        *(f"##contig=<ID={name}>" for name in ("1", "chr2", "24", "Y")),
        *(f'##FORMAT=<ID={key},Number=1,Type={its},Description="">' for key, its in TYPES.items()),
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".replace(" ", "\t")
        + "".join(f"\tp{number}" for number in range(people)),
    ]
    return "\n".join(lines) + "\n"


def random_lines(rng, people, count):
    def any_of(options):
        return options[rng.integers(len(options))]

    for position in range(1, count + 1):
        keys = any_of(["GT", "GT", "GT", "GT:PS", "GT:DS:DP", "GT:FT:PS", "DP"]).split(":")
        cells = [
            ":".join(any_of(VALUES[key]) for key in keys[: any_of([1, 3, 3])])
            for _ in range(people)
        ]
        contig, status = any_of(["1", "1", "chr2", "24", "Y"]), any_of([".", "PASS", "PASS", "q10"])
        alleles = any_of(["A\tG", "c\tt", "T\tA", "G\t.", "AT\tA", "A\tC,G", "A\t<DEL>"])
        fixed = f"{contig}\t{position}\trs{position}\t{alleles}\t50\t{status}\t.\t{':'.join(keys)}"
        yield "\t".join([fixed, *cells])


def content(path):
    try:
        with FileCohort([path]) as cohort:
            found, sites = cohort.fetch(), cohort.sites
    except InputError as error:
        return str(error).removeprefix(str(path))
    arrays = sites.position, sites.ref, sites.alt, found.alleles(), found.phased
    tallies = [*cohort.contigs.items()], cohort.dropped
    return sites.chromosomes, [array.tolist() for array in arrays], tallies


def as_bcf(path):
    reader = cyvcf2.VCF(str(path))
    writer = cyvcf2.Writer(str(path.with_suffix(".bcf")), reader, "wb")
    for variant in reader:
        writer.write_record(variant)
    writer.close()
    return path.with_suffix(".bcf")


@pytest.mark.parametrize("seed", range(12))
def test_any_records_read_as_htslib_reads_them(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("laibench.formats.genotype_file._CALLS_IN_A_BLOCK", 1)
    people, count = [(1, 30), (3, 12), (9, 300), (70, 400)][seed % 4]
    lines = random_lines(np.random.default_rng(seed), people, count)
    text = (header(people) + "\n".join(lines) + "\n").encode()
    (tmp_path / "a.vcf").write_bytes(text)
    (tmp_path / "windows.vcf.gz").write_bytes(gzip.compress(text.replace(b"\n", b"\r\n")))
    pysam.tabix_compress(str(tmp_path / "a.vcf"), str(tmp_path / "a.vcf.gz"))
    expected = content(as_bcf(tmp_path / "a.vcf"))
    assert count < 100 or not isinstance(expected, str)
    for name, jobs in (("a.vcf", 1), ("windows.vcf.gz", 2), ("a.vcf.gz", 1), ("a.vcf.gz", 3)):
        with using_jobs(jobs):
            assert content(tmp_path / name) == expected


@settings(max_examples=300)
@given(
    seed=st.integers(0, 50),
    place=st.floats(0, 1),
    length=st.integers(0, 3),
    piece=st.sampled_from(["", "\t", "\n", " ", ":", "|", "/", ".", ",", "x", "e", "1"]),
)
def test_a_line_that_htslib_refuses_is_refused(tmp_path, seed, place, length, piece):
    sound, line = random_lines(np.random.default_rng(seed), 6, 2)
    at, path = int(place * len(line)), tmp_path / "a.vcf"
    line = line[:at] + piece + line[at + length :]
    assume(not any("," in info for info in line.split("\t")[7:8]))  # INFO is not parsed.
    path.write_text(f"{header(6)}{line}\n{sound}\n")
    try:
        count = sum(1 for _ in records(path, open_vcf(path)))
    except InputError:
        assert "malformed at record" in content(path)
    else:
        assert count >= 2


@pytest.mark.parametrize(
    "line",
    [
        "1 900 . A G . . . GT 0|1 0|1 1|1",
        "1  . A G . . . GT 0|1 0|1",
        "1 900 . A G . . . GT:DP 0|1:1.5 0|1",
        "1 900 . A G . . . GT:DS 0|1:NA 0|1",
        "1 900 . A G . q10,s50 . GT 0|1 0|1",
        "1 900 . A G . PASS more . GT 0|1 0|1",
        "1 900 . A G . . . GT\u00a0 0|1 0|1",
        "1 900 . A G . . . GT |0|1 0|1",
    ],
)
def test_a_malformed_record_is_found_by_its_number_in_any_piece(tmp_path, monkeypatch, line):
    monkeypatch.setattr("laibench.formats.genotype_file._CALLS_IN_A_BLOCK", 1)
    lines = [*random_lines(np.random.default_rng(0), 2, 500), line.replace(" ", "\t"), ""]
    (tmp_path / "a.vcf").write_text(header(2) + "\n".join(lines), "utf-8")
    with using_jobs(2), pytest.raises(InputError, match="malformed at record 501"):
        read_vcf(tmp_path / "a.vcf")


def test_an_allele_beyond_a_byte_is_not_taken_for_ref(tmp_path):
    (tmp_path / "a.vcf").write_text(header(1) + "1\t1\t.\tA\tG\t.\t.\t.\tGT\t0|256\n")
    with pytest.raises(InputError, match="does not list"):
        read_vcf(tmp_path / "a.vcf")


def test_a_damaged_block_is_refused(toy_files, tmp_path):
    whole = bytearray((toy_files / "reference.vcf.gz").read_bytes())
    whole[-100] ^= 0x10
    (tmp_path / "a.vcf.gz").write_bytes(whole)
    with pytest.raises(InputError, match="truncated or damaged"):
        read_vcf(tmp_path / "a.vcf.gz")
