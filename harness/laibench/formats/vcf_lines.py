"""A VCF's text in pieces of whole lines. BGZF is inflated on all the cores."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from itertools import islice
from pathlib import Path

import deflate

from laibench.core.errors import InputError
from laibench.runtime.parallel import current_jobs, parallel_map

_GZIP_START = b"\x1f\x8b"
_BGZF_HEADER_BYTES, _MOST_IN_A_BLOCK = 18, 2**16


def is_bgzf(start: bytes) -> bool:
    return start[:4] == _GZIP_START + b"\x08\x04" and start[10:14] == b"\x06\x00BC"


def _bgzf_blocks(stream: BufferedReader) -> Iterator[bytes]:
    while header := stream.read(_BGZF_HEADER_BYTES):
        size = int.from_bytes(header[-2:], "little") + 1
        if not is_bgzf(header) or size < _BGZF_HEADER_BYTES:
            raise gzip.BadGzipFile
        yield header + stream.read(size - _BGZF_HEADER_BYTES)


def _inflated(blocks: list[bytes]) -> bytes:
    return b"".join([deflate.gzip_decompress(block, _MOST_IN_A_BLOCK) for block in blocks])


def _pieces(stream: BufferedReader, size: int) -> Iterator[bytes]:
    start = stream.peek(_BGZF_HEADER_BYTES)
    if is_bgzf(start):
        blocks = _bgzf_blocks(stream)
        groups = iter(lambda: [*islice(blocks, size // _MOST_IN_A_BLOCK + 1)], [])
        while turn := [*islice(groups, current_jobs())]:
            yield from parallel_map(_inflated, turn)
    else:
        text = gzip.open(stream) if start.startswith(_GZIP_START) else stream  # noqa: SIM115
        yield from iter(partial(text.read, size), b"")


def whole_lines(path: Path, size: int) -> Iterator[bytes]:
    """The file's content, about `size` bytes at a time. Every piece ends in a newline."""
    unfinished: list[bytes] = []
    try:
        with path.open("rb") as stream:
            for piece in _pieces(stream, size):
                if stop := piece.rfind(b"\n") + 1:
                    yield b"".join([*unfinished, memoryview(piece)[:stop]])
                    unfinished = []
                unfinished.append(piece[stop:])
    except (OSError, EOFError, zlib.error, deflate.DeflateError):
        raise InputError(f"{path}: the file is truncated or damaged. Copy it again.") from None
    if last := b"".join(unfinished):
        yield last + b"\n"


def text_lines(path: Path) -> Iterator[str]:
    """The lines as they are written, for what htslib does not pass on."""
    for piece in whole_lines(path, _MOST_IN_A_BLOCK):
        yield from (line + "\n" for line in piece.decode(errors="replace").split("\n")[:-1])
