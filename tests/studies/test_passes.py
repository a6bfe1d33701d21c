"""A long genome from passes of a short one, and the other keys that size a study cheaply."""

import json
import sys

import numpy as np
import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.simulate.breeding import breed
from laibench.simulate.designs import Design, groups_of
from laibench.simulate.passes import repeated_sites
from laibench.simulate.world import WorldNotes
from laibench.studies.data_plan import DataPlan
from laibench.studies.running import open_runner
from laibench.studies.sources import plan_source
from laibench.studies.study import parse_study
from tests.studies.test_tool_cohorts import NEAREST
from tests.toys import even_sites, toy_study

POOLS = {"A": np.arange(10), "B": np.arange(10, 40, 2)}


def bred(passes, **design):
    genome = repeated_sites([even_sites(50, 60)], passes)
    groups = groups_of(Design(**design), list(POOLS), WorldNotes(), [("A", "B")])
    return genome, breed(groups, genome, POOLS, "test", 1, passes=passes)


def with_passes(files, passes, **tables):
    study = toy_study(files, **tables)
    return study | {"source": study["source"] | {"passes": passes}}


def test_a_parent_is_another_founder_of_the_same_population_in_every_pass():
    genome, people = bred(10, design="pairs", levels=[0.5], people=3)
    founders = people.mosaic.paint(np.arange(80) // 2)
    by_pass = founders[:, genome.bounds[:-1]]
    assert (founders == by_pass.repeat(50, axis=1)).all()
    for haplotype, pool in zip(by_pass, [*POOLS.values()] * 3, strict=True):
        assert len(set(haplotype) & set(pool)) == 10
    assert people.founder_use["founders"].item() == len(np.unique(founders))


def test_passes_are_inherited_like_chromosomes():
    """A quarter of the ancestry on average, all on one haplotype, with a crossover a Morgan."""
    genome, people = bred(200, design="pairs", levels=[0.25], people=10)
    minor = people.mosaic.paint(np.arange(80) < 20)
    assert not minor[1::2].any()
    assert np.abs(minor[::2].mean(axis=1) - 0.5).max() < 0.1
    by_pass = minor[::2].reshape(-1, 50)
    changes = (by_pass[:, 1:] != by_pass[:, :-1]).sum()
    assert changes / (10 * genome.lengths_cm.sum() / 100) == pytest.approx(1, abs=0.1)


def test_every_method_calls_all_the_passes_of_a_person(toy_files, tmp_path, monkeypatch):
    monkeypatch.setattr("laibench.studies.data_plan.BATCH_PEOPLE", 16)
    monkeypatch.setattr("laibench.studies.stages.passes._PEOPLE_AT_ONCE", 20)
    methods = {name: {} for name in ("composition", "arches", "painter")}
    results = api.run(with_passes(toy_files, 3, methods=methods), out=tmp_path, jobs=1)
    assert results.failures.empty
    assert results.runtime["stage"].value_counts()["train"] == 2 * len(methods)
    assert {*results.paintings["chrom"]} == {"1", "1/2", "1/3", "2", "2/2", "2/3"}
    assert results.people.groupby("setting")["diploid_concordance"].mean().min() > 0.8
    halves = results.people.query("level == '50%'")
    assert (halves["true_ancestries"] == 2).all()


@pytest.mark.parametrize(("given", "passes"), [({}, 4), ({"passes": 2}, 2), ({"passes": 1}, 1)])
def test_a_tool_runs_once_and_is_scored_on_its_passes(
    toy_files, tmp_path, monkeypatch, given, passes
):
    monkeypatch.setattr("laibench.studies.data_plan.BATCH_PEOPLE", 4)
    (tmp_path / "tool.py").write_text(NEAREST)
    arguments = [sys.executable, str(tmp_path / "tool.py"), "{reference}", "{labels}", "{query}"]
    arguments += ["{out}", f"log={tmp_path / 'log'}"]
    tables = {
        "queries": [{"design": "single", "people": 2}],
        "methods": {"command": {"arguments": arguments} | given},
    }
    results = api.run(with_passes(toy_files, 4, **tables), out=tmp_path / "out", jobs=1)
    (run,) = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert len(run) == 6 * passes
    assert results.people["diploid_concordance"].tolist() == [1] * 6
    assert results.paintings["chrom"].nunique() == 2 * passes


def test_passes_are_refused_where_nobody_is_bred_or_files_are_asked_for(toy_files, tmp_path):
    study = with_passes(toy_files, 2, queries=[{"design": "cross_validation"}])
    with pytest.raises(InputError, match="passes need bred people"):
        api.dry_run(study, jobs=1)
    with pytest.raises(InputError, match="have no files"):
        api.simulate(with_passes(toy_files, 2), out=tmp_path, jobs=1)


def planned(runner, queries=({"design": "single"},), **source):
    study = parse_study({"source": source, "queries": [*queries]}, "test")
    return DataPlan(study, plan_source(study, runner), runner.graph)


def test_a_stretch_has_the_genomes_density_and_its_own_part_of_the_map():
    source = {"world": "world16", "chromosomes": ["9"], "stretch_mb": [80, 81], "founders": 2}
    with open_runner(1) as runner:
        data = planned(runner, **source, reference_size=5, unlabelled_size=0)
        sites = runner.fetch(data.sites)
    assert len(sites) == data.source.preflight["sites"] == round(300_000 / 2792)
    assert 80e6 <= sites.position[0] < sites.position[-1] <= 81e6
    assert sites.lengths_cm.item() == pytest.approx(data.source.preflight["centimorgans"], abs=0.15)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"chromosomes": ["9", "10"], "stretch_mb": [1, 2]}, "needs one chromosome"),
        ({"chromosomes": ["9"], "stretch_mb": [20, 10]}, "a start and a later end"),
        ({"chromosomes": ["22"], "stretch_mb": [60, 70]}, "a start and a later end"),
        ({"chromosomes": ["1"], "stretch_mb": [1, 2], "map": "flat:1"}, "from a map"),
        ({"chromosomes": ["X"], "passes": 2}, "autosomes alone"),
        ({"reference_share": {"Mars": 0.5}}, "Mars"),
    ],
)
def test_an_impossible_source_is_refused(source, message):
    with open_runner(1) as runner, pytest.raises(InputError, match=message):
        planned(runner, world="world16", **source)


def test_a_share_of_the_references_leaves_the_world_as_it_is():
    with open_runner(1) as runner:
        whole = planned(runner, world="arches32")
        shares = {"reference_share": [0.25, {"France": 0.1}], "unlabelled_share": 0.3}
        data = planned(runner, world="arches32", **shares)
    assert data.source.panels == whole.source.panels
    quotas = [data.source.quotas_under(condition, 1) for condition in data.study.conditions]
    assert [(q["Maya"].references, q["France"].references) for q in quotas] == [
        (24, 268),
        (96, 107),
    ]
    assert quotas[0]["Maya"].unlabelled == 30


def test_proportional_people_follow_the_references():
    names = ["Peru", "Japan", "Germany"]
    design = {"design": "single", "people": 10, "populations": names, "proportional": True}
    with open_runner(1) as runner:
        groups = planned(runner, [design], world="arches32").groups
    assert [group.copies for group in groups] == [2, 6, 23]
