"""Opening text files, with errors that name the file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from laibench.core.errors import InputError

_BUNDLES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".zip")
_WORKBOOKS = (".xlsx", ".xls", ".ods")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, gzipped if its name ends in .gz or .bgz."""
    name = path.name.lower()
    if name.endswith(_BUNDLES):
        raise InputError(f"{path}: this is an archive. Unpack it, and give the files inside.")
    if name.endswith(_WORKBOOKS):
        raise InputError(f"{path}: this is a spreadsheet. Save it as CSV in UTF-8.")
    opener = gzip.open if name.endswith((".gz", ".bgz")) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield stream
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the file is truncated or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
