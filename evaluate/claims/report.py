"""The claims report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from laibench.evaluate.claims.figures import has_table2, table2
from laibench.evaluate.claims.measurements import Estimate, Experiment
from laibench.evaluate.claims.rules import NOT_TESTED, Measured, Ruling, load_papers
from laibench.evaluate.claims.scale_report import scale_blocks
from laibench.evaluate.report.cells import NOTHING, difference, percent, with_percent_sign
from laibench.evaluate.report.document import Block, Heading, Items, Picture, Table, Text

_FINDINGS = 5
# Any other metric that an entry measures is a share.
_AMOUNTS = {
    "calling_seconds": "{:,.0f} s",
    "true_ancestries": "{:.1f}",
    "called_ancestries": "{:.1f}",
}
_PICTURES = {
    "arches": {
        "single_origin": "Unadmixed people's share of their true ancestry (the paper's Figure 2).",
        "pairs": "Neighbouring pairs, by the minor founder's share (its Figure 3).",
        "pairs_precision_recall": (
            "Precision and recall from global proportions, on pairs (its Supplemental Figure 4)."
        ),
        "latino": "People admixed 12 generations ago (its Supplemental Figure 5).",
    },
    "composition": {
        "variants": "What each change to the published method gains, with 95% intervals.",
        "table2": "The paper's Table 2 against ours. Dots are populations, and crosses regions.",
    },
}
_RULES = (
    "A claim is reproduced if the whole 95% interval of each of its tests meets a bound that was "
    "set beforehand. It is not reproduced if a test's interval misses the bound, or rules out half "
    'of the paper\'s lead without showing a lead. "But smaller" marks a lead that is clear, and '
    'clearly under half of the paper\'s. "At this scale" marks a failure in a study that is short '
    "of the paper's in something that matters to the claim. Neither paper's panel or program is "
    "public, so no verdict shows that a paper's own figures are wrong. Differences are in points."
)


def _quoted(ruling: Ruling) -> str:
    """The papers' text sets symbols between dollar signs."""
    return f"“{ruling.entry.quote.replace('$', '')}” ({ruling.entry.source})"


def _with_bounds(result: Estimate, form: str) -> str:
    if np.isnan(result.value):
        return NOTHING
    value, low, high = map(form.format, result)
    return f"{value} ({low} to {high})" if result.margin > 0 else value


def _figures(measured: Measured) -> str:
    test, result = measured.test, measured.result
    form = _AMOUNTS.get(test.measurements[0].metric)
    sides = " against ".join(
        form.format(side.value) if form else f"{percent(side.value)}%" for side in measured.sides
    )
    if test.over:
        found = f"{sides}, a ratio of {_with_bounds(result, '{:.2f}')}"
    elif test.less:
        found = f"{sides}, {_with_bounds(result, '{:+.1f}') if form else difference(*result)}"
    else:
        found = with_percent_sign(*result)
    lead = f"; the paper's lead is {100 * test.lead:.1f}" if test.lead else ""
    return f"{test.what}: {found}{lead}."


def _found(ruling: Ruling) -> str:
    if ruling.verdict == NOT_TESTED:
        return f"Not tested, because {ruling.why[0]}."
    return " ".join(map(_figures, ruling.measured))


def _headed(ruling: Ruling) -> str:
    if ruling.entry.kind == "question":
        return f"{ruling.entry.title} {ruling.verdict.capitalize()} (our question)."
    return f"{ruling.entry.title}: {ruling.verdict}."


