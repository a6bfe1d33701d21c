"""A study's source, simulated or real, as tasks and as what is known about it beforehand."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from laibench.core.errors import InputError, check_known, unknown
from laibench.core.genetic_map import ANY_CHROMOSOME, GeneticMap
from laibench.core.hierarchy import Hierarchy
from laibench.core.sites import (
    SEX_CODES,
    Contigs,
    chromosome_key,
    key_of_x,
    match_chromosomes,
    natural_order,
)
from laibench.formats.maps import map_files, read_map
from laibench.runtime.limits import check_memory
from laibench.simulate.admixed_deme import census_time, queried_deme
from laibench.simulate.catalogue import catalogued_world, is_catalogued
from laibench.simulate.degradation import size_factors
from laibench.simulate.designs import (
    ADMIXED,
    CROSS_VALIDATION,
    Design,
    nearest_pairs,
    tuning_copies,
)
from laibench.simulate.roles import FEWEST_FOUNDERS, FEWEST_REFERENCES, Quota
from laibench.simulate.world import (
    WORLD_REFERENCES,
    World,
    WorldNotes,
    load_world,
    parse_world,
    world_file,
)
from laibench.studies.executors import WORKER_BYTES
from laibench.studies.fingerprints import InputFile
from laibench.studies.imperfect_panels import donor_populations, resolved_scored_as
from laibench.studies.scheduler import Runner
from laibench.studies.stages.panel import read_panel
from laibench.studies.stages.world import world_chromosome
from laibench.studies.study import Condition, Source, Study
from laibench.studies.tasks import Part

_WORLD_FOUNDERS, _WORLD_UNLABELLED = 30, 100
_FEWEST_SCALED = 10
_SITES_PER_MB = 100
_PANEL_FOUNDER_SHARE, _PANEL_DONOR_SHARE = 0.3, 0.2


@dataclass(frozen=True)
class SourcePlan:
    """`panels` and `unlabelled` go by chromosome. `quotas` holds the most of each role.

    With an `admixed` design, `admixed` holds its people's ancestry by chromosome, and `designs`
    are the study's, each naming its deme.
    """

    hierarchy: Hierarchy
    chromosomes: list[str]
    panels: list[Part]
    quotas: dict[str, Quota]
    neighbours: list[tuple[str, str]]
    preflight: dict[str, Any]
    notes: WorldNotes = field(default_factory=WorldNotes)
    unlabelled: list[Part] = field(default_factory=list)
    scored_as: dict[str, str] = field(default_factory=dict)
    admixed: list[Part] = field(default_factory=list)
    designs: tuple[Design, ...] = ()

    def quotas_under(self, condition: Condition, seed: int) -> dict[str, Quota]:
        faults, populations = condition.degradation, list(self.quotas)
        check_known("population", faults.absent, populations, "[degradation] absent")
        if len(set(populations) - set(faults.absent)) < 2:
            raise InputError("[degradation] absent must leave two populations in the panel.")
        factors, quotas = size_factors(populations, faults.imbalance, seed), {}
        shares = condition.sizes.reference_share
        for name, most in self.quotas.items():
            size = min(_wanted(condition, name) or most.references, most.references)
            share = shares.get(name, 1) if isinstance(shares, dict) else shares
            size = max(round(size * share * factors[name]), FEWEST_REFERENCES)
            present = name not in faults.absent
            unlabelled = condition.sizes.unlabelled_size
            unlabelled = most.unlabelled if unlabelled is None else unlabelled
            unlabelled = round(unlabelled * condition.sizes.unlabelled_share)
            quotas[name] = replace(most, references=size * present, unlabelled=unlabelled)
        return quotas


def _wanted(condition: Condition, population: str) -> int | None:
    size = condition.sizes.reference_size
    return size.get(population) if isinstance(size, dict) else size


def _most_unlabelled(study: Study, default: int) -> int:
    asked = [condition.sizes.unlabelled_size for condition in study.conditions]
    return max(default if size is None else size for size in asked)


def _check_sizes(study: Study, populations: tuple[str, ...]) -> None:
    for condition in study.conditions:
        if isinstance(shares := condition.sizes.reference_share, dict):
            check_known("population", shares, populations, "reference_share")
        sizes = condition.sizes.reference_size
        for name, size in sizes.items() if isinstance(sizes, dict) else ():
            check_known("population", [name], populations, "reference_size")
            if size < FEWEST_REFERENCES:
                raise InputError(f"reference_size: {name} needs at least {FEWEST_REFERENCES}.")


def _map_arguments(specs: tuple[str, ...]) -> list[Any]:
    return [InputFile(path) for path in map_files(specs)] or list(specs)


def _world_extents(world: World, genetic_map: GeneticMap) -> Contigs:
    """The chromosomes that can be simulated, with X under that name."""
    extents = world.extents(genetic_map)
    names = {name: "X" if chromosome_key(name) == "x" else name for name in extents}
    lengths = {name: last for name, (_, last) in extents.items()}
    if not world.notes.chromosome_mb and key_of_x(lengths) == "23":
        # Eagle's and PLINK's human maps hold X as 23.
        names = {
            name: "X" if name == "23" else name for name in names if name not in SEX_CODES - {"23"}
        } or names
    return {new: extents[name] for name, new in names.items()}


def _open_world(source: Source) -> tuple[World, GeneticMap, dict[str, Any], list[str]]:
    """The world and its map, the arguments that stand for them in a task, and any credits."""
    if is_catalogued(source.world):
        text, genetic_map, credit = catalogued_world(source.world, source.map)
        arguments = {"world": text, "maps": genetic_map}
        return parse_world(text, source.world), genetic_map, arguments, [credit]
    world = load_world(path := world_file(source.world))
    maps = source.map or (world.notes.map,)
    return world, read_map(maps), {"world": InputFile(path), "maps": _map_arguments(maps)}, []


def _stretch_map(
    world: World, genetic_map: GeneticMap, chromosome: str, stretch_mb: tuple[float, float]
) -> GeneticMap:
    """The map of a stretch alone. A world simulates as much of a chromosome as its map covers."""
    if world.notes.chromosome_mb or ANY_CHROMOSOME in genetic_map.points or chromosome == "X":
        raise InputError(
            "stretch_mb needs an autosome of a world that takes its chromosomes from a map. In a "
            "world of your own, shorten chromosome_mb."
        )
    knots = genetic_map.points_on(chromosome)[0]
    first, last = 1e6 * np.array(stretch_mb)
    if not max(first, knots[0]) < min(last, knots[-1]):
        raise InputError(
            f"stretch_mb: give a start and a later end between {knots[0] / 1e6:.1f} and "
            f"{knots[-1] / 1e6:.1f} Mb, where the map has chromosome {chromosome}."
        )
    position = np.unique(knots.clip(first, last))
    points = np.array([position, genetic_map.cm_at(chromosome, position)])
    return replace(genetic_map, points={chromosome_key(chromosome): points})


def _with_demes_named(study: Study, world: World) -> tuple[Design, ...]:
    designs = tuple(
        design.model_copy(update={"population": queried_deme(world.graph, design)})
        if design.design == ADMIXED
        else design
        for design in study.designs
    )
    demes = [design.population for design in designs if design.population]
    if len(set(demes)) < len(demes):
        raise InputError("two admixed designs have one population. Keep one of them.")
    return designs


def _plan_world(study: Study, runner: Runner) -> SourcePlan:
    source = study.source
    world, genetic_map, arguments, remarks = _open_world(source)
    notes, designs = world.notes, _with_demes_named(study, world)
    queried = {design.population: design for design in designs if design.population}
    check_known("population", source.exclude, world.hierarchy.populations, "exclude")
    hierarchy = Hierarchy.over(
        set(world.hierarchy.populations) - {*source.exclude, *queried}, notes.hierarchy
    )
    if len(hierarchy.populations) < 2:
        raise InputError(f"{source.world}: a study needs at least two populations.")
    _check_sizes(study, hierarchy.populations)
    censuses = {
        name: census_time(world.graph, design, hierarchy.populations)
        for name, design in queried.items()
    }
    remarks += [
        f"The queries of {queried[name].label} are people of {name}, which gives no references. "
        f"Their truth is where their ancestors lived {int(time)} generations ago."
        for name, time in censuses.items()
    ]
    extents = _world_extents(world, genetic_map)
    # The whole genome, which sets the density, has X only if the world itself lists it.
    genome = [name for name in extents if name != "X" or notes.chromosome_mb] or ["X"]
    numbers = match_chromosomes(source.chromosomes, list(extents))
    if (numbers < 0).any():
        raise unknown("chromosome", source.chromosomes[int(numbers.argmin())], extents)
    chromosomes = natural_order({list(extents)[number] for number in numbers} or genome)
    genetic_map.check_covers(tuple(chromosomes))
    for name in chromosomes:
        genetic_map.check_stretch(name, *extents[name])

    megabases = {name: (last - first) / 1e6 for name, (first, last) in extents.items()}
    per_genome = source.sites_per_genome or notes.sites_per_genome
    sites_per_mb = per_genome / sum(megabases[n] for n in genome) if per_genome else _SITES_PER_MB
    if source.stretch_mb:
        arguments["maps"] = _stretch_map(world, genetic_map, chromosomes[0], source.stretch_mb)
        ((first, last),) = world.extents(arguments["maps"]).values()
        extents[chromosomes[0]], megabases[chromosomes[0]] = (first, last), (last - first) / 1e6
    usual = {
        name: max(
            round(source.reference_scale * notes.reference_sizes.get(name, WORLD_REFERENCES)),
            _FEWEST_SCALED,
        )
        for name in hierarchy.populations
    }
    donors = donor_populations(study, hierarchy.populations)
    quotas = {
        name: Quota(
            max(_wanted(c, name) or usual[name] for c in study.conditions),
            _most_unlabelled(study, _WORLD_UNLABELLED),
            source.founders or _WORLD_FOUNDERS,
            _WORLD_FOUNDERS * (name in donors),
        )
        for name in hierarchy.populations
    }
    sizes = {name: quota.total for name, quota in quotas.items()} | {
        name: study.replicates * (design.count + tuning_copies(design.count))
        for name, design in queried.items()
    }
    people = sum(sizes.values())
    longest = sites_per_mb * max(megabases[name] for name in chromosomes)
    genotype_bytes = people * (longest + 5000)
    check_memory("One chromosome of this world", genotype_bytes, "Simulate fewer people or sites.")
    runner.executor.allow_for(WORKER_BYTES + genotype_bytes)
    made = [
        runner.graph.add(
            "simulate",
            f"chromosome {name}",
            world_chromosome,
            **arguments,
            people=sizes,
            censuses=censuses,
            chromosome=name,
            sites_per_mb=sites_per_mb,
            min_frequency=source.min_frequency,
            piece_mb=source.piece_mb,
            seed=study.seed,
        )
        for name in chromosomes
    ]
    neighbours = nearest_pairs(hierarchy.populations, world.split_times(hierarchy.populations))
    spans = [genetic_map.cm_at(name, np.array(extents[name])) for name in chromosomes]
    preflight = {
        "world": source.world,
        "people": people,
        "populations": sizes,
        "chromosomes": chromosomes,
        "sites": max(round(sites_per_mb * sum(megabases[name] for name in chromosomes)), 1),
        "centimorgans": round(float(np.diff(spans).sum()), 1),
        "map": genetic_map.name,
        "notes": remarks,
    }
    panels = [each["panel"] for each in made]
    plan = SourcePlan(hierarchy, chromosomes, panels, quotas, neighbours, preflight, notes)
    return replace(plan, admixed=[each["ancestry"] for each in made if censuses], designs=designs)


def _plan_panel(study: Study, runner: Runner) -> SourcePlan:
    """Reads the panel now, since the rest of the plan depends on who is in it."""
    source = study.source
    if any(design.design == ADMIXED for design in study.designs):
        raise InputError("the admixed design needs a world: nobody knows a real person's truth.")
    fewest_founders = source.founders or FEWEST_FOUNDERS * (1 + study.tunes)
    unlabelled = _most_unlabelled(study, 0)
    fewest_donors = FEWEST_FOUNDERS * any(c.degradation.foreign_share for c in study.conditions)
    read = runner.graph.add(
        "read",
        "the panel",
        read_panel,
        request={
            "genotypes": [InputFile(path) for path in source.panel],
            "labels": InputFile(source.labels),
            "map": _map_arguments(source.map),
            "exclude": source.exclude,
            "merge": source.merge,
            "hierarchy": InputFile(source.hierarchy) if source.hierarchy else None,
            "label_column": source.label_column or None,
            "chromosomes": source.chromosomes,
            "thin_cm": source.thin_cm,
        },
        unlabelled=[InputFile(path) for path in source.unlabelled],
        keep_relatives=source.keep_relatives,
        fewest=FEWEST_REFERENCES + fewest_founders + fewest_donors + unlabelled,
    )
    hierarchy, preflight = runner.fetch(read["hierarchy"]), runner.fetch(read["preflight"])
    _check_sizes(study, hierarchy.populations)
    # As the user wrote them: a report that is shared should not show this machine's folders.
    preflight |= {"genotypes": ", ".join(source.panel)}
    preflight |= {"map": ", ".join(source.map)} if map_files(source.map) else {}
    quotas, gives = {}, donor_populations(study, hierarchy.populations)
    for name, size in preflight["populations"].items():
        spare = size - unlabelled - FEWEST_REFERENCES
        donors = max(round(_PANEL_DONOR_SHARE * size), fewest_donors) * (name in gives)
        donors = min(donors, spare - fewest_founders)
        founders = source.founders or min(
            max(round(_PANEL_FOUNDER_SHARE * size), fewest_founders), spare - donors
        )
        quotas[name] = Quota(size - unlabelled - founders - donors, unlabelled, founders, donors)
        if (asked := max(_wanted(c, name) or 0 for c in study.conditions)) > quotas[
            name
        ].references:
            short = (
                f"{name} has only {quotas[name].references} references, not the {asked} asked for."
            )
            preflight["notes"] = [*preflight["notes"], short]
    count = len(preflight["chromosomes"])
    return SourcePlan(
        hierarchy,
        list(preflight["chromosomes"]),
        [read["chromosomes"][number] for number in range(count)],
        quotas,
        nearest_pairs(hierarchy.populations, runner.fetch(read["fst"])),
        preflight,
        unlabelled=[read["unlabelled"][number] for number in range(count) if source.unlabelled],
    )


def _check_passes(study: Study, chromosomes: list[str]) -> None:
    if any(chromosome_key(name) == "x" for name in chromosomes):
        raise InputError("passes need autosomes alone. List them as the source's chromosomes.")
    for design in study.designs:
        if design.design in (ADMIXED, CROSS_VALIDATION):
            raise InputError(
                f"passes need bred people, and those of the {design.design} design are not. Give "
                "it a study of its own."
            )


def plan_source(study: Study, runner: Runner) -> SourcePlan:
    plan = _plan_world(study, runner) if study.source.world else _plan_panel(study, runner)
    if study.source.passes > 1:
        _check_passes(study, plan.chromosomes)
    scored_as = resolved_scored_as(study.source.scored_as, plan.notes.scored_as, plan.hierarchy)
    return replace(plan, scored_as=scored_as)
