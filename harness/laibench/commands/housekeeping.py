"""`laibench init` and `laibench cache`."""

from contextlib import suppress

import pandas as pd

from laibench.studies.cache import Cache
from laibench.studies.study import study_file


def init(name: str = "quick") -> str:
    """The text of a built-in study, to start one's own from.

    Parameters
    ----------
    name
        `quick`, `sweep` or `check`.

    Returns
    -------
    Commented TOML.
    """
    return study_file(name).read_text("utf-8")


def cache(*, clear: bool = False) -> pd.DataFrame:
    """Show or empty the cache of worlds and stage results.

    Parameters
    ----------
    clear
        Delete laibench's entries. Other files in the folder stay.

    Returns
    -------
    What it holds, or held before it was cleared: columns stage, entries and megabytes.
    """
    store, rows = Cache.default(), []
    for path, stage in store.files().items():
        with suppress(FileNotFoundError):  # Another run may have finished or cleared it.
            rows.append((stage, 1, path.stat().st_size / 1e6))
            if clear:
                path.unlink()
    table = pd.DataFrame(rows, columns=["stage", "entries", "megabytes"])
    table = table.groupby("stage", as_index=False).sum()
    table.attrs["folder"] = store.folder
    return table
