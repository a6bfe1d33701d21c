"""The one place that configures numba.

Kernels release the GIL, so `parallel_map` spreads them over cores. numba's cache does not notice
a change to a callee in another file: keep kernels that call each other in one file.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    # Enough freedom to vectorise sums, while infinities keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def _compiled(function: Function, **options: Any) -> Function:
    compile_lazily = numba.njit(**_OPTIONS, **options)
    try:
        return cast(Function, compile_lazily(function))
    except RuntimeError:  # Neither the install folder nor the home folder is writable.
        folder = tempfile.mkdtemp(prefix="laibench-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        # In the environment too, so that workers share it.
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = folder
        return cast(Function, compile_lazily(function))


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache the machine code on disk."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A kernel for inner loops: it is inlined, counts no references, and so cannot allocate."""
    return _compiled(function, forceinline=True, _nrt=False)


@inlined
def next_random(state: np.uint64) -> np.uint64:
    """Knuth's 64-bit linear congruential generator, for inner loops. Use the high bits."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
