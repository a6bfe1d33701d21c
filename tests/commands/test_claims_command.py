"""The studies behind the claims, and `laibench claims` on a panel."""

import pytest

from laibench import api
from laibench.core.errors import InputError
from laibench.evaluate.claims.rules import load_entries, load_papers
from laibench.studies.claim_studies import SIZES, claim_studies, scale_of
from laibench.studies.plan import plan_study
from laibench.studies.running import open_runner
from tests.toys import POPULATIONS


@pytest.fixture
def with_tools(tmp_path, monkeypatch):
    """Programs that can be found, and are never run."""
    for name in ("rfmix", "flare"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def studies_at(size):
    with open_runner(1) as runner:
        return claim_studies(size, runner)


@pytest.mark.parametrize("size", SIZES)
def test_every_test_names_a_setting_of_its_study_or_a_reason(size, with_tools):
    chosen = studies_at(size)
    for entry in load_entries():
        for side in entry.measurements:
            if chosen.omitted.keys() & {side.study, side.setting}:
                assert size == "quick" or entry.kind == "question"
                continue
            study = chosen.studies[side.study]
            names = [study.setting_name(s, c) for s in study.setups for c in study.conditions]
            assert side.setting in (names if len(study.conditions) == 1 else ["first", "last"])
            assert (len(study.designs), chosen.papers[side.study]) == (1, entry.paper)
            assert not (study.source.founders_from_references and entry.kind == "claim")


def test_the_standard_size_has_the_papers_people_and_simulates_three_stretches(with_tools):
    with open_runner(1) as runner:
        chosen = claim_studies("standard", runner)
        plans = {name: plan_study(study, runner) for name, study in chosen.studies.items()}
    scales = {name: scale_of(plan, chosen.papers[name]) for name, plan in plans.items()}
    assert [task.stage for task in runner.graph.tasks.values()].count("simulate") == 3
    for name in ("single", "pairs", "latino", "table2", "variants"):
        scale = scales[name]
        paper = load_papers()[scale.paper]
        assert sum(scale.references[0].values()) == paper.references
        assert scale.shortfalls(paper, paper.window_cm).keys() <= {"chromosomes", "draws"}
    for name in ("table2", "variants", "against_all"):
        assert [design.design for design in chosen.studies[name].designs] == ["single"]
    # Global concordance on admixed people rises with the genome's length.
    assert scales["pairs"].tool_passes["rfmix"] == scales["latino"].tool_passes["rfmix"] == 72


def test_a_panel_is_tested_at_each_papers_window_and_told_what_it_cannot_test(toy_files, tmp_path):
    labels = {f"{n}{i:02d}": n for n in POPULATIONS for i in range(40)}
    files = {"panel": toy_files / "panel.vcf.gz", "map": toy_files / "map.tsv", "labels": labels}
    found = api.claims(size="quick", out=tmp_path, jobs=1, **files)
    assert not found.failures
    table = found.table.set_index("claim")
    untested = table.query("verdict == 'not tested'")["why"]
    assert "needs RFMix" in untested["ARCHes beats RFMix on unadmixed people"]
    assert "no regions" in untested["ARCHes' errors go mainly to nearby populations"]
    assert "no cohort" in untested["Does ARCHes gain from ten times the unlabelled people?"]
    judged = table.query("kind == 'claim' and verdict != 'not tested'")
    assert len(judged) == 10
    assert "not reproduced" not in {*judged["verdict"]}
    assert judged["why"].str.contains("references in 3 populations").all()
    assert not judged["why"].str.contains("windows of").any()
    assert "References in panel" in (tmp_path / "report.md").read_text("utf-8")


def test_a_panels_options_need_a_panel(tmp_path):
    with pytest.raises(InputError, match="applies only to a panel"):
        api.claims(out=tmp_path, map="GRCh37")
    with pytest.raises(InputError, match="needs labels"):
        api.claims(out=tmp_path, panel="panel.vcf.gz")
