"""pandas, which is slow to import and which `infer` can do without.

`pd` stands for the module, and imports it when it is first used. Quote it in annotations.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pd"]


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("pandas"), name)


if TYPE_CHECKING:
    import pandas as pd
else:
    pd = _Pandas()
