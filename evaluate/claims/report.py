"""The claims report."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from laibench.evaluate.claims.figures import table2
from laibench.evaluate.claims.rules import Ruling
from laibench.evaluate.findings import Findings
from laibench.evaluate.report.cells import (
    NOTHING,
    amount,
    difference,
    percent,
    with_interval,
    with_percent_sign,
)
from laibench.evaluate.report.document import Block, Heading, Items, Picture, Table, Text
from laibench.evaluate.results import Results
from laibench.evaluate.units import UNITS

_PICTURES = {
    "ARCHes against RFMix": {
        "single_origin": "Unadmixed people's share of their true ancestry (the paper's Figure 2).",
        "pairs": (
            "Neighbouring pairs, by the minor founder's share (its Figure 3, with more methods)."
        ),
        "pairs_precision_recall": (
            "Precision and recall from global proportions, on pairs (its Supplemental Figure 4)."
        ),
        "latino": "Latinos (its Supplemental Figure 5, with more methods).",
        "rfmix_sweep": (
            "The paper's sweep of RFMix on one chromosome. A window under 1 is in cM, and "
            "otherwise in SNPs."
        ),
    },
    "ARCHes itself": {
        "unlabelled": "ARCHes on Latinos, by the unlabelled people in each of 16 populations."
    },
    "Ancestry Composition": {
        "table2": (
            "Table 2 against five-fold cross-validation here. Dots are populations, and crosses "
            "regions."
        ),
        "variants": "The paper preset, its variants, and our defaults.",
    },
}


def _ours(ruling: Ruling) -> str:
    claim, result = ruling.claim, ruling.result
    if result is None:
        return NOTHING
    metric = claim.measurements[0].metric
    is_share = metric not in UNITS
    sides = " against ".join(
        f"{percent(s.value)}%" if is_share else f"{s.value:.3g} {UNITS[metric]}"
        for s in ruling.sides
    )
    interval = f" ({result.low:.2f} to {result.high:.2f})" if result.margin else ""
    if claim.over:
        return f"{sides}: ratio {result.value:#.2g}{interval}"
    if claim.less:
        return f"{sides}: {difference(*result) if is_share else f'{result.value:+.2f}{interval}'}"
    return with_percent_sign(*result)


def _side_by_side(studies: Mapping[str, Results]) -> Iterator[Block]:
    scored = {
        name: Findings(studies[name])
        for name in ("single", "pairs", "latino")
        if len(studies[name].settings)
    }
    cells: dict[str, dict[str, str]] = {}
    for name, findings in scored.items():
        for _, row in findings.scored.iterrows():
            cells.setdefault(row["setting"], {})[name] = with_interval(
                row["value"], row["low"], row["high"]
            )
            cells[row["setting"]]["cpu"] = amount(row["cpu_seconds"])
            cells[row["setting"]]["ceiling"] = percent(findings.bound("ceiling", row["setting"]))
    for name, findings in scored.items():
        cells.setdefault("baseline, without genotypes", {})[name] = percent(
            findings.bound("baseline", findings.scored["setting"].iloc[0])
        )
    yield Text(
        "Diploid concordance in percent on the stand-in for the ARCHes panel. A name that "
        "ends in _paper is the method as published; the others have our defaults."
    )
    rows = [
        [method, *(found.get(key, NOTHING) for key in (*scored, "ceiling", "cpu"))]
        for method, found in cells.items()
    ]
    yield Table(["Method", *scored, "Ceiling on Latinos", "CPU s on Latinos"], rows)


def _sizes(name: str, results: Results) -> list[str]:
    preflight, tested = results.about["preflight"], results.people.query("split == 'test'")
    return [
        name,
        preflight["world"],
        results.about["roles"],
        f"{preflight['centimorgans']:,.0f}",
        f"{preflight['sites']:,}",
        f"{tested['sample'].nunique():,}" if len(tested) else NOTHING,
        str(results.about["replicates"]),
    ]


def claim_blocks(
    size: str, rulings: Sequence[Ruling], studies: Mapping[str, Results], notes: Sequence[str]
) -> Iterator[Block]:
    counts = Counter(ruling.verdict for ruling in rulings)
    yield Text(
        f"{len(rulings)} claims: "
        f"{', '.join(f'{n} {verdict}' for verdict, n in counts.most_common())}.",
        "lead",
    )
    yield from (Text(note, "alert") for note in notes)
    yield Text(
        "Neither paper's panel is public, so these test comparisons and trends on simulated "
        "stand-ins, "
        f"at the {size} size. A claim is supported if its whole 95% interval meets a bound "
        "that was set "
        "beforehand, and contradicted if none of it does. Differences are in points, on the "
        "same people "
        "where both sides have them. With one replicate, intervals are conditional on one "
        "split of the "
        "panel. A verdict holds for these panels and this much genome; the last table gives both."
    )
    yield from _side_by_side(studies)
    for group in dict.fromkeys(ruling.claim.group for ruling in rulings):
        yield Heading(group)
        members = [ruling for ruling in rulings if ruling.claim.group == group]
        differences = list(dict.fromkeys(ruling.claim.differs for ruling in members))
        rows = [
            [
                f"{ruling.claim.claim} ({chr(ord('a') + differences.index(ruling.claim.differs))})",
                ruling.verdict,
                _ours(ruling),
                f"{ruling.claim.paper} ({ruling.claim.source})" if ruling.claim.source else NOTHING,
            ]
            for ruling in members
        ]
        yield Table(["Claim", "Verdict", "Here", "In the paper"], rows, labels=4)
        yield Text(
            " ".join(f"({chr(ord('a') + n)}) {text}" for n, text in enumerate(differences)), "note"
        )
        yield from (Picture(name, caption) for name, caption in _PICTURES.get(group, {}).items())
    if len(studies["table2"].settings):
        yield Heading("Table 2")
        table = table2(studies["table2"])
        columns = list(table.columns[:4])
        rows = [
            [str(name), *(f"{percent(row[f'our_{c}'] / 100)} ({row[c]:.1f})" for c in columns)]
            for name, row in table.iterrows()
        ]
        yield Text("In percent, with the paper's figure in brackets.")
        yield Table(["Population", *(column.replace("_", " at t = ") for column in columns)], rows)
    yield Heading("The studies")
    header = ["Study", "World", "People", "cM", "Sites", "Test people", "Replicates"]
    yield Table(header, [_sizes(name, results) for name, results in studies.items()], labels=3)
    versions = next(iter(studies.values())).about["versions"]
    yield Items(
        [
            f"Remade by: laibench claims --size {size}",
            ", ".join(f"{k} {v}" for k, v in versions.items()),
        ]
    )
