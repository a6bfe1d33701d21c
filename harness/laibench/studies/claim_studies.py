"""The studies behind the claims, fitted to their source. claim_studies.toml explains its form."""

import shutil
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from laibench.core.errors import unknown
from laibench.core.sites import chromosome_key
from laibench.evaluate.claims.rules import load_papers
from laibench.evaluate.claims.scale import GENOME_CM, TOLERANCE, Paper, Scale
from laibench.simulate.roles import FEWEST_REFERENCES
from laibench.studies.plan import Plan, unavailable_tools
from laibench.studies.scheduler import Runner
from laibench.studies.sources import SourcePlan, plan_source
from laibench.studies.study import MOST_PASSES, Study, parse_study
from laibench.studies.tool_plan import passes_given

SIZES = ("quick", "standard", "paper")
_OUTSIDE_TOOLS = {"rfmix": "RFMix", "flare": "FLARE"}
_PASSES_QUICK = 12
_DRAWS = {"quick": 4, "standard": 4, "paper": 100}
# Graphs from tens of thousands of people hold most references' haplotypes, so TRIM may cut harder.
# There this moves annotations a twentieth as far as another hundred draws would, at half the cost.
_TRIM_IN_LARGE_GRAPHS = 1e-3
# The papers' windows: the sites from one's start to the next, and those that they share.
_WINDOW_SITES = {"arches": (75, 5), "composition": (300, 0)}
# A tool that is compared on local figures alone is given about this much of each person.
_TOOL_CM = 250
# With more populations RFMix's search for a weight may never end, so it is given one.
_RFMIX_SEARCHES_UP_TO, _CRF_WEIGHT = 10, 3
_IMBALANCE, _MOST_OUTNUMBERED = 4, 100
# Peru's, in the ARCHes paper.
_SMALLEST_PANEL = 44
# The keys of a study's source that still hold when a user's panel takes the world's place.
_KEPT_FOR_PANELS = ("passes", "reference_share", "founders_from_references")
_OWN_KEYS = ("like", "real", *SIZES)


@dataclass(frozen=True)
class ClaimStudies:
    """The studies and their papers by name, and why any other study or tool is left out."""

    studies: dict[str, Study]
    papers: dict[str, str]
    omitted: dict[str, str]


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    table = dict(base)
    for key, value in changes.items():
        if key in ("source", "degradation"):
            table[key] = table.get(key, {}) | value
        elif key == "more_methods":
            table["methods"] = table["methods"] | value
        elif key == "people":
            table["queries"] = [design | {"people": value} for design in table["queries"]]
        elif key not in _OWN_KEYS:
            table[key] = value
    return table


def study_tables(size: str, is_real: bool) -> dict[str, dict[str, Any]]:
    """Every table of claim_studies.toml with its layers applied, and its $ values still open."""
    if size not in SIZES:
        raise unknown("size", size, SIZES)
    tables: dict[str, dict[str, Any]] = {}
    for name, own in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        table = _overlaid(_overlaid(tables.get(own.get("like"), {}), own), own.get(size, {}))
        tables[name] = _overlaid(table, own.get("real", {})) if is_real else table
    return tables


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    """With each $ value looked up. A key whose value is None or unknown is dropped."""
    if isinstance(value, dict):
        filled = {key: _filled(item, values) for key, item in value.items()}
        return {key: item for key, item in filled.items() if item is not None}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return values.get(value[1:]) if isinstance(value, str) and value.startswith("$") else value


def _planned(source: dict[str, Any], runner: Runner) -> SourcePlan:
    return plan_source(parse_study({"source": source}, "the options"), runner)


def _density(plan: SourcePlan) -> float:
    return float(plan.preflight["sites"] / max(plan.preflight["centimorgans"], 0.1))


def _as_in_paper(panel: dict[str, Any], paper: Paper, runner: Runner) -> dict[str, Any]:
    """A user's panel on its autosomes, thinned to the paper's density if it is denser."""
    plan = _planned(panel, runner)
    autosomes = [name for name in plan.chromosomes if chromosome_key(name) != "x"]
    if 0 < len(autosomes) < len(plan.chromosomes):
        panel = panel | {"chromosomes": autosomes}
    if _density(plan) > TOLERANCE * paper.sites_per_cm:
        panel = panel | {"thin_cm": 1 / paper.sites_per_cm}
    return panel


def _shares_for(plan: SourcePlan, most: dict[str, int]) -> dict[str, float]:
    """The `reference_share` that leaves each population at `most` references."""
    return {name: min(size / plan.quotas[name].references, 1) for name, size in most.items()}


