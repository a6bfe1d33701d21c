"""What a run's report says, from the answer to how to repeat it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from laibench.core.hierarchy import LEAF_LEVEL
from laibench.evaluate.findings import CONFUSED_SHARE, Findings
from laibench.evaluate.report.cells import NOTHING, amount, difference, percent, with_interval
from laibench.evaluate.report.document import Block, Code, Heading, Items, Picture, Table, Text
from laibench.evaluate.results import HEADLINE, Results

_MOST_PAIRS = 12
_SHARES = {
    HEADLINE: "Diploid concordance",
    "half_credit_concordance": "With half credit",
    "global_concordance": "Global concordance",
    "haploid_accuracy": "Haploid accuracy",
}
_CONFIDENCE = {
    "threshold_precision": "Precision at t",
    "threshold_recall": "Recall at t",
    "unassigned": "Unassigned",
    "calibration_error": "Calibration error",
    "interval_coverage": "Coverage of 90% intervals",
    "interval_width": "Their width",
}


class _Lookup:
    """The pooled test metrics, by setting, queries, level, population and metric."""

    def __init__(self, results: Results) -> None:
        rows = results.metrics.query("replicate == 'all' and split == 'test'")
        keys = zip(
            *(rows[k] for k in ("setting", "queries", "metric", "level", "population")), strict=True
        )
        self._found = dict(zip(keys, rows[["value", "low", "high"]].to_numpy(), strict=True))

    def __call__(
        self, setting: str, queries: str, metric: str, level: str = LEAF_LEVEL, population: str = ""
    ) -> Any:
        return self._found.get((setting, queries, metric, level, population), [np.nan] * 3)


def _verdict(findings: Findings) -> str:
    best, differences = findings.featured.iloc[0], findings.differences
    score = f"{with_interval(best['value'], best['low'], best['high'])}".replace(" (", "% (")
    tied = differences[(differences["first"] == best["setting"]) & differences["tie"]]["second"]
    if len(findings.featured) == 1:
        return f"{best['setting']} reaches a diploid concordance of {score}."
    if len(tied):
        return (
            f"{best['setting']} leads with a diploid concordance of {score}, but is tied with "
            f"{' and '.join(tied)}."
        )
    return f"{best['setting']} is the most accurate here, with a diploid concordance of {score}."


def _answer(findings: Findings) -> Iterator[Block]:
    about = findings.results.about
    yield Text(_verdict(findings), "lead")
    rows = [
        [
            str(rank),
            winner["setting"],
            with_interval(winner["value"], winner["low"], winner["high"]),
            percent(findings.yardstick("chance", winner["setting"])),
            percent(findings.yardstick("ceiling", winner["setting"])),
            amount(winner["cpu_seconds"]),
            amount(winner["peak_memory_mb"]),
        ]
        for rank, (_, winner) in zip(findings.ranks(), findings.winners.iterrows(), strict=True)
    ]
    header = ["Rank", "Method", "Diploid concordance, %", "Chance", "Ceiling", "CPU s", "Peak MB"]
    yield Table(header, rows, labels=2)
    replicates = about["replicates"]
    yield Text(
        "Diploid concordance is the share of the genome where both ancestries are right; each "
        f"design ({', '.join(findings.results.designs)}) counts equally. "
        + (
            f"The 95% intervals cover {replicates} replicates, each with a new split into "
            "references and founders. "
            if replicates > 1
            else "With one replicate, the 95% intervals are conditional on this one split into "
            "references and founders; set replicates to 3 or more to cover that too. "
        )
        + "Chance is a random guess. The ceiling is the best that the method's windows allow. "
        "A method's rank is one more than the number that clearly beat it.",
        "note",
    )
    if len(findings.differences):
        rows = [
            [
                row["first"],
                row["second"],
                "tie" if row["tie"] else "better",
                difference(row["value"], row["low"], row["high"]),
            ]
            for _, row in findings.differences.iterrows()
        ]
        yield Table(
            ["Method", "Against", "Verdict", "Points ahead, on the same people"], rows, labels=3
        )
    yield Heading("Populations that this panel cannot tell apart")
    pairs, best = findings.confusable_pairs(), findings.featured["method"].iloc[0]
    if not pairs:
        yield Text(
            f"None of those tested: {best} gives under {CONFUSED_SHARE:.0%} of each "
            "population to any other."
        )
        return
    yield Text(
        f"Even {best} gives {CONFUSED_SHARE:.0%} or more of one of these to the other, over "
        "all test "
        "people. Consider merging them, or reading the calls at the level of their region."
    )
    header = ["A", "B", "A called B, %", "B called A, %"]
    rows = [[a, b, percent(forth), percent(back)] for a, b, forth, back in pairs]
    yield Table(header, rows[:_MOST_PAIRS], labels=2)
    if len(rows) > _MOST_PAIRS:
        yield Table(header, rows[_MOST_PAIRS:], 2, f"{len(rows) - _MOST_PAIRS} more pairs")


def _settings(findings: Findings) -> Iterator[Block]:
    results = findings.results
    yield Heading("Settings to use")
    if findings.scored["tuning"].notna().any():
        yield Text(
            "Each winner was chosen on tuning people. Every other figure comes from test people, "
            "who descend from different founders."
        )
    elif results.about["method_keys"]:
        yield Text("No people were bred for tuning, so each method's first setting is featured.")
    for _, winner in findings.featured.iterrows():
        if edges := findings.edges(winner):
            yield Text(
                f"The winner of {winner['method']} lies at the edge of the grid in "
                f"{' and '.join(edges)}: a better value may lie beyond it.",
                "alert",
            )
    if commands := [command for command in findings.featured["train_command"] if command]:
        yield Code("\n".join(commands))
    for number in range(1, results.settings["method"].nunique() + 1):
        yield Picture(
            f"heat_map_{number}",
            "The winner is outlined. τ is per group of windows, so one τ means fewer switches per "
            "Morgan (M) in longer groups. Any other swept key is at the winner's value.",
        )
        yield Picture(
            f"curves_{number}",
            "Test people, with the other keys at the winner's values. /M is the switches per "
            "Morgan that τ implies.",
        )
    yield Picture(
        "conditions",
        "Each method's winner under each condition. The figures below show the first condition.",
    )
    if len(findings.scored) > len(findings.featured):
        rows = [
            [
                row["setting"],
                percent(row["tuning"]),
                with_interval(row["value"], row["low"], row["high"]),
            ]
            + [
                percent(findings.yardstick(prefix, row["setting"]))
                for prefix in ("chance", "ceiling")
            ]
            + [f"{row['window_cm']:.2g}", amount(row["cpu_seconds"])]
            for _, row in findings.scored.iterrows()
        ]
        header = ["Setting", "Tuning, %", "Test, %", "Chance", "Ceiling", "Window, cM", "CPU s"]
        yield Table(header, rows, folded="Every setting")


def _by_population(findings: Findings, lookup: _Lookup, setting: str, design: str) -> Table:
    """The form of the Ancestry Composition paper's Table 2."""
    hierarchy, rows = findings.results.hierarchy, []
    for node in sorted(hierarchy.nodes, key=hierarchy.lineage):
        depth = len(hierarchy.lineage(node))
        at = (LEAF_LEVEL if node in hierarchy.populations else str(depth), node)
        if not np.isnan(lookup(setting, design, "recall", *at)[0]):
            metrics = ("precision", "recall", "threshold_precision", "threshold_recall")
            yardsticks = ("chance_precision", "chance_recall", "ceiling_recall")
            rows.append(
                ["· " * (depth - 1) + node]
                + [with_interval(*lookup(setting, design, metric, *at)) for metric in metrics]
                + [percent(lookup(setting, design, metric, *at)[0]) for metric in yardsticks]
            )
    header = ["Population", "Precision, %", "Recall, %", "Precision at t", "Recall at t"]
    return Table(
        [*header, "Chance precision", "Chance recall", "Ceiling recall"],
        rows,
        folded=f"{setting} on {design}",
    )


