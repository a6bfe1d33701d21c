"""How a report opens: which method and settings to use, and how sure that is."""

from collections.abc import Iterator

from laibench.evaluate.findings import CONFUSED_SHARE, Findings
from laibench.evaluate.report.cells import (
    amount,
    difference,
    percent,
    with_interval,
    with_percent_sign,
)
from laibench.evaluate.report.document import Block, Code, Heading, Picture, Table, Text

_MOST_PAIRS = 12

_ON_TAU = (
    " τ is per group of windows, so one τ means fewer switches per Morgan (/M) in longer groups."
)


def _verdict(findings: Findings) -> str:
    best, differences = findings.featured.iloc[0], findings.differences
    score = with_percent_sign(best["value"], best["low"], best["high"])
    tied = differences[(differences["first"] == best["setting"]) & differences["tie"]]["second"]
    if len(findings.featured) == 1:
        return f"{best['setting']} reaches a diploid concordance of {score}."
    if len(tied):
        return (
            f"{best['setting']} leads with a diploid concordance of {score}, but is tied with "
            f"{' and '.join(tied)}."
        )
    return f"{best['setting']} is the most accurate here, with a diploid concordance of {score}."


def answer_blocks(findings: Findings) -> Iterator[Block]:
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
                for prefix in ("chance", "ceiling")
            ]
            + [f"{row['window_cm']:.2g}", amount(row["cpu_seconds"])]
            for _, row in findings.scored.iterrows()
        ]
        header = ["Setting", "Tuning, %", "Test, %", "Chance", "Ceiling", "Window, cM", "CPU s"]
        yield Table(header, rows, folded="Every setting")