def _imbalance(plan: SourcePlan) -> dict[str, Any]:
    """The largest population whose nearest neighbour is mutual, outnumbering that one or not."""
    sizes = {name: quota.references for name, quota in plan.quotas.items()}
    pairs = [pair for pair in plan.neighbours if not plan.scored_as.keys() & pair]
    mutual = [(a, b) for a, b in pairs if (b, a) in pairs]
    large, small = max(mutual or pairs, key=lambda pair: sizes[pair[0]])
    few = max(min(sizes[small], sizes[large] // _IMBALANCE, _MOST_OUTNUMBERED), FEWEST_REFERENCES)
    equal = _shares_for(plan, dict.fromkeys(sizes, few))
    # Nobody else has more references than these two, which keeps the two trainings cheap.
    return {
        "outnumbered": [small],
        "imbalance": [equal, equal | {large: 1}] if equal[large] < 1 else None,
    }


def _values(plan: SourcePlan, paper_key: str, size: str) -> dict[str, Any]:
    """The $ values. On sparse sites a window has fewer of them, and keeps the paper's cM."""
    paper, populations = load_papers()[paper_key], plan.hierarchy.populations
    centimorgans = max(plan.preflight["centimorgans"], 0.1)
    step, overlap = _WINDOW_SITES[paper_key]
    if TOLERANCE * _density(plan) < paper.sites_per_cm:
        step = max(round(step * _density(plan) / paper.sites_per_cm), 6)
    most_passes = _PASSES_QUICK if size == "quick" else MOST_PASSES
    latino = plan.notes.latino or dict.fromkeys(populations, 1)
    small = {name: _SMALLEST_PANEL if name in latino else FEWEST_REFERENCES for name in populations}
    return _imbalance(plan) | {
        "small_panels": _shares_for(plan, small),
        "passes": min(max(round(GENOME_CM / centimorgans), 1), most_passes),
        "few_passes": max(round(_TOOL_CM / centimorgans), 1),
        "window": step + overlap,
        "short_window": step // 3,
        "long_window": step * 3,
        "draws": _DRAWS[size],
        "latino": latino,
        "crf_weight": _CRF_WEIGHT if len(populations) > _RFMIX_SEARCHES_UP_TO else None,
        "phasing": "beagle" if shutil.which("beagle") else None,
    }


def claim_studies(size: str, runner: Runner, panel: dict[str, Any] | None = None) -> ClaimStudies:
    """The studies at a size: on the papers' stand-in worlds, or on the `[source]` table `panel`.

    A panel is read now. Nothing else is run.
    """
    tables, found = study_tables(size, panel is not None), ClaimStudies({}, {}, {})
    sources, values = {}, {}
    for key, paper in load_papers().items():
        world = _filled(tables[f"_{key}"]["source"], {})
        sources[key] = _as_in_paper(panel, paper, runner) if panel else world
        values[key] = _values(_planned(sources[key], runner), key, size)
        if size == "standard" and not panel:
            values[key]["trim"] = _TRIM_IN_LARGE_GRAPHS
        if values[key]["imbalance"] is None:
            found.omitted["imbalance"] = "no population has references to spare"
    for name, written in tables.items():
        if reason := written.get("not_run"):
            found.omitted[name] = reason
        if name.startswith("_") or name in found.omitted:
            continue
        key = written["of_paper"]
        table = {k: v for k, v in written.items() if k not in ("of_paper", "not_run")}
        table = _filled(table, values[key])
        if panel:
            kept = {k: v for k, v in table["source"].items() if k in _KEPT_FOR_PANELS}
            table["source"] = sources[key] | kept
        absent = unavailable_tools(parse_study(table, name))
        for tool in _OUTSIDE_TOOLS.keys() & table["methods"].keys():
            why = "the quick size runs no outside tool" if size == "quick" else absent.get(tool)
            if why:
                found.omitted[tool] = f"it needs {_OUTSIDE_TOOLS[tool]}, and {why}"
                del table["methods"][tool]
        if table["methods"]:
            found.studies[name], found.papers[name] = parse_study(table, name), key
    return found


def _conditions(study: Study) -> Iterator[str]:
    source, faults = study.source, study.conditions[0].degradation
    if source.world:
        yield (
            f"The genealogy is simulated whole in the recent past, then in pieces of about "
            f"{source.piece_mb:g} Mb, then in fifths of those. References and unlabelled people "
            f"have switch errors at {faults.reference_switch_rate:.0%} of heterozygous sites."
        )
    if faults.phasing == "beagle":
        yield "Test people are phased by Beagle."
    elif faults.switch_rate:
        rate = faults.switch_rate
        yield f"Test people are given switch errors at {rate:.0%} of heterozygous sites."
    else:
        yield "Test people have their founders' switch errors, and no others."
    if trim := study.setups[0].given.get("annotation_trim"):
        yield f"ARCHes has annotation_trim = {trim:g}, which is ten times its preset's."
    for setup in study.setups:
        if setup.name == "rfmix" and (weight := setup.given.get("crf_weight")):
            yield (
                f"RFMix is given a CRF weight of {weight}, since its search for one may not end "
                "with so many populations."
            )


def scale_of(plan: Plan, paper: str) -> Scale:
    data = plan.data
    study, source = data.study, data.source
    quotas = [source.quotas_under(condition, study.seed) for condition in study.conditions]
    return Scale(
        paper,
        [{name: quota.references for name, quota in each.items()} for each in quotas],
        [sum(quota.unlabelled for quota in each.values()) for each in quotas],
        max(source.preflight["centimorgans"], 0.1),
        source.preflight["sites"],
        data.passes,
        {s.name: passes_given(data, s) for s in study.setups if s.name in _OUTSIDE_TOOLS},
        min(quota.founders - quota.tuning_founders for quota in source.quotas.values()),
        getattr(study.setups[0].settings, "draws", 0),
        study.replicates,
        [*_conditions(study)],
    )
