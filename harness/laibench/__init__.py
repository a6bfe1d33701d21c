"""Simulate, run and score local ancestry inference. `laibench.api` holds the functions."""


def __getattr__(name: str) -> str:
    """`__version__`, looked up only when asked for, so that the command line starts at once."""
    if name != "__version__":
        raise AttributeError(f"module 'laibench' has no attribute {name!r}")
    from importlib.metadata import version

    return version("laibench")
