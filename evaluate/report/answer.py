"""How a report opens: which method and settings to use, and how sure that is."""

import math
from collections.abc import Iterator

from laibench.core.errors import some
from laibench.evaluate.findings import Findings, tied_with
from laibench.evaluate.report.cells import (
    NOTHING,
    amount,
    difference,
    percent,
    with_interval,
    with_percent_sign,
)
from laibench.evaluate.report.document import Block, Code, Heading, Picture, Table, Text
from laibench.evaluate.results import HEADLINE
from laibench.evaluate.uncertainty import paired_difference

_FLOORS = {
    "baseline": "The baseline is the best that needs no genotypes: one pair of ancestries for "
    "everybody in a design. ",
    "chance": "Chance is a random guess; run the study again for the stricter baseline. ",
}
# A source of at least this share is lost if under half as much of it is called.
_NOTABLE_SOURCE = 0.02
_ON_TAU = (
    " τ is per group of windows, so one τ means fewer switches per Morgan (/M) in longer groups."
)


def _verdict(findings: Findings) -> str:
    best = findings.featured.iloc[0]
    score = with_percent_sign(best["value"], best["low"], best["high"])
    tied = tied_with(best["setting"], findings.differences)
    if len(findings.featured) == 1:
        return f"{best['setting']} reaches a diploid concordance of {score}."
    if tied:
        return (
            f"{best['setting']} leads with a diploid concordance of {score}, but is tied with "
            f"{' and '.join(tied)}."
        )
    return f"{best['setting']} is the most accurate here, with a diploid concordance of {score}."


def _lost_sources(findings: Findings, setting: str) -> list[str]:
    lost = []
    for design in findings.results.designs:
        shares = findings.shares(design)[["", setting]].drop(findings.absent)
        lost += [
            f"{name} in {design} ({percent(called)}% against {percent(true)}%)"
            for name, true, called in shares.itertuples()
            if true >= _NOTABLE_SOURCE and called < true / 2
        ]
    return lost


def alerts(findings: Findings) -> Iterator[str]:
    """The failures of each featured method that its concordance alone would hide."""
    if findings.absent:
        yield f"No method can call {some(findings.absent)}, for which there are no references."
    for setting in findings.featured["setting"]:
        if designs := findings.useless_on(setting):
            yield (
                f"{setting} does little or no better on {', '.join(designs)} than a guess that "
                "uses no genotypes."
            )
        if findings.has_shares and (lost := _lost_sources(findings, setting)):
            yield f"{setting} calls less than half the true share of {some(lost, 3)}."


def _each_design(findings: Findings) -> Iterator[Block]:
    yield Heading("Each design's winner")
    rows = [
        [
            best["queries"],
            best["setting"],
            ", ".join(tied) or NOTHING,
            with_interval(best["value"], best["low"], best["high"]),
            percent(floors[best["queries"]]),
        ]
        for best, tied in findings.best_by_design()
        for floors in [findings.by_design(f"{findings.floor}_{HEADLINE}", best["setting"])]
    ]
    header = ["Design", "Winner", "Tied with", "Diploid concordance, %", findings.floor.title()]
    yield Table(header, rows, labels=3)


def answer_blocks(findings: Findings) -> Iterator[Block]:
    about = findings.results.about
    yield Text(_verdict(findings), "lead")
    yield from (Text(alert, "alert") for alert in alerts(findings))
    floor = findings.floor.title()
    rows = [
        [
            str(rank),
            winner["setting"],
            with_interval(winner["value"], winner["low"], winner["high"]),
            percent(findings.yardstick(findings.floor, winner["setting"])),
            percent(findings.yardstick("ceiling", winner["setting"])),
            amount(winner["cpu_seconds"]),
            amount(winner["peak_memory_mb"]),
        ]
        for rank, (_, winner) in zip(findings.ranks(), findings.winners.iterrows(), strict=True)
    ]
    header = ["Rank", "Method", "Diploid concordance, %", floor, "Ceiling", "CPU s", "Peak MB"]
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
        + _FLOORS[findings.floor]
        + "The ceiling is the best that the method's windows allow. "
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
    if findings.has_design_winners:
        yield from _each_design(findings)


def _design_settings(findings: Findings) -> Iterator[Block]:
    """Where a design's own tuning people choose another setting than all designs together do."""
    overall = findings.featured.set_index("method")["setting"]
    for _, own in findings.design_winners.iterrows():
        rival, design = overall.get(own["method"]), own["queries"]
        if own["condition"] != findings.featured["condition"].iloc[0] or rival == own["setting"]:
            continue
        ours, theirs = (findings.results.people_of(s) for s in (own["setting"], str(rival)))
        ahead = paired_difference(ours[ours["queries"] == design], theirs, HEADLINE)
        yield Text(
            f"On {design} alone, the tuning people choose {own['setting']}. On its test people "
            f"that is {difference(*ahead)} points against {rival}."
        )
        if own["train_command"]:
            yield Code(own["train_command"])


def settings_blocks(findings: Findings) -> Iterator[Block]:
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
        if "world" in results.about["preflight"]:
            yield Text("The files are those of laibench simulate. Put in your own.", "note")
    yield from _design_settings(findings)
    for number, method in enumerate(results.settings["method"].unique(), 1):
        on_tau = _ON_TAU if "tau" in findings.sweep_of(method)[1] else ""
        yield Picture(
            f"heat_map_{number}",
            f"The winner is outlined. Any other swept key is at the winner's value.{on_tau}",
        )
        yield Picture(
            f"curves_{number}", f"Test people, with the other keys at the winner's values.{on_tau}"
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
                for prefix in (findings.floor, "ceiling")
            ]
            + [
                NOTHING if math.isnan(row["window_cm"]) else f"{row['window_cm']:.2g}",
                amount(row["cpu_seconds"]),
            ]
            for _, row in findings.scored.iterrows()
        ]
        floor = findings.floor.title()
        header = ["Setting", "Tuning, %", "Test, %", floor, "Ceiling", "Window, cM", "CPU s"]
        yield Table(header, rows, folded="Every setting")
