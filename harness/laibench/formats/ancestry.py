"""Any tool's ancestry file, as tracts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from laibench.core.errors import InputError
from laibench.core.tracts import Tracts
from laibench.formats.flare import read_flare
from laibench.formats.msp import is_msp_header, read_msp
from laibench.formats.segments import RECOMBMIX_MARK, read_haptools, read_recombmix
from laibench.formats.table import read_rows
from laibench.formats.tracts import read_tracts

_BY_SUFFIX: dict[str, Callable[[Path], Tracts]] = {
    ".vcf": read_flare,
    ".bcf": read_flare,
    ".bp": read_haptools,
    ".bed": partial(read_tracts, bed=True),
}
# The tools' other outputs, by how their first line starts.
_NOT_CALLS = {
    "#reference_panel_population": "posteriors, as RFMix's .fb.tsv and Gnomix's .fb do",
    "#rfmix diploid global": "global proportions, as RFMix's .Q does",
}


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix


def is_haptools(path: Path) -> bool:
    return _suffix(path) == ".bp"


def read_ancestry(path: Path) -> Tracts:
    """The format is told by the name's ending, or else by the first lines."""
    if _suffix(path) in _BY_SUFFIX:
        return _BY_SUFFIX[_suffix(path)](path)
    if path.name.lower().endswith(".global.anc.gz"):
        raise InputError(f"{path}: it holds global proportions. Give FLARE's .anc.vcf.gz file.")
    head = list(read_rows(path, whole=False)[0].values())
    for mark, content in _NOT_CALLS.items():
        if " ".join(head[0]).startswith(mark):
            raise InputError(f"{path}: it holds {content}. Give the same run's .msp file.")
    if any(map(is_msp_header, head)):
        return read_msp(path)
    return read_recombmix(path) if [RECOMBMIX_MARK] in head else read_tracts(path)
