"""A user's method runs, in every process, as it is in the process that planned the study.

A worker imports the class by name. If that fails or gives other code, as for a class from a script
or a file that was edited since its import, it uses a copy that travels with the task.
"""

import functools
import io
import pickle
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

import cloudpickle

from laibench.core.errors import LaibenchError
from laibench.methods.registry import method_class
from laibench.studies.fingerprints import digest
from laibench.studies.live_code import LiveCode
from laibench.studies.source_code import SourceCode, top_package

# A worker's classes and their modules, by digest: running a class may change what it holds.
_received: dict[str, tuple[type, dict[str, ModuleType]]] = {}


def _cached_again(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also copies functions under `functools.cache`, which would go by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper):
            return _cached_again, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class MethodCode:
    """The class behind a `module:Class` reference, and all the code that it runs."""

    def __init__(self, reference: str) -> None:
        self.reference, self._found = reference, method_class(reference)
        module = reference.partition(":")[0]
        self._home = top_package(module)
        self._live = LiveCode(self._found, self._home)
        self.digest = self._live.digest
        self.source = SourceCode.behind({module, *self._live.modules}, self._home)
        self.fingerprint = digest([self.digest, self.source])

    @functools.cached_property
    def _copy(self) -> bytes | str:
        """The class and its modules as a pickle, or why there can be none."""
        live, known = self._live, cloudpickle.list_registry_pickle_by_value()
        names = [name for name in {*live.modules} - known if live.is_own(name)]
        own = [sys.modules[name] for name in names if name in sys.modules]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(stream := io.BytesIO()).dump((self._found, live.own_modules))
        except Exception as error:  # It does no harm if the workers can import the class.
            return str(error)
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
        return stream.getvalue()

    def __getstate__(self) -> dict[str, Any]:
        sent = ("reference", "digest", "source", "_home", "_copy")
        return {name: getattr(self, name) for name in sent}

    def _receive(self) -> tuple[type, dict[str, ModuleType]]:
        with suppress(LaibenchError):
            live = LiveCode(found := method_class(self.reference), self._home)
            if live.digest == self.digest:
                return found, live.own_modules
        if isinstance(self._copy, str):
            raise LaibenchError(
                f"the workers cannot import {self.reference} as it is in the calling process, and "
                f"it cannot be sent to them ({self._copy}). Save it in a module on PYTHONPATH and "
                "start Python again, or use jobs=1."
            )
        received: tuple[type, dict[str, ModuleType]] = pickle.loads(self._copy)
        return received

    def load(self) -> type:
        """The class. On a worker, the modules that it imports are put in place too."""
        if "_found" in vars(self):
            return self._found
        if self.digest not in _received:
            _received[self.digest] = self._receive()
        found, modules = _received[self.digest]
        sys.modules.update({name: module for name, module in modules.items() if name != "__main__"})
        return found
