"""Libraries that are slow to import, and that a small `infer` can do without.

Each stands for its module, which is imported when it is first used. Quote it in annotations.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pd", "special"]


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import pandas as pd
    from scipy import special
else:
    pd, special = _Deferred("pandas"), _Deferred("scipy.special")
