"""Simulating one chromosome of a world."""

from pathlib import Path

from laibench.core.panel import Panel
from laibench.formats.maps import read_map
from laibench.simulate.coalescent import simulate_chromosome
from laibench.simulate.world import load_world


def world_chromosome(
    world: Path,
    people: dict[str, int],
    maps: list[Path | str],
    chromosome: str,
    sites_per_mb: float,
    min_frequency: float,
    piece_mb: float,
    seed: int,
) -> Panel:
    return simulate_chromosome(
        load_world(world),
        people,
        read_map(maps),
        chromosome,
        sites_per_mb,
        min_frequency,
        piece_mb,
        seed,
    )