def _tabulated_settings(findings: Findings) -> Iterator[str]:
    """Each winner, at every threshold that was tried."""
    for _, winner in findings.featured.iterrows():
        rows, keys = findings.sweep_of(winner["method"])
        others = [key for key in keys if key != "threshold"]
        yield from rows["setting"][(rows[others] == winner[others]).all(axis=1)]


def _accuracy(findings: Findings) -> Iterator[Block]:
    results, lookup = findings.results, _Lookup(findings.results)
    cases = [
        (design, setting) for design in results.designs for setting in findings.featured["setting"]
    ]

    method = dict(findings.featured[["setting", "method"]].to_numpy())

    def shares(metrics: dict[str, str], setting: str, design: str) -> list[str]:
        return [with_interval(*lookup(setting, design, metric)) for metric in metrics]

    yield Heading("Accuracy by design")
    yield Picture(
        "concordance", "Concordance by design. A percentage is the minor founder's expected share."
    )
    rows = [
        [design, method[setting], *shares(_SHARES, setting, design)]
        + [
            percent(lookup(setting, design, f"{prefix}_{HEADLINE}")[0])
            for prefix in ("chance", "ceiling")
        ]
        for design, setting in cases
    ]
    yield Table(
        ["Design", "Method", *(f"{title}, %" for title in _SHARES.values()), "Chance", "Ceiling"],
        rows,
        2,
    )
    yield Heading("Accuracy by population")
    yield Picture(
        "precision_recall",
        "Precision and recall of the best calls, phase ignored, for the populations in each "
        "design.",
    )
    yield Picture(
        "confusion",
        "Where each true population's length went, in percent, over all test people. Small "
        "shares are not printed.",
    )
    for setting in _tabulated_settings(findings):
        yield from (_by_population(findings, lookup, setting, design) for design in results.designs)
    yield Heading("Tracts")
    yield Picture(
        "paintings",
        "Truth and calls for a few test people, two haplotypes each. Our methods' calls are "
        "corrected for switch errors, and the two haplotypes may be in either order.",
    )
    counts = ("true_switches_per_morgan", "called_switches_per_morgan", "breakpoint_error_cm")
    lengths = [
        metric
        for metric in results.metrics["metric"].unique()
        if metric.startswith("recall_tracts_")
    ]
    lengths.sort(key=lambda metric: int(metric.split("_")[2].replace("+", "-").split("-")[0]))
    rows = [
        [
            design,
            method[setting],
            *(amount(lookup(setting, design, metric)[0]) for metric in counts),
        ]
        + [
            percent(lookup(setting, design, metric)[0])
            for metric in (*lengths, "chance_recall", "ceiling_recall")
        ]
        for design, setting in cases
    ]
    header = ["Design", "Method", "True switches /M", "Called /M", "Breakpoint error, cM"]
    bands = [f"Recall, {metric.split('_')[2].replace('cM', ' cM')}" for metric in lengths]
    yield Table([*header, *bands, "Chance recall", "Ceiling recall"], rows, 2)
    rows = [
        [
            design,
            method[setting],
            f"{results.settings.set_index('setting')['t'][setting]:g}",
            *cells,
        ]
        + [
            percent(lookup(setting, design, f"{prefix}_recall")[0])
            for prefix in ("chance", "ceiling")
        ]
        for design, setting in cases
        if set(cells := [percent(lookup(setting, design, m)[0]) for m in _CONFIDENCE]) != {NOTHING}
    ]
    if rows:
        yield Heading("Confidence")
        yield Picture(
            "calibration",
            "Points below the line are overconfident. Bins with under 0.5% of the calls are "
            "not shown.",
        )
        header = ["Design", "Method", "t", *(f"{title}, %" for title in _CONFIDENCE.values())]
        yield Table([*header, "Chance recall", "Ceiling recall"], rows, 2)


