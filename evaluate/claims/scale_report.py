"""The part of the claims report that says how large each study was."""

from collections.abc import Iterator, Mapping
from string import ascii_uppercase

from laibench.evaluate.claims.measurements import Experiment
from laibench.evaluate.claims.rules import load_papers
from laibench.evaluate.claims.scale import GENOME_CM
from laibench.evaluate.report.cells import NOTHING
from laibench.evaluate.report.document import Block, Heading, Items, Table, Text

_Panel = tuple[tuple[str, int], ...]
_HEADER = (
    *("Study", "Test people", "References (panel)", "Unlabelled", "Sites a cM", "Windows, cM"),
    *("Genome, cM", "Widening"),
)


def _row(name: str, experiment: Experiment, letters: Mapping[_Panel, str]) -> list[str]:
    results, scale = experiment.results, experiment.scale
    panels = dict.fromkeys(tuple(sizes.items()) for sizes in scale.references)
    references = [f"{sum(n for _, n in panel):,} ({letters[panel]})" for panel in panels]
    genome = f"{scale.passes * scale.centimorgans:,.0f}"
    for tool, passes in scale.tool_passes.items():
        genome += f"; {tool} {passes * scale.centimorgans:,.0f}" * (passes < scale.passes)
    windows = dict.fromkeys(f"{cm:.1f}" for cm in results.settings["window_cm"].dropna())
    return [
        name,
        f"{results.people['sample'].nunique():,} {results.designs[0]}",
        ", ".join(references),
        ", ".join(f"{count:,}" for count in dict.fromkeys(scale.unlabelled)),
        f"{scale.sites_per_cm:.0f}",
        ", ".join(windows) or NOTHING,
        genome,
        f"{experiment.widening():.1f}",
    ]


def _design_notes(experiment: Experiment) -> Iterator[str]:
    scale, about = experiment.scale, experiment.results.about
    yield about["data"][0]
    yield from about["preflight"]["notes"]
    names = about["preflight"]["chromosomes"]
    where = f"chromosome {names[0]}" if len(names) == 1 else f"{len(names)} chromosomes"
    yield f"Methods train on {scale.sites:,} sites over {scale.centimorgans:,.0f} cM of {where}."
    if scale.passes > 1:
        yield (
            f"That goes through each pedigree {scale.passes} times, as separate chromosomes. The "
            f"passes draw on at least {scale.founders} founders a population. Chromosomes that are "
            "shorter than real ones may cost a tool that calls each alone more than they cost a "
            "method that fits each person's proportions."
        )
    if scale.draws:
        yield f"ARCHes draws each reference {scale.draws} times."


def _intervals(experiment: Experiment) -> str:
    is_world = "world" in experiment.results.about["preflight"]
    source = "another simulation or history of the world" if is_world else "other populations"
    if (replicates := experiment.scale.replicates) > 1:
        return (
            f"The 95% intervals cover {replicates} replicates, each with new test people and a new "
            f"split into references and founders. They do not cover {source}."
        )
    return (
        "The 95% intervals cover the choice of test people and, through the widening in the table, "
        "of the founders whom they share. They do not cover another draw of the references, "
        f"another part of the genome, or {source}."
    )


def scale_blocks(finished: Mapping[str, Experiment]) -> Iterator[Block]:
    for key, paper in load_papers().items():
        own = {
            n: e for n, e in finished.items() if e.scale.paper == key and len(e.results.settings)
        }
        if not own:
            continue
        first = next(iter(own.values()))
        panels = dict.fromkeys(tuple(s.items()) for e in own.values() for s in e.scale.references)
        letters = dict(zip(panels, ascii_uppercase, strict=False))
        yield Heading(f"The studies of {paper.name}")
        notes = [*_design_notes(first), *first.scale.conditions]
        for name, each in own.items():
            notes += [f"In {name}: {line}" for line in each.scale.conditions if line not in notes]
        yield Items(notes)
        theirs = [
            *("the paper", NOTHING, f"{paper.references:,}", f"{paper.unlabelled:,}"),
            *(f"{paper.sites_per_cm:.0f}", f"{paper.window_cm:.1f}", f"{GENOME_CM:,}", NOTHING),
        ]
        yield Table(_HEADER, [theirs, *(_row(n, e, letters) for n, e in own.items())], labels=2)
        yield Text(_intervals(first))
        rows = [[sizes[0][0], *(f"{n:,}" for _, n in sizes)] for sizes in zip(*panels, strict=True)]
        yield Table(["References in panel", *letters.values()], rows)
