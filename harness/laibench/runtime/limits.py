"""Stated limits, set well above real use. docs/inputs.md lists them."""

from laibench.core.errors import InputError

POPULATIONS = 250
GENERATIONS = 1_000
QUERY_PEOPLE = 1_000_000
REPLICATES = 1_000
SWEEP_SETTINGS = 2_000
TASKS = 500_000
WINDOW_SITES = 20_000


def check_limit(what: str, count: int, limit: int, remedy: str) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}")


def check_memory(what: str, needed_bytes: float, remedy: str) -> None:
    """Refuse work that plainly cannot fit in this machine's memory."""
    import psutil  # `infer` needs only the other limits.

    installed = psutil.virtual_memory().total
    if needed_bytes > installed:
        raise InputError(
            f"{what} needs about {needed_bytes / 1e9:,.0f} GB, and this machine has "
            f"{installed / 1e9:,.0f} GB. {remedy}"
        )


def processes_that_fit(bytes_each: float) -> int:
    """How many the memory that is free now can hold, and at least one."""
    import psutil

    return max(int(psutil.virtual_memory().available // bytes_each), 1)
