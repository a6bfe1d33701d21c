"""`laibench score`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

from laibench.core.errors import InputError, some, unknown
from laibench.core.genetic_map import UNNAMED_CHROMOSOME
from laibench.core.parallel import using_jobs
from laibench.core.progress import log
from laibench.core.tracts import Tracts
from laibench.evaluate.ruler import Ruler, Weight
from laibench.evaluate.scoring import score_tracts
from laibench.evaluate.statistics import estimates
from laibench.evaluate.uncertainty import pool_replicates
from laibench.formats.ancestry import read_ancestry
from laibench.formats.folder import MANIFEST
from laibench.formats.maps import read_map
from laibench.formats.tracts import tracts_from_frame
from laibench.formats.vcf import read_positions
from laibench.panels.cohorts import PathName, PathNames, as_paths

# Between files, the calls' phase may differ from the truth's by switch errors that we cannot see.
_NEEDS_ONE_PHASE = "haploid_accuracy"
_POOLED_TOO = ("precision", "recall")


@dataclass(frozen=True)
class Score:
    """`metrics` has the columns population, metric, value, low and high; intervals cover people."""

    weight: str
    metrics: pd.DataFrame
    people: pd.DataFrame
    confusion: pd.DataFrame

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. A population that is never called has no precision."""
        found: dict[str, Any] = {"people": len(self.people), "weight": self.weight}
        found |= {metric: {} for metric in _POOLED_TOO}
        for population, metric, value in self.metrics[["population", "metric", "value"]].to_numpy():
            if population:
                found.setdefault(metric, {})[population] = value
            else:
                found[f"overall_{metric}" if metric in _POOLED_TOO else metric] = value
        return found

    def __getitem__(self, metric: str) -> Any:
        return self.as_dict()[metric]


def _tracts(source: PathName | pd.DataFrame) -> Tracts:
    return (
        tracts_from_frame(source)
        if isinstance(source, pd.DataFrame)
        else read_ancestry(Path(source))
    )


def _refuse_references(calls: Path, truth: Tracts) -> None:
    """`infer` notes in its manifest which of its queries the model was trained on."""
    try:
        manifest = json.loads(calls.with_name(MANIFEST).read_text("utf-8"))
        seen = (
            set(manifest["preflight"]["also_references"])
            if calls.name in manifest["files"]
            else set()
        )
    except (OSError, ValueError, KeyError, TypeError):
        return
    if scored := sorted(seen & set(truth.samples)):
        raise InputError(
            f"{calls}: {some(scored)} were both references and queries, which inflates accuracy. "
            "Remove them from the truth, or train without them."
        )


def _ruler(weight: str | None, maps: list[Path], sites: list[Path]) -> Ruler:
    weight = (weight or ("sites" if sites else "cm" if maps else "bp")).casefold()
    if weight not in get_args(Weight):
        raise unknown("weight", weight, get_args(Weight))
    if (weight == "cm" and not maps) or (weight == "sites" and not sites and not maps):
        raise InputError(f"--weight {weight} needs {'--map' if weight == 'cm' else '--sites'}.")
    genetic_map = read_map(maps) if maps else None
    positions = read_positions(sites) if sites else None
    if weight == "sites" and genetic_map is not None and positions is None:
        log.warning("With no --sites, the map's positions are counted as the sites.")
        positions = {key: line[0] for key, line in genetic_map.points.items()}
    return Ruler(cast(Weight, weight), positions, genetic_map)


def score(
    *,
    truth: PathName | pd.DataFrame,
    calls: PathName | pd.DataFrame,
    map: PathNames | None = None,
    sites: PathNames | None = None,
    weight: str | None = None,
    same_phase: bool = False,
    jobs: int | None = None,
) -> Score:
    """Compare calls with the truth. `same_phase` says that their haplotypes correspond."""
    where = "the calls" if isinstance(calls, pd.DataFrame) else str(calls)
    with using_jobs(jobs):
        ruler = _ruler(weight, as_paths(map), as_paths(sites))
        true, called = _tracts(truth), _tracts(calls)
        if not isinstance(calls, pd.DataFrame):
            _refuse_references(Path(calls), true)
        if true.chromosomes == (UNNAMED_CHROMOSOME,) and len(called.chromosomes) == 1:
            true = replace(true, chromosomes=called.chromosomes)
        scores = score_tracts(true, called, ruler, where)
    if not scores.confusion.any():
        raise InputError(
            "the truth covers nothing that counts. Check that --sites and --map fit its build."
        )
    statistics = [
        statistic
        for statistic in scores.statistics
        if (same_phase or statistic.metric != _NEEDS_ONE_PHASE)
        and (ruler.genetic_map or not statistic.metric.lower().endswith(("cm", "morgan")))
    ]
    rows = estimates(statistics, slice(None)).assign(replicate=1, people=len(true.samples))
    personal = {
        s.metric: s.by_person()[:, 0] for s in statistics if s.metric.endswith("concordance")
    }
    return Score(
        ruler.weight,
        pool_replicates(rows, ["population", "metric"]).drop(columns="replicate"),
        pd.DataFrame({"sample": true.samples, **personal}),
        pd.DataFrame(scores.confusion[0], pd.Index(scores.names), pd.Index([*scores.names, ""])),
    )