def _cost(results: Results) -> Iterator[Block]:
    yield Heading("Cost")
    yield Picture(
        "cost",
        "Accuracy against CPU time, without compilation. Faint points are a sweep's other "
        "settings.",
    )
    sums = dict.fromkeys(("wall_seconds", "cpu_seconds", "compile_seconds"), "sum")
    stages = results.runtime.assign(tasks=1).groupby(["method", "stage"], sort=False)
    totals = stages.agg(
        sums | {"peak_memory_mb": "max", "tasks": "sum", "cached": "sum"}
    ).reset_index()
    rows = [
        [method or "all", stage, *map(amount, costs), f"{cached} of {tasks}"]
        for method, stage, *costs, tasks, cached in totals.sort_values(
            "method", kind="stable"
        ).to_numpy()
    ]
    yield Table(
        ["Method", "Stage", "Wall s", "CPU s", "Compiling s", "Peak MB", "Tasks cached"], rows, 2
    )
    yield Text(
        "Sums over all replicates and settings. A cached task shows what it cost when it ran.",
        "note",
    )


def _founders(use: pd.DataFrame) -> list[str]:
    return [
        f"Founder reuse in {queries}: {places:,} contributing places in the pedigrees were "
        "filled by "
        f"{founders:,} founders, {places / founders:.1f} each."
        for queries, places, founders in use[["queries", "places", "founders"]].to_numpy()
    ]


def _provenance(results: Results) -> Iterator[Block]:
    about = results.about
    yield Heading("Data")
    yield Items([*about["data"], *_founders(results.founder_use)])
    yield Heading("Repeating this run")
    yield Text("Save this as study.toml and run: laibench run study.toml")
    yield Code(about["study"])
    yield Text(
        ", ".join(f"{name} {version}" for name, version in about["versions"].items()), "note"
    )


def report_blocks(results: Results) -> Iterator[Block]:
    for stage, task, error in results.failures.to_numpy():
        yield Text(f"Failed: {stage} {task}: {error} What depends on it is missing below.", "alert")
    yield from (Text(warning, "alert") for warning in results.about["warnings"])
    if len(results.settings):
        findings = Findings(results)
        yield from _answer(findings)
        yield from _settings(findings)
        yield from _accuracy(findings)
        yield from _cost(results)
    yield from _provenance(results)
