"""Opening text files, with errors that name the file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from laibench.core.errors import InputError


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, gzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the file is truncated or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
