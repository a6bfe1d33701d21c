"""The report that `infer` writes: first what a reader must know, then the figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from laibench.core.calls import NOTABLE_SHARE
from laibench.core.hierarchy import Hierarchy
from laibench.evaluate.cohort import figures
from laibench.evaluate.cohort.bred import BredAccuracy
from laibench.evaluate.cohort.karyogram import karyograms
from laibench.evaluate.cohort.summary import CohortSummary
from laibench.evaluate.report.cells import percent, with_interval, with_percent_sign
from laibench.evaluate.report.document import (
    Block,
    Heading,
    Items,
    Picture,
    Table,
    Text,
    as_html,
)
from laibench.evaluate.report.style import as_svg, population_colours, styled
from laibench.formats.paintings import read_paintings

# The people drawn are among the first, so that little of the files has to be read again.
_DRAWN, _DRAWN_FROM = 4, 100
_FEWEST_FOR_A_PATTERN = 10
_LOW_CONCORDANCE = 0.5
_NAMED, _MOST_ROWS = 5, 14
_AGES = {"Unadmixed": 0, "1 to 4": 4, "5 to 16": 16, "17 to 50": 50, "51 to 200": 200}


@dataclass(frozen=True)
class Background:
    """What the calls do not tell. Each is a list of sentences."""

    flags: Sequence[str]
    warnings: Sequence[str]
    provenance: Sequence[str]


def _generations(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def _composition(cohort: CohortSummary, names: Sequence[str]) -> str:
    """The main ones of some nodes that share no population, in words."""
    nodes = [*map(cohort.hierarchy.nodes.index, names)]
    shares, low, high = (values[nodes] for values in cohort.means)
    main = [n for n in np.argsort(-shares, kind="stable")[:_NAMED] if shares[n] >= NOTABLE_SHARE]
    parts = [f"{names[n]} {with_percent_sign(shares[n], low[n], high[n])}" for n in main]
    rest = 1 - shares[main].sum()
    return ", ".join([*parts, f"others {percent(rest)}%"] if rest >= NOTABLE_SHARE else parts)


def _regions(hierarchy: Hierarchy) -> list[int]:
    """The numbers of the nodes that group several populations, but not all."""
    sizes = hierarchy.membership.sum(axis=0)
    return [*np.flatnonzero((sizes > 1) & (sizes < len(hierarchy.populations)))]


def _date_blocks(cohort: CohortSummary) -> Iterator[Block]:
    date, shown = cohort.date, cohort.best_date
    if shown is not None:
        middle, low, high = map(_generations, shown)
        when = f"about {middle} generations ago (90% interval {low} to {high})"
        yield Text(f"The sources mixed {when}.", "lead")
    else:
        yield Text(date.notes[0])
    if date.one_pulse_fits is False:
        yield Text(date.notes[-1], "alert")
    elif shown is not None and date.one_pulse_fits:
        yield Text("That assumes one pulse, which the spread of people's proportions allows.")
    elif shown is not None:
        yield Text("That assumes one pulse. It takes more people to test that.")


def _is_inaccurate(cohort: CohortSummary) -> bool:
    return (alike := cohort.alike) is not None and alike.concordance.mean() < _LOW_CONCORDANCE


def _accuracy_sentence(cohort: CohortSummary) -> str:
    if (alike := cohort.alike) is None:
        return (
            "This model holds no figures for its accuracy: it is from an earlier release, or its "
            "method or settings breed no people from the references. To measure a method on your "
            "references, use laibench run --panel."
        )
    advice = " So trust sums over close populations, or train with --merge to join them."
    return (
        f"This model was tested on people bred from its own references. In the "
        f"{len(alike.generations)} most similar, it got both ancestries right on "
        f"{percent(alike.concordance.mean())}% of the genome, and "
        f"{percent(alike.overlap.mean())}% of a person's proportions."
        f"{advice if _is_inaccurate(cohort) else ''}"
    )


def _opening(cohort: CohortSummary, background: Background) -> Iterator[Block]:
    hierarchy = cohort.hierarchy
    whose = "This person's ancestry" if len(cohort.samples) == 1 else "The mean ancestry"
    top = [node for node in hierarchy.nodes if node not in hierarchy.parents]
    by_population, by_region = (
        _composition(cohort, hierarchy.populations),
        _composition(cohort, top),
    )
    if not 1 < len(top) < len(hierarchy.populations):
        yield Text(f"{whose} is {by_population}.", "lead")
    elif _is_inaccurate(cohort):
        yield Text(f"{whose} is {by_region}.", "lead")
        yield Text(f"By population, which is far less sure, it is {by_population}.")
    else:
        yield Text(f"{whose} is {by_population}.", "lead")
        yield Text(f"By region, it is {by_region}.")
    yield from _date_blocks(cohort)
    yield from (Text(sentence, "alert") for sentence in background.flags)
    if background.flags:
        yield Text("people.tsv has every flag. Flagged people with calls count below.", "note")
    else:
        yield Text("The check of the genotypes flagged nobody.")
    yield Text(_accuracy_sentence(cohort), "alert" if _is_inaccurate(cohort) else "")
    if background.warnings:
        yield Items(background.warnings)


def _meaning_of_bounds(cohort: CohortSummary) -> str:
    if len(cohort.node_shares) > 1:
        if cohort.bred:
            return "The brackets allow for sampling people, and for miscalls as in bred people. "
        return "The brackets hold 95% intervals, for sampling people but not for miscalls. "
    if cohort.own_bounds is not None:
        return "The brackets hold the method's 90% intervals. "
    like = "The brackets allow for the errors that 90% of similar bred people stayed within. "
    return like if cohort.bred else ""


def _share_table(cohort: CohortSummary) -> Iterator[Block]:
    hierarchy, shares = cohort.hierarchy, cohort.node_shares
    columns = {"Population": list(hierarchy.nodes)}
    title = "Mean share, %" if len(shares) > 1 else "Share, %"
    columns[title] = [*map(with_interval, *cohort.means)]
    if len(shares) > 1:
        for title, quantile in (("Minimum", 0), ("Median", 0.5), ("Maximum", 1)):
            columns[title] = [*map(percent, np.quantile(shares, quantile, axis=0))]
    if (bred := cohort.bred) is not None:
        regions = (0, len(hierarchy.nodes) - len(hierarchy.populations))
        for title, whole in (("Precision", bred.called), ("Recall", bred.true)):
            values = bred.right.sum(axis=0) / np.where(whole.any(axis=0), whole.sum(axis=0), np.nan)
            values = np.pad(values, regions, constant_values=np.nan)
            columns[f"{title} on bred people, %"] = [*map(percent, values)]
    cells = dict(zip(hierarchy.nodes, zip(*columns.values(), strict=True), strict=True))
    listed = {*hierarchy.populations, *(hierarchy.nodes[n] for n in _regions(hierarchy))}
    is_rare = dict(zip(hierarchy.nodes, shares.max(axis=0) < NOTABLE_SHARE, strict=True))
    rows, rare = {}, {}
    for population in figures.by_region(cohort):
        for depth, node in enumerate(n for n in hierarchy.lineage(population) if n in listed):
            if is_rare[node] and len(listed) > _MOST_ROWS:
                rare[node] = cells[node]
            else:
                rows[node] = ("· " * depth + node, *cells[node][1:])
    yield Table(list(columns), list(rows.values()))
    if rare:
        yield Table(list(columns), list(rare.values()), folded="Under 1% in everybody")
    yield Text(
        f"{_meaning_of_bounds(cohort)}Shares are of the sites that were called. A source that has "
        "no references is given to the populations most like it, which no interval allows for.",
        "note",
    )


def _accuracy(bred: BredAccuracy) -> Iterator[Block]:
    yield Heading("Accuracy on bred people")
    band, rows = np.searchsorted(list(_AGES.values()), bred.generations), []
    for number in np.unique(band):
        people = bred.take(band == number)
        cells = percent(people.concordance.mean()), percent(people.overlap.mean())
        rows.append([list(_AGES)[number], str(len(people.generations)), *cells])
    header = ["Generations since admixture", "People", "Both ancestries right, %"]
    yield Table([*header, "Proportions right, %"], rows)
    yield Text(
        "Training bred these people from some references, and called them without those. They mix "
        "all the model's populations, close ones most often, so a mixture of distant ones does "
        "better. Their genotypes are complete and their sources are the references' own "
        "populations, and they also tuned the model, so real people can do worse.",
        "note",
    )


def _pictures(cohort: CohortSummary, drawn: int) -> Iterator[Block]:
    people, genome = int(cohort.has_calls.sum()), cohort.genome
    counted, measured = (
        f" From {count:,} evenly spaced people." * (count < people)
        for count in (genome.people, genome.tract_people)
    )
    bars = f" These are {figures.MOST_BARS} evenly spaced ones." * (people > figures.MOST_BARS)
    chosen = ""
    if people > drawn:
        among = f" among the first {_DRAWN_FROM} people" * (people > _DRAWN_FROM)
        chosen = f"These span the range of ancestry{among}. "
    yield Picture("proportions", f"A bar for each person, in order of their main ancestry.{bars}")
    yield Heading("Karyograms")
    yield Picture(
        "karyograms",
        f"{chosen}Each chromosome has two haplotypes, which may be in either order and may trade "
        "places along it. Uncertain calls are faded, and white is no call. To draw anybody: "
        "laibench karyogram DIR SAMPLE",
    )
    dated = np.isfinite(cohort.dates[:, 0]).sum()
    if dated >= _FEWEST_FOR_A_PATTERN:
        yield Heading("Dates")
        line = " The line and band are the cohort's." * (cohort.date.generations is not None)
        yield Picture(
            "dates",
            f"The dates of the {dated:,} people who have one; their intervals are in people.tsv. "
            f"One genome holds few tracts, so they spread even after a single pulse.{line}",
        )
    if genome.people >= _FEWEST_FOR_A_PATTERN:
        yield Heading("Along the genome")
        yield Picture(
            "along_genome",
            "The share of haplotypes called as each source. Given people's own proportions, chance "
            "keeps 95% of places in the dark band, and all in the light one in 95% of cohorts. "
            "Drift, kinship and local miscalls also push the line out, so that alone does not "
            f"show selection.{counted}",
        )
    yield Heading("Tract lengths")
    yield Picture(
        "tract_lengths",
        "Called tracts, with switch errors undone as far as the calls show them. Missed short "
        "tracts lengthen their neighbours, and wrong phase cuts long ones, so the date does not "
        f"rest on these.{measured}",
    )


def write_cohort_report(folder: Path, cohort: CohortSummary, background: Background) -> None:
    """Write report.html in a folder that already holds the calls."""
    palette, people = population_colours(cohort.hierarchy), len(cohort.samples)
    colours = {name: palette[name] for name in figures.by_region(cohort)}
    first = figures.by_ancestry(cohort, np.flatnonzero(cohort.has_calls)[:_DRAWN_FROM])
    drawn = [cohort.samples[person] for person in figures.evenly_spaced(first, _DRAWN)]
    blocks = [*_opening(cohort, background), Heading("Proportions"), *_share_table(cohort)]
    blocks += _pictures(cohort, len(drawn))
    paintings = read_paintings(folder, drawn, as_written=True)
    drawings: dict[str, Callable[[], Figure | None]] = {
        "proportions": lambda: figures.proportions(cohort, colours) if people > 1 else None,
        "karyograms": lambda: karyograms(paintings, colours, compact=True),
        "dates": lambda: figures.dates(cohort),
        "along_genome": lambda: figures.along_genome(cohort, colours),
        "tract_lengths": lambda: figures.tract_lengths(cohort, colours),
    }
    with styled():
        wanted = [block.name for block in blocks if isinstance(block, Picture)]
        made = {name: drawings[name]() for name in wanted}
        made["x"] = figures.x_against_autosomes(cohort, colours)
        images = {name: as_svg(figure, 160) for name, figure in made.items() if figure is not None}
    if "x" in images:
        caption = (
            "Means over people, with 95% intervals. X spends two thirds of its time in women, so a "
            "source with more on X than on the autosomes gave more women than men. Miscalls "
            "can differ on X too, so a point or two means little."
        )
        blocks += [Heading("X against the autosomes"), Picture("x", caption)]
    if cohort.bred is not None:
        blocks += _accuracy(cohort.bred)
    blocks += [Heading("Data"), Items(background.provenance)]
    title = f"Local ancestry of {cohort.samples[0] if people == 1 else f'{people:,} people'}"
    (folder / "report.html").write_text(as_html(title, blocks, images), "utf-8")
