"""Random streams named by purpose, so that no result depends on the order of the work."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, from 1 to 2**31 - 1 so that every tool accepts it."""
    text = "\0".join(str(part) for part in (seed, *purpose))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) % (2**31 - 1) + 1


def random_stream(seed: int, *purpose: object) -> np.random.Generator:
    """A generator for one purpose."""
    return np.random.default_rng(derive_seed(seed, *purpose))
