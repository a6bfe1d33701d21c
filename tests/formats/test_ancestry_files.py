from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.formats.ancestry import read_ancestry
from tests.toys import rows_of, tracts_of

RECORDED = Path(__file__).parents[1] / "data"
EXPECTED = rows_of(tracts_of("p 0 1 1 19 B; p 0 1 20 40 A; p 1 1 1 40 A"))
MSP = "#Subpopulation order/codes: B=0\tA=1\n#chm\tspos\tepos\tsgpos\tegpos\tn snps\tp.0\tp.1\n"
FILES = {
    "a.tsv": "sample\thaplotype\tchrom\tfirst_bp\tlast_bp\tpopulation\n"
    "p\t1\t1\t1\t40\tA\np\t0\t1\t20\t40\tA\np\t0\t1\t1\t19\tB\n",
    "a.csv": "Truth\r\n\r\nPopulation;Chrom;Sample;Haplotype;First_BP;Last_BP\r\n"
    "B;1;p;0;1;19\r\n;;;;;\r\nA;1;p;0;20;40\r\nA;1;p;1;1;40\r\n",
    "a.txt": "p 0 1 1 19 B\np 0 1 20 30 A\n# a note\np 0 1 31 40 A\np 1 1 1 40 A\n",
    "a.bed": "track name=x\n1\t0\t19\tB\tp\t0\n1\t19\t40\tA\tp\t0\n1\t0\t40\tA\tp\t1\n",
    "a.msp.tsv": MSP + "1\t1\t20\t0\t1\t5\t0.0\t1.0\n1\t20\t40\t1\t2\t5\t1.0\t1.0\n",
    "a.msp": MSP + "1\t1\t19\t0\t1\t5\t0\t1\n1\t20\t40\t1\t2\t5\t1\t1\n",
    "a.bp": "p_1\nB\t1\t19 \t0.1\nA\t1\t40\t0.2\np_2\nA\t1\t40\t0.2\n",
    "a.anc.vcf": (
        "##fileformat=VCFv4.2\n##contig=<ID=1>\n##ANCESTRY=<B=0,A=1>\n"
        + "".join(
            f'##FORMAT=<ID={k},Number=1,Type={t},Description="">\n'
            for k, t in [("GT", "String"), ("AN1", "Integer"), ("AN2", "Integer")]
        )
        + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tp\n"
        + "".join(
            f"1\t{at}\t.\tA\tG\t.\t.\t.\tGT:AN1:AN2\t0|1:{code}:1\n"
            for at, code in [(1, 0), (9, 0), (20, 1), (40, 1)]
        )
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_reads_as_the_same_tracts(tmp_path, name):
    (tmp_path / name).write_text(FILES[name], newline="")
    assert rows_of(read_ancestry(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("p 0 1 15 30 A", "overlaps"),
        ("p 2 1 50 60 A", "0 or 1"),
        ("p 0 1 70 60 A", "ends before"),
        ("p 0 1 50 60", "line 6"),
    ],
)
def test_bad_tracts_are_refused(tmp_path, row, cause):
    (tmp_path / "a.txt").write_text(FILES["a.txt"] + row)
    with pytest.raises(InputError, match=cause):
        read_ancestry(tmp_path / "a.txt")


@pytest.mark.parametrize("name", ["rfmix.msp.tsv", "flare.anc.vcf.gz", "recombmix.txt"])
def test_output_recorded_from_the_real_tools(name):
    """Each tool's calls on the toy data whose truth is recorded beside them."""
    assert (
        api.score(truth=RECORDED / "truth.tsv", calls=RECORDED / name)["half_credit_concordance"]
        > 0.8
    )


def test_published_outputs_agree_with_the_tools_own_summaries_and_each_other(shared):
    folder = shared / "data/lai_outputs"
    frame = read_ancestry(folder / "flare/asw_chr22.anc.vcf.gz").to_frame()
    length = frame["last_bp"] - frame["first_bp"] + 1
    ours = (length * (frame["population"] == "YRI")).sum() / length.sum()
    assert ours == pytest.approx(
        pd.read_csv(folder / "flare/asw_chr22.global.anc.gz", sep="\t")["YRI"].mean(), abs=0.03
    )
    # The two files number the ancestries differently.
    scored = api.score(
        truth=folder / "rfmix2/pel_chr22.msp.tsv", calls=folder / "gnomix/pel_chr22.msp"
    )
    assert scored["half_credit_concordance"] > 0.85
    for path in [*folder.glob("*/*.msp*"), *folder.glob("*/*.anc.vcf.gz"), *folder.glob("*/*.bp")]:
        assert api.score(truth=path, calls=path)["diploid_concordance"] == 1
    assert np.unique(read_ancestry(folder / "haptools/rfmix_reader_chr21.bp").person).size == 500