def _opening(size: str, rulings: Sequence[Ruling], preflight: Mapping[str, str]) -> Iterator[Block]:
    claims = [ruling for ruling in rulings if ruling.entry.kind == "claim"]
    counts = Counter(ruling.verdict for ruling in claims).most_common()
    source = "simulated stand-ins for their panels" if "world" in preflight else "a real panel"
    yield Text(
        f"{len(claims)} claims of two papers, on {source}, at the {size} size: "
        f"{'; '.join(f'{count} {verdict}' for verdict, count in counts)}.",
        "lead",
    )
    if size == "quick":
        yield Text(
            "The quick size shows that everything runs. It is far short of the papers' scale and "
            "runs no outside tool, so do not cite its verdicts.",
            "alert",
        )
    elif "world" in preflight:
        yield Text(
            "A simulated world is not a paper's panel, and may be much easier: compare the figures "
            "of the private panels below. Cite the comparisons, and not the accuracies.",
            "note",
        )
    tested = [ruling for ruling in rulings if ruling.entry.rank and ruling.measured]
    yield Heading("What matters most")
    foremost = sorted(tested, key=lambda ruling: ruling.entry.rank or 0)[:_FINDINGS]
    yield Items([f"{_headed(ruling)} {_found(ruling)}" for ruling in foremost])
    yield Heading("Verdicts")
    rows = [[f"{n}. {ruling.entry.title}", ruling.verdict] for n, ruling in enumerate(claims, 1)]
    yield Table(["Claim", "Verdict"], rows, labels=2)
    yield Text(_RULES)


def _claims_of(key: str, rulings: Sequence[Ruling]) -> Iterator[Block]:
    paper = load_papers()[key]
    yield Heading(paper.name)
    yield Text(f"{paper.citation}. The method runs with its paper preset.")
    yield Items(paper.departures)
    claims = enumerate((ruling for ruling in rulings if ruling.entry.kind == "claim"), 1)
    for number, ruling in claims:
        if ruling.entry.paper != key:
            continue
        yield Text(f"{number}. {_headed(ruling)}", "lead")
        yield Text(f"{_quoted(ruling)}. {ruling.entry.note}".strip())
        lines = [*map(_figures, ruling.measured)] or [_found(ruling)]
        if ruling.measured and ruling.why:
            lines.append(f"Short of the paper's scale: {'; '.join(ruling.why)}.")
        yield Items(lines)
    yield from (Picture(name, caption) for name, caption in _PICTURES[key].items())


def _set_apart(rulings: Sequence[Ruling]) -> Iterator[Block]:
    def of_kind(kind: str) -> list[Ruling]:
        return [ruling for ruling in rulings if ruling.entry.kind == kind]

    yield Heading("Our own questions")
    yield Text("No answer here counts for or against a paper.")
    rows = [[r.entry.title, r.verdict, _found(r)] for r in of_kind("question")]
    yield Table(["Question", "Answer", "Here"], rows, labels=3)
    yield Heading("Figures of the private panels")
    yield Text("These depend on which populations a panel has, so they are shown and not judged.")
    rows = [
        [r.entry.title, f"{_quoted(r)}. {r.entry.note}".strip(), _found(r)]
        for r in of_kind("figure")
    ]
    yield Table(["Figure", "The paper", "Here"], rows, labels=3)
    yield Heading("True by construction")
    yield Text("No study could fail these, so they are not counted.")
    rows = [[r.entry.title, _quoted(r), r.entry.note] for r in of_kind("construction")]
    yield Table(["Fact", "The paper", "Why"], rows, labels=3)


def _table2(experiment: Experiment, size: str) -> Iterator[Block]:
    table = table2(experiment.results)
    columns = list(table.columns[:4])
    rows = [
        [str(name), *(f"{percent(row[f'our_{c}'] / 100)} ({row[c]:.1f})" for c in columns)]
        for name, row in table.iterrows()
    ]
    header = ["Population", *(column.replace("_", " at t = ") for column in columns)]
    if size == "quick":
        yield Table(header, rows, folded="Table 2 in percent, with the paper's in brackets")
    else:
        yield from (Heading("Table 2"), Text("In percent, with the paper's figure in brackets."))
        yield Table(header, rows)


def claim_blocks(
    size: str, rulings: Sequence[Ruling], finished: Mapping[str, Experiment], failures: list[str]
) -> Iterator[Block]:
    about = next(iter(finished.values())).results.about
    yield from (Text(failure, "alert") for failure in failures)
    yield from _opening(size, rulings, about["preflight"])
    for key in load_papers():
        yield from _claims_of(key, rulings)
    if has_table2(finished):
        yield from _table2(finished["table2"], size)
    yield from _set_apart(rulings)
    yield from scale_blocks(finished)
    yield Text(
        ", ".join(f"{name} {version}" for name, version in about["versions"].items()), "note"
    )
