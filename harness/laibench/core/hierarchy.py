"""Populations, and the regions that group them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import numpy as np

from laibench.core.arrays import BoolArray, FloatArray, IntArray
from laibench.core.errors import InputError
from laibench.core.records import stored_as

UNASSIGNED = -1
LEAF_LEVEL = "leaf"


@stored_as("Hierarchy", "populations parents")
class Hierarchy:
    """A forest whose leaves are the populations. A name without a parent hangs from the root."""

    populations: tuple[str, ...]
    parents: dict[str, str]

    @classmethod
    def over(cls, populations: Iterable[str], parents: Mapping[str, str] | None = None) -> Self:
        """The part of `parents` that lies above `populations`, which are sorted by name."""
        leaves = tuple(sorted(set(populations)))
        kept: dict[str, str] = {}
        for name in leaves:
            visited = {name}
            while parents and name in parents:
                parent = kept[name] = parents[name]
                if parent in visited:
                    raise InputError(f"the hierarchy has a loop through {parent!r}. Remove it.")
                if parent in leaves:
                    raise InputError(
                        f"{parent!r} is both a population and the parent of {name!r}. "
                        "Give the region another name."
                    )
                visited.add(name := parent)
        return cls(leaves, kept)

    def lineage(self, name: str) -> tuple[str, ...]:
        """The nodes from just below the root down to `name`."""
        return (*self.lineage(self.parents[name]), name) if name in self.parents else (name,)

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """The populations, then the regions from the deepest up."""
        regions = sorted(set(self.parents.values()), key=lambda r: (-len(self.lineage(r)), r))
        return (*self.populations, *regions)

    @cached_property
    def membership(self) -> BoolArray:
        """Whether each population lies under each node, shape (populations, nodes)."""
        lineages = [self.lineage(name) for name in self.populations]
        return np.array([[node in lineage for node in self.nodes] for lineage in lineages])

    def in_tree_order(self) -> list[str]:
        """The populations with relatives side by side."""
        return sorted(self.populations, key=self.lineage)

    def levels(self) -> dict[str, dict[str, str]]:
        """For each level, the name that each node has there.

        The levels are "1" (the root's children), "2" and so on, then "leaf". A population above
        a level stands for itself; a region above it has no name there.
        """
        deepest = max(len(self.lineage(name)) for name in self.populations)
        levels = {LEAF_LEVEL: {name: name for name in self.populations}}
        for depth in range(1, deepest):
            levels[str(depth)] = {
                node: self.lineage(node)[:depth][-1]
                for node in self.nodes
                if node in self.populations or len(self.lineage(node)) >= depth
            }
        return levels

    def assign(self, posteriors: FloatArray, threshold: float) -> IntArray:
        """The lowest node whose summed posterior exceeds `threshold`, or UNASSIGNED.

        This is section 2.3 of the Ancestry Composition paper.
        With a threshold of at least 0.5 the nodes that pass lie on one lineage, and the first
        of them in `nodes` is the lowest.
        """
        passes = posteriors @ self.membership.astype(posteriors.dtype) > threshold
        return np.where(passes.any(axis=-1), passes.argmax(axis=-1), UNASSIGNED)
