"""The figures of a cohort's report, other than the karyograms."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.special import ndtri

from laibench.core.arrays import FloatArray, IntArray
from laibench.evaluate.cohort.genome import TRACT_CM
from laibench.evaluate.cohort.pulse import tracts_longer_than
from laibench.evaluate.cohort.summary import CohortSummary
from laibench.evaluate.report.style import GREY, Colour, panels, population_legend, shortened
from laibench.evaluate.uncertainty import mean_and_margin

MOST_BARS = 300
_MOST_NAMED_BARS = 60
_LEAST_MAIN_SHARE, _MOST_MAIN = 0.02, 5
# A narrower axis would make a trifle look like sex bias.
_LEAST_X_POINTS = 5
_DATE_TICKS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300)
Colours = Mapping[str, Colour]


def main_sources(shares: FloatArray) -> IntArray:
    """The few populations with the greatest shares, in falling order."""
    order = np.argsort(-shares, kind="stable")[:_MOST_MAIN]
    return np.asarray(order[shares[order] >= min(_LEAST_MAIN_SHARE, shares.max())])


def by_region(cohort: CohortSummary) -> list[str]:
    """The populations with relatives side by side, and the greater shares first."""
    hierarchy = cohort.hierarchy
    means = dict(zip(hierarchy.nodes, cohort.mean @ hierarchy.membership, strict=True))
    return sorted(
        hierarchy.populations, key=lambda n: [(-means[a], a) for a in hierarchy.lineage(n)]
    )


def evenly_spaced(items: IntArray, most: int) -> IntArray:
    return items.take(np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int))


def by_ancestry(cohort: CohortSummary, people: IntArray) -> IntArray:
    """`people` grouped by their greatest ancestry, in the order of falling share of it."""
    shares = cohort.shares[people]
    top = shares.argmax(axis=1)
    return people[np.lexsort((-shares.max(axis=1), top, -cohort.mean[top]))]


def proportions(cohort: CohortSummary, colours: Colours) -> Figure:
    people = evenly_spaced(by_ancestry(cohort, np.flatnonzero(cohort.has_calls)), MOST_BARS)
    names, is_named = cohort.hierarchy.populations, len(people) <= _MOST_NAMED_BARS
    figure, axes = panels(1, 1, 3.6 if is_named else 3.0)
    panel, edges, below = axes[0, 0], np.arange(len(people) + 1), np.zeros(len(people))
    keys = {}
    for number in map(names.index, by_region(cohort)):
        above = below + 100 * cohort.shares[people, number]
        if (above - below).max() > 0.1:
            keys[names[number]] = panel.stairs(
                above, edges, baseline=below, fill=True, color=colours[names[number]], linewidth=0
            )
        below = above
    panel.set(xlim=(0, len(people)), ylim=(0, 100), ylabel="Share of the genome (%)", xticks=[])
    panel.grid(False)
    if is_named:
        labels = [shortened(cohort.samples[person], 16) for person in people]
        panel.set_xticks(edges[1:] - 0.5, labels, rotation=90, size=7.5)
        panel.vlines(edges, 0, 100, color="white", linewidth=0.8)
    else:
        panel.set_xlabel("People")
    population_legend(figure, keys)
    return figure


def dates(cohort: CohortSummary) -> Figure:
    values = cohort.dates[np.isfinite(cohort.dates[:, 0]), 0]
    figure, axes = panels(1, 1, 2.4)
    panel, least, most = axes[0, 0], max(values.min() / 1.3, 0.9), values.max() * 1.3
    bins = np.geomspace(least, most, int(np.clip(2 * np.sqrt(len(values)), 8, 30)))
    panel.stairs(np.histogram(values, bins)[0], bins, fill=True, color="0.7")
    if (date := cohort.date.generations) is not None:
        panel.axvspan(*date[1:], color="black", alpha=0.12, linewidth=0)
        panel.axvline(date[0], color="black")
    panel.set(xscale="log", xlabel="Generations since admixture", ylabel="People")
    panel.set_xticks(_DATE_TICKS, [*map(str, _DATE_TICKS)])
    panel.set_xlim(least, most)
    panel.minorticks_off()
    panel.yaxis.get_major_locator().set_params(integer=True)
    return figure


def along_genome(cohort: CohortSummary, colours: Colours) -> Figure:
    genome = cohort.genome
    sites, at = cohort.windows.sites, cohort.windows.middles[genome.places]
    sources = main_sources(genome.shares)
    if len(sources) == 2:  # Each mirrors the other.
        sources = sources[1:]
    first, last = np.array([*sites.extents().values()]).T
    spans = (last - first) + 0.01 * (last - first).sum() / np.sqrt(len(first))
    offsets, chromosome = np.cumsum(spans) - spans - first, sites.chromosome[at]
    breaks = np.flatnonzero(np.diff(chromosome)) + 1
    x = np.insert((offsets[chromosome] + sites.position[at]) / 1e6, breaks, np.nan)
    total = genome.called.sum(axis=1, keepdims=True)
    called, expected, deviation = (
        np.insert(100 * values / np.where(total > 0, total, np.nan), breaks, np.nan, axis=0)
        for values in (genome.called, genome.expected, np.sqrt(genome.variance))
    )
    figure, axes = panels(len(sources), 1, 0.7 + 1.35 * len(sources), sharex=True)
    for panel, source in zip(axes[:, 0], sources, strict=True):
        name = cohort.hierarchy.populations[source]
        for tests, shade in ((len(at), "0.93"), (1, "0.82")):
            margin = ndtri(1 - 0.025 / tests) * deviation[:, source]
            low, high = ((expected[:, source] + side * margin).clip(0, 100) for side in (-1, 1))
            panel.fill_between(x, low.round(1), high.round(1), color=shade, lw=0, rasterized=True)
        panel.plot(x, called[:, source], color=colours[name], linewidth=1)
        panel.set_title(shortened(name), loc="left", pad=3)
        panel.set(ylabel="%", xlim=(0, (offsets + last)[-1] / 1e6))
        panel.grid(False)
    if len(first) == 1:
        ticks = axes[-1, 0].xaxis.get_major_locator().tick_values(first[0] / 1e6, last[0] / 1e6)
        ticks = ticks[(ticks >= first[0] / 1e6) & (ticks <= last[0] / 1e6)]
        axes[-1, 0].set_xticks(ticks - first[0] / 1e6, [f"{tick:g}" for tick in ticks])
        axes[-1, 0].set_xlabel(f"Position on chromosome {sites.chromosomes[0]} (Mb)")
    else:
        names = [name.removeprefix("chr") for name in sites.chromosomes]
        axes[-1, 0].set_xticks(
            (offsets + (first + last) / 2) / 1e6, names, size=8 if len(names) < 16 else 6.5
        )
        axes[-1, 0].set_xlabel("Chromosome")
    return figure


def tract_lengths(cohort: CohortSummary, colours: Colours) -> Figure:
    sites, date, genome = cohort.windows.sites, cohort.date.generations, cohort.genome
    lengths_cm = sites.lengths_cm[sites.autosomes_or_all()[sites.bounds[:-1]]]
    longer = genome.tracts[:, ::-1].cumsum(axis=1)[:, ::-1] / genome.tract_people
    called = genome.shares
    figure, axes = panels(1, 1, 3.4)
    panel, keys, least = axes[0, 0], {}, max(0.7 / genome.tract_people, 0.01)
    for source in (sources := main_sources(called)):
        name, shown = cohort.hierarchy.populations[source], longer[source] > 0
        panel.step(TRACT_CM[shown], longer[source, shown], color=colours[name], where="post")
        keys[name] = Patch(color=colours[name])
        if date is not None:
            expected = tracts_longer_than(TRACT_CM, called[source], date[0], lengths_cm)
            panel.plot(TRACT_CM, expected, color=colours[name], linestyle="--", linewidth=1)
    longest = TRACT_CM[longer[sources].max(axis=0) >= least].max(initial=1)
    panel.set(yscale="log", ylim=(least, 2 * max(longer.max(), 1)), xlim=(0, 1.03 * longest))
    panel.set(xlabel="Length (cM)", ylabel="Longer tracts per person")
    panel.yaxis.set_major_formatter("{x:g}")
    panel.minorticks_off()
    pulse = {"one pulse at the date": Line2D([], [], color=GREY, linestyle="--", linewidth=1)}
    population_legend(figure, {**keys, **({} if date is None else pulse)})
    return figure


def x_against_autosomes(cohort: CohortSummary, colours: Colours) -> Figure | None:
    if cohort.autosomes_and_x is None:
        return None
    autosomes, x = cohort.autosomes_and_x
    differences, sources = x - autosomes, main_sources(cohort.mean)
    differences = differences[np.isfinite(differences).all(axis=1)]
    if not len(differences):
        return None
    means, margins = mean_and_margin(100 * differences[:, sources])
    names = [cohort.hierarchy.populations[source] for source in sources]
    figure, axes = panels(1, 1, 1 + 0.35 * len(names))
    panel = axes[0, 0]
    panel.axvline(0, color=GREY, linewidth=1)
    for row, name in enumerate(names):
        panel.errorbar(means[row], row, xerr=margins[row], color=colours[name], marker="o")
    panel.set_yticks(range(len(names)), [*map(shortened, names)])
    reach = 1.05 * max(_LEAST_X_POINTS, *(np.abs(means) + np.nan_to_num(margins)))
    panel.set_xlim(-reach, reach)
    panel.set(
        ylim=(len(names) - 0.5, -0.5), xlabel="Share on X less that on the autosomes (points)"
    )
    return figure
