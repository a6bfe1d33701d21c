"""Iterating over a VCF or BCF with htslib, so that damage is an error and never a short read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cyvcf2

from laibench.core.errors import InputError

_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_LOG_ERRORS_ONLY = 1


def _check_complete(path: Path) -> None:
    """htslib only warns about a cut between two BGZF blocks, or in the last cell of a line."""
    try:
        with path.open("rb") as stream:
            head = stream.read(len(_BGZF_END))
            stream.seek(max(stream.seek(0, 2) - len(_BGZF_END), 0))
            tail = stream.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    is_bgzf = head[:4] == _BGZF_END[:4] and head[12:14] == b"BC"
    ends_mid_call = head.startswith(b"##") and not (
        tail.endswith(b"\n") or tail[-2:-1] in (b"|", b"/")
    )
    if (is_bgzf and tail != _BGZF_END) or ends_mid_call:
        raise InputError(f"{path}: the file is truncated. Copy or download it again.")


def open_vcf(path: Path, with_samples: bool = True) -> Any:
    """A cyvcf2 reader."""
    _check_complete(path)
    cyvcf2.cyvcf2.set_htslib_log_level(_LOG_ERRORS_ONLY)
    try:
        # An absolute path, so that htslib cannot take the name for a URL.
        reader = cyvcf2.VCF(str(path.absolute()), samples=None if with_samples else [])
        samples = reader.samples
    except Exception:  # cyvcf2 raises bare Exception.
        raise InputError(
            f"{path}: this is not a VCF or BCF file, or its header is damaged or repeats a "
            "sample. `bcftools view -h` shows the fault."
        ) from None
    if with_samples and not samples:
        raise InputError(f"{path}: the file has no samples, and so no genotypes.")
    return reader


def records(path: Path, reader: Any) -> Iterator[Any]:
    """Every record of `reader`."""
    count = 0
    while True:
        try:
            variant = next(reader)
        except StopIteration:
            return
        except Exception:
            raise InputError(
                f"{path}: the file is truncated or malformed at record {count + 1:,}. "
                "Copy it again, or find the fault with `bcftools view`."
            ) from None
        count += 1
        yield variant
