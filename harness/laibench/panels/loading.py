"""From a user's genotypes, labels and map to a panel, with an account of what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from laibench.core.arrays import BoolArray, IntArray, run_starts
from laibench.core.deferred import pd
from laibench.core.errors import InputError, counted, first_few, unknown
from laibench.core.fst import allele_counts
from laibench.core.genetic_map import UNNAMED_CHROMOSOME, GeneticMap
from laibench.core.panel import Panel
from laibench.core.sex import FEMALE, MALE, UNKNOWN_SEX, sex_code
from laibench.core.sites import Sites
from laibench.formats.genotype_file import NO_ALT
from laibench.formats.genotype_formats import genotype_files
from laibench.formats.labels import Labels, read_hierarchy, read_labels
from laibench.formats.maps import read_map
from laibench.panels.array_sites import at_positions
from laibench.panels.cohorts import GenotypeSource, PathName, as_paths, open_cohort, positions_in
from laibench.panels.missing_sites import sites_in_every_population
from laibench.panels.sexes import Sexes, read_sexes, with_sexes
from laibench.runtime.limits import POPULATIONS, check_limit
from laibench.runtime.progress import log

LabelSource: TypeAlias = "PathName | Mapping[str, str] | pd.Series[str] | pd.DataFrame"
Preflight: TypeAlias = dict[str, Any]

_DENSE_SITES_PER_CM = 600
_UNMAPPED_X = "on X, which the map lacks"


@dataclass(frozen=True)
class PanelRequest:
    """The options that every command with `--labels` takes."""

    genotypes: GenotypeSource
    labels: LabelSource
    map: Sequence[str | Path] = ()
    exclude: Sequence[str] = ()
    merge: Sequence[str] = ()
    hierarchy: PathName | None = None
    label_column: str | None = None
    chromosomes: Sequence[str] = field(default=())
    thin_cm: float = 0
    sites: GenotypeSource | None = None


def _given_labels(request: PanelRequest, samples: Sequence[str]) -> Labels:
    given = request.labels
    if isinstance(given, str | PathLike):
        return read_labels(Path(given), samples, request.label_column, request.hierarchy is None)
    parents, sexes = {}, {}
    if isinstance(given, pd.DataFrame):
        if not {"sample", "population"} <= set(given.columns):
            raise InputError("a table of labels needs the columns sample and population.")
        if "region" in given:
            parents = dict(given[["population", "region"]].dropna().astype(str).to_numpy())
        if "sex" in given:
            sexes = {str(name): sex_code(sex) for name, sex in given[["sample", "sex"]].to_numpy()}
        given = given.drop_duplicates(["sample", "population"]).set_index("sample")["population"]
        if len(twice := given.index[given.index.duplicated()]):
            raise InputError(f"{twice[0]} has two labels. Keep one.")
    named = {str(sample): str(label) for sample, label in given.items() if pd.notna(label)}
    ours = {sample: named[sample] for sample in samples if sample in named}
    if not ours:
        raise InputError(f"the labels name none of the samples ({first_few(samples, 3)}).")
    return Labels(ours, parents, len(named) - len(ours), sexes)


def _chosen_labels(request: PanelRequest, given: Labels) -> tuple[dict[str, str], dict[str, str]]:
    """Labels and parents after --exclude, --merge and --hierarchy."""
    known = sorted(set(given.population.values()))

    def population(name: str) -> str:
        for candidate in known:
            if candidate.casefold() == normalize("NFC", name).strip().casefold():
                return candidate
        raise unknown("population", name, known)

    parents, renamed = dict(given.parents), dict[str, str]()
    if request.hierarchy is not None:
        merged_names = [rule.rpartition("=")[2].strip() for rule in request.merge]
        parents = read_hierarchy(Path(request.hierarchy), known + merged_names)
    for rule in request.merge:
        parts, _, name = (text.strip() for text in rule.rpartition("="))
        if not parts or not name:
            raise InputError(f"cannot read the merge {rule!r}. Write it as CHB,CHD=Han.")
        members = [population(part) for part in parts.split(",")]
        if twice := sorted(renamed.keys() & members):
            raise InputError(f"{twice[0]} is in two merges. Keep it in one.")
        renamed |= dict.fromkeys(members, name)
        regions = {parents.get(member) for member in members}
        if len(regions) == 1 and (region := regions.pop()) and region != name:
            parents.setdefault(name, region)
    excluded = {name if name in renamed.values() else population(name) for name in request.exclude}
    labels = {
        sample: renamed.get(label, label)
        for sample, label in given.population.items()
        if not {label, renamed.get(label)} & excluded
    }
    count = len(set(labels.values()))
    if count < 2:
        raise InputError(f"at least two populations are needed, and the labels leave {count}.")
    check_limit("populations", count, POPULATIONS, "Check the label column, or merge some.")
    return labels, parents


def _commonest_per_interval(panel: Panel, interval_cm: float) -> IntArray:
    sites = panel.genotypes.sites
    alt, called = np.sum(allele_counts(panel), axis=1)
    interval = sites.cm // interval_cm
    order = np.lexsort((-np.minimum(alt, called - alt), interval, sites.chromosome))
    return order[run_starts(sites.chromosome[order], interval[order])]


def _mapped(sites: Sites, genetic_map: GeneticMap) -> BoolArray:
    """All sites, or all but X if the map cannot place that. The autosomes are still of use."""
    if sites.on_x.any() and not sites.on_x.all():
        try:
            genetic_map.check_covers(sites.chromosomes)
            genetic_map.check_sites("X", sites.position[sites.on_x])
        except InputError as error:
            log.warning("X is left out. %s", error)
            return ~sites.on_x
    return np.ones(len(sites), bool)


def _sex_notes(samples: Sequence[str], sexes: Sexes) -> Preflight:
    names = {FEMALE: "female", MALE: "male", UNKNOWN_SEX: "unknown, taken to have two X"}
    counts = {name: int((sexes.sex == code).sum()) for code, name in names.items()}
    return {
        "sexes": {name: count for name, count in counts.items() if count},
        "sex_conflicts": sorted(np.array(samples)[sexes.conflict].tolist()),
    }


def load_panel(request: PanelRequest) -> tuple[Panel, Preflight]:
    """The small files are checked first, so that a slip in them costs no wait."""
    genetic_map = read_map(request.map)
    if isinstance(request.genotypes, str | PathLike | Sequence):
        samples = genotype_files(as_paths(request.genotypes))[0].samples
        _chosen_labels(request, _given_labels(request, samples))
    wanted = positions_in(request.sites) if request.sites else None
    why_no_x = "" if genetic_map.has_x or UNNAMED_CHROMOSOME in genetic_map.points else _UNMAPPED_X
    with open_cohort(request.genotypes, request.chromosomes, why_no_x=why_no_x) as cohort:
        given = _given_labels(request, cohort.samples)
        labels, parents = _chosen_labels(request, given)
        usable = np.flatnonzero(cohort.sites.alt != NO_ALT.encode())
        if request.chromosomes:
            usable = np.intersect1d(usable, cohort.sites.on_chromosomes(request.chromosomes))
        if len(usable) < 2:
            raise InputError(f"{cohort.where}: fewer than two sites have an ALT allele.")
        polymorphic = len(usable)
        if wanted is not None:
            usable = usable[at_positions(cohort.sites.take(usable), wanted, cohort.where)]
        chosen = len(usable)
        usable = usable[_mapped(cohort.sites.take(usable), genetic_map)]
        sites = genetic_map.place(cohort.sites.take(usable))
        beyond_map = sum(
            genetic_map.check_sites(name, sites.position[sites.span(number)])
            for number, name in enumerate(sites.chromosomes)
        )
        people = np.flatnonzero([sample in labels for sample in cohort.samples])
        genotypes = replace(cohort.fetch(index=usable), sites=sites).take_people(people)
        sex_notes = {}
        if sites.on_x.any():
            labelled = np.array([given.sexes.get(name, UNKNOWN_SEX) for name in cohort.samples])
            sexes = read_sexes(cohort, labelled).take(people)
            genotypes = with_sexes(genotypes, sexes, genetic_map.build)
            sex_notes = _sex_notes(genotypes.samples, sexes)
    panel = Panel.labelled(genotypes, [labels[sample] for sample in genotypes.samples], parents)
    shared = sites_in_every_population(panel, cohort.where)
    panel = panel if len(shared) == len(usable) else panel.take_sites(shared)
    if request.thin_cm:
        panel = panel.take_sites(_commonest_per_interval(panel, request.thin_cm))
    dropped = {
        **cohort.dropped,
        "without an ALT allele": len(cohort.sites) - polymorphic,
        "not in --sites": polymorphic - chosen,
        _UNMAPPED_X: cohort.dropped[_UNMAPPED_X] + chosen - len(usable),
        "that a population lacks": len(usable) - len(shared),
        "thinned": len(shared) - len(panel.genotypes.sites),
    }
    left_out = {
        "without a label": len(cohort.samples) - len(given.population),
        "excluded": len(given.population) - len(labels),
        "labelled but not in the genotypes": given.strangers,
    }
    return panel, {
        "genotypes": cohort.where,
        **describe(panel),
        **sex_notes,
        "map": genetic_map.name,
        "sites_beyond_map": beyond_map,
        "people_left_out": {reason: count for reason, count in left_out.items() if count},
        "sites_dropped": {reason: count for reason, count in dropped.items() if count},
    }


def describe(panel: Panel) -> Preflight:
    sites = panel.genotypes.sites
    return {
        "people": len(panel.genotypes),
        "populations": dict(zip(panel.populations, panel.sizes.tolist(), strict=True)),
        "chromosomes": list(sites.chromosomes),
        "sites": len(sites),
        "centimorgans": round(float(sites.lengths_cm.sum()), 1),
    }


def preflight_lines(preflight: Preflight) -> list[str]:
    populations, sites, cm = (preflight[key] for key in ("populations", "sites", "centimorgans"))
    lines = [
        f"People: {preflight['people']:,} in {len(populations)} populations "
        f"({', '.join(f'{name} {size:,}' for name, size in populations.items())}).",
        f"People left out: {counted(preflight.get('people_left_out', {}))}.",
        f"Sites kept: {sites:,} on {len(preflight['chromosomes'])} chromosome(s), {cm:,g} cM by "
        f"{preflight['map']}. A window of 100 sites spans {100 * cm / sites:.2g} cM.",
        f"Sites dropped: {counted(preflight.get('sites_dropped', {}))}.",
    ]
    if sexes := preflight.get("sexes"):
        lines.append(f"Sex: {counted(sexes)}.")
    if conflicts := preflight.get("sex_conflicts"):
        lines.append(
            f"Sex conflict: the genotypes on X, the labels and the PLINK file do not all agree on "
            f"{first_few(conflicts, 20)}. Check for swapped samples."
        )
    if beyond_map := preflight.get("sites_beyond_map"):
        lines.append(
            f"Sites beyond the map's ends: {beyond_map:,}. They are placed at their chromosome's "
            "mean rate."
        )
    if sites > _DENSE_SITES_PER_CM * cm > 0:
        lines.append(
            "These sites are far denser than an array's, so windows will be short and the run "
            "slow. --thin-cm 0.005 keeps the commonest site in every 0.005 cM."
        )
    return [*lines, *preflight.get("notes", [])]
