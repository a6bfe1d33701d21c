"""Our files in snputils and haptools, and theirs in our readers."""

import subprocess
import sys

import numpy as np
import pytest
import snputils
from haptools.data import Breakpoints

from laibench import api
from laibench.formats.ancestry import read_ancestry
from laibench.formats.codes import NO_CALL
from laibench.formats.dataset import write_dataset
from tests.formats.test_written_calls import write_calls
from tests.toys import rows_of, toy

# snputils warns of a code that the header does not list, as that for no call is not.
pytestmark = pytest.mark.filterwarnings("ignore:Mismatch between", "ignore:Ancestry '255'")


@pytest.mark.parametrize("name", ["calls.msp.tsv", "calls.anc.vcf.gz"])
def test_snputils_reads_every_call_and_keeps_populations_apart(tmp_path, name):
    populations = ["East Asia", "West Asia", "São_Tomé", "1", "a,b"]
    calls = write_calls(tmp_path, ["a", "b.1", "007"], populations)
    found = snputils.read_lai(tmp_path / name)
    assert list(found.samples) == ["a", "b.1", "007"]
    written = dict(
        zip(populations, ["East%20Asia", "West%20Asia", "São_Tomé", "%31", "a%2Cb"], strict=True)
    )
    listed = enumerate(calls.hierarchy.populations)
    assert found.ancestry_map == {str(code): written[population] for code, population in listed}
    sites, sizes = calls.windows.sites, found.window_sizes
    assert np.repeat(found.chromosomes, sizes).tolist() == [
        sites.chromosomes[number] for number in sites.chromosome
    ]
    best = np.repeat(calls.best, calls.windows.sizes, axis=2).reshape(6, -1).T
    assert (best < 0).any()
    np.testing.assert_array_equal(
        np.repeat(found.lai, sizes, axis=0), np.where(best < 0, NO_CALL, best)
    )


def test_we_read_what_snputils_writes(tmp_path):
    calls = write_calls(tmp_path, ["a", "b"], ["East Asia", "West Asia"])
    snputils.read_lai(tmp_path / "calls.msp.tsv").save(tmp_path / "theirs.msp")
    assert rows_of(read_ancestry(tmp_path / "theirs.msp")) == rows_of(calls.tracts())


def test_haptools_breeds_from_our_files_and_we_score_its_truth(tmp_path):
    panel = toy().panel
    sites = panel.genotypes.sites
    write_dataset(tmp_path, sites, [panel], [], [])
    (tmp_path / "maps").mkdir()
    lines = (tmp_path / "plink.map").read_text().splitlines(keepends=True)
    for number, name in enumerate(sites.chromosomes):
        (tmp_path / f"maps/chr{name}.map").write_text("".join(lines[sites.span(number)]))
    (tmp_path / "model.dat").write_text("6\tAdmixed\tEast\tWest\n1\t0\t0.5\t0.5\n12\t1\t0\t0\n")
    options = (
        "simgenotype --model model.dat --mapdir maps --chroms 1,2 --ref_vcf reference.vcf.gz "
        "--sample_info reference.tsv --out bred.vcf --popsize 100 --seed 1"
    )
    subprocess.run([sys.executable, "-m", "haptools", *options.split()], cwd=tmp_path, check=True)

    places = [
        (sites.chromosomes[c], p) for c, p in zip(sites.chromosome, sites.position, strict=True)
    ]
    breakpoints = Breakpoints.load(tmp_path / "bred.bp")
    theirs = breakpoints.population_array(np.array(places, [("chrom", "U10"), ("pos", np.uint32)]))
    truth = read_ancestry(tmp_path / "bred.bp")
    ours = np.full_like(theirs, "")
    for sample, haplotype, chromosome, first_bp, last_bp, population in rows_of(truth):
        inside = [c == chromosome and first_bp <= p <= last_bp for c, p in places]
        ours[truth.samples.index(sample), inside, haplotype] = population
    np.testing.assert_array_equal(ours, theirs)

    reference, labels = tmp_path / "reference.vcf.gz", tmp_path / "reference.tsv"
    model = api.train("composition", reference=reference, labels=labels, map=tmp_path / "map.tsv")
    calls = api.infer(model, query=tmp_path / "bred.vcf").tracts
    scored = api.score(truth=tmp_path / "bred.bp", calls=calls)
    assert scored["unassigned"] == 0
    assert scored["diploid_concordance"] > 0.75
