"""How a report opens: which method to use, and how sure that is."""

from collections.abc import Iterator

from laibench.core.errors import first_few
from laibench.evaluate.findings import Findings, tied_with
from laibench.evaluate.report.cells import (
    NOTHING,
    amount,
    difference,
    percent,
    with_interval,
    with_percent_sign,
)
from laibench.evaluate.report.document import Block, Heading, Table, Text
from laibench.evaluate.results import HEADLINE

_FLOORS = {
    "baseline": "The baseline is the best that needs no genotypes: one pair of ancestries for "
    "everybody in a design. ",
    "chance": "Chance is a random guess; run the study again for the stricter baseline. ",
}
# A source of at least this share is lost if under half as much of it is called.
_NOTABLE_SOURCE = 0.02
_MANY_FLAGGED = 0.1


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
    """The failures of the data and of each featured method that concordance alone would hide."""
    if findings.absent:
        yield f"No method can call {first_few(findings.absent)}, for which there are no references."
    for condition, design, flag, people, of in findings.flagged().to_numpy():
        if people >= _MANY_FLAGGED * of:
            cohort = f"{design} ({condition})" if condition else design
            yield f"{people:,} of the {of:,} people of {cohort} are flagged: {flag}."
    for setting in findings.featured["setting"]:
        if designs := findings.useless_on(setting):
            yield (
                f"{setting} does little or no better on {', '.join(designs)} than a guess that "
                "uses no genotypes."
            )
        if findings.has_shares and (lost := _lost_sources(findings, setting)):
            yield f"{setting} calls less than half the true share of {first_few(lost, 3)}."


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
            percent(findings.bound(findings.floor, winner["setting"])),
            percent(findings.bound("ceiling", winner["setting"])),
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
