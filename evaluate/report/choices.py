"""The settings that a report recommends, and the sweep behind them."""

import math
from collections.abc import Iterator

from laibench.evaluate.findings import Findings
from laibench.evaluate.report.cells import (
    NOTHING,
    amount,
    difference,
    percent,
    with_interval,
)
from laibench.evaluate.report.document import Block, Code, Heading, Picture, Table, Text
from laibench.evaluate.results import HEADLINE
from laibench.evaluate.uncertainty import paired_difference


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
        notes = "".join(f" {axis.note}" for axis in findings.axes(method).values() if axis.note)
        yield Picture(
            f"heat_map_{number}",
            f"The winner is outlined. Any other swept key is at the winner's value.{notes}",
        )
        yield Picture(
            f"curves_{number}", f"Test people, with the other keys at the winner's values.{notes}"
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
                percent(findings.bound(prefix, row["setting"]))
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
