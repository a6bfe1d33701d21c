"""The one place that configures numba.

Kernels release the GIL, so `parallel_map` spreads them over cores. numba's cache does not notice
a change to a callee in another file: keep kernels that call each other in one file.
"""

import atexit
import fcntl
import gc
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# At Python's usual rate, collecting garbage is a tenth of the time of compiling.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_OPTIONS = {
    "no_cfunc_wrapper": True,
    "nogil": True,
    "error_model": "numpy",
    # Enough freedom to vectorise sums, while infinities keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


class _MachineCodeOnly(CompileResultCacheImpl):  # type: ignore[misc]
    """Leaves out the Python environments of callees, which code without objects never reads.

    Restoring them would import the modules that define numba's array functions, and so scipy.
    """

    def reduce(self, compiled: Any) -> tuple[Any, ...]:
        *kept, _environments = super().reduce(compiled)
        return *kept, ()


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without readying the compiler, which takes a third of a second."""

    _impl_class = _MachineCodeOnly

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cache_of(function: Callable[..., Any]) -> _QuickCache:
    try:
        return _QuickCache(function)
    except RuntimeError:  # Neither the install folder nor the home folder is writable.
        folder = tempfile.mkdtemp(prefix="laibench-kernels-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        # In the environment too, so that workers share it.
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = folder
        return _QuickCache(function)


@contextmanager
def _in_turn(lock: Path) -> Iterator[None]:
    """One process compiles a kernel, and the others wait and then load it."""
    with global_compiler_lock, ExitStack() as held:
        with suppress(OSError):  # Without file locks, each process compiles for itself.
            fcntl.lockf(held.enter_context(lock.open("a")), fcntl.LOCK_EX)
        held.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        yield


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    dispatcher._cache = cache = _cache_of(function)
    lock = Path(cache.cache_path, f"{function.__module__}.{function.__name__}.lock")
    dispatcher.compile = _in_turn(lock)(dispatcher.compile)
    return cast(Function, dispatcher)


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
