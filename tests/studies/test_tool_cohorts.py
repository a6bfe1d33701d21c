"""Who an outside tool is given together, and what it can tell from that."""

import json
import sys

import numpy as np
import pytest

from laibench import api
from laibench.methods.external.flare import Flare, FlareSettings
from tests.toys import toy_study, tracts_of

# Calls each person as the population with the nearest allele frequencies, and logs its calls.
NEAREST = """
import json, sys, cyvcf2, numpy as np
reference, labels, query, out, log = sys.argv[1:6]
def doses(path):
    return np.array([v.gt_types.copy() for v in cyvcf2.VCF(path, gts012=True)]).T
labels, references = np.loadtxt(labels, str)[:, 1], doses(reference)
means = {name: references[labels == name].mean(axis=0) for name in set(labels)}
calls = {
    sample: min(means, key=lambda name: np.abs(means[name] - dose).sum())
    for sample, dose in zip(cyvcf2.VCF(query).samples, doses(query))
}
rows = [f"{s} {h} {c} 1 99999999 {name}" for s, name in calls.items() for h in "01" for c in "12"]
open(out, "w").write("\\n".join(rows))
print(json.dumps(calls), file=open(log.removeprefix("log="), "a"))
"""
DESIGNS = [{"design": "single", "people": 4}, {"design": "latino", "people": 5}]


def run_nearest(files, folder, designs=DESIGNS, **settings):
    """The results, and the calls of each run, smallest first."""
    (folder / "tool.py").write_text(NEAREST)
    arguments = [sys.executable, str(folder / "tool.py"), "{reference}", "{labels}", "{query}"]
    arguments += ["{out}", f"log={folder / 'log'}"]
    methods = {"command": {"arguments": arguments} | settings}
    results = api.run(toy_study(files, queries=designs, methods=methods), out=folder / "o", jobs=1)
    return results, sorted(map(json.loads, (folder / "log").read_text().splitlines()), key=len)


def test_each_design_is_one_cohort_whose_names_and_order_tell_nothing(
    toy_files, tmp_path, monkeypatch
):
    monkeypatch.setattr("laibench.studies.data_plan.BATCH_PEOPLE", 7)
    results, (latino, single) = run_nearest(toy_files, tmp_path)
    assert (len(latino), len(single)) == (5, 12)
    assert all(name.removeprefix("query").isdigit() for name in (*latino, *single))
    order = np.array(list(single.values()))
    assert len(set(order)) == 3
    assert (order[1:] != order[:-1]).sum() > 4
    people = results.people.query("queries == 'single'")
    assert people["diploid_concordance"].tolist() == [1] * 12


@pytest.mark.parametrize(
    ("designs", "settings", "sizes"),
    [
        (DESIGNS, {"pool": True}, [17]),
        (DESIGNS[1:], {"value": ["a", "b"]}, [3, 3, 5, 5]),
    ],
    ids=["pooled", "tuning people apart"],
)
def test_cohort_sizes(toy_files, tmp_path, designs, settings, sizes):
    assert list(map(len, run_nearest(toy_files, tmp_path, designs, **settings)[1])) == sizes


def test_each_fold_of_a_cross_validation_is_a_cohort(toy_files, tmp_path):
    designs = [DESIGNS[1], {"design": "cross_validation", "folds": 2}]
    results, runs = run_nearest(toy_files, tmp_path, designs)
    assert len(runs) == 3
    assert sum(map(len, runs)) == len(results.people)


def test_flare_fits_every_haplotype_only_of_a_design_that_mixes_populations(
    toy_files, tmp_path, monkeypatch
):
    seen = []

    def call(self, folder, chromosomes, settings, seed):
        seen.append(settings.em_haplotypes)
        return everybody_east(api.read_vcf(folder / "query.vcf.gz").samples)

    monkeypatch.setattr(Flare, "call", call)
    designs = [{"design": "single", "people": 20}, {"design": "latino", "people": 70}]
    study = toy_study(toy_files, queries=designs, methods={"flare": {"program": sys.executable}})
    api.run(study, out=tmp_path / "out", jobs=1)
    assert sorted(seen, key=bool) == [None, 120]
    assert Flare().for_mixed_cohort(FlareSettings(em_haplotypes=30), 60).em_haplotypes == 30


def everybody_east(samples):
    rows = [f"{s} {h} {c} 1 99999999 East" for s in samples for h in "01" for c in "12"]
    return tracts_of(";".join(rows))
