"""Any tool's ancestry file, as tracts."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from laibench.core.tracts import Tracts
from laibench.formats.flare import read_flare
from laibench.formats.msp import MSP_MARK, read_msp
from laibench.formats.segments import RECOMBMIX_MARK, read_haptools, read_recombmix
from laibench.formats.text import open_text
from laibench.formats.tracts import read_tracts

_BY_SUFFIX: dict[str, Callable[[Path], Tracts]] = {
    ".vcf": read_flare,
    ".bcf": read_flare,
    ".bp": read_haptools,
    ".bed": partial(read_tracts, bed=True),
}


def read_ancestry(path: Path) -> Tracts:
    """The format is told by the name's ending, or else by the first lines."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](path)
    with open_text(path) as stream:
        head = [line.strip() for line in islice(stream, 5)]
    if any(MSP_MARK in line for line in head):
        return read_msp(path)
    return read_recombmix(path) if RECOMBMIX_MARK in head else read_tracts(path)
