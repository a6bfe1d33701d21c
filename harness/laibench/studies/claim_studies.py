"""The studies behind the claims, at each size. claim_studies.toml explains its own form."""

import shutil
import tomllib
from pathlib import Path
from typing import Any

from laibench.core.errors import unknown
from laibench.studies.study import Study, parse_study

SIZES = ("quick", "standard", "paper")
_OUTSIDE_TOOLS = ("rfmix", "flare")


def _overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    table = dict(base)
    for key, value in changes.items():
        if key in ("source", "degradation"):
            table[key] = table.get(key, {}) | value
        elif key == "more_methods":
            table["methods"] = table["methods"] | value
        elif key == "people":
            table["queries"] = [design | {"people": value} for design in table["queries"]]
        elif key not in ("like", "run", *SIZES):
            table[key] = value
    return table


def claim_studies(size: str) -> tuple[dict[str, Study], list[str]]:
    """The studies by name, and notes on where they fall short of the design."""
    if size not in SIZES:
        raise unknown("size", size, SIZES)
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    tables: dict[str, dict[str, Any]] = {}
    for name, own in written.items():
        tables[name] = _overlaid(_overlaid(tables.get(own.get("like"), {}), own), own.get(size, {}))
    notes, has_beagle = [], bool(shutil.which("beagle"))
    if size == "quick":
        notes.append(
            "The quick size only shows that everything runs. Its panels are tiny, and it "
            "runs no outside tool."
        )
    elif not has_beagle:
        notes.append("Beagle is not installed, so queries have simulated switch errors.")
    studies = {}
    for name, table in tables.items():
        if not written[name].get("run", True):
            continue
        if not has_beagle:
            table = _overlaid(table, {"degradation": {"phasing": "switches"}})
        methods = {
            k: v for k, v in table["methods"].items() if size != "quick" or k not in _OUTSIDE_TOOLS
        }
        if methods:
            studies[name] = parse_study(table | {"methods": methods}, name)
    return studies, notes
