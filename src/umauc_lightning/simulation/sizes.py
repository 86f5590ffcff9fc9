"""How many rows each bag gets, given a pool of n images."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from umauc_lightning.core.settings import checked


@dataclass(frozen=True)
class EqualSizes:
    """⌈n/m⌉ rows each."""

    def __call__(self, n: int, m: int, rng: np.random.Generator) -> np.ndarray:
        return np.full(m, math.ceil(n / m))


@checked("imbalance.")
@dataclass(frozen=True)
class ReducedSizes:
    """A random ⌈m/2⌉ of the bags shrink to ⌈τ·n/m⌉ rows."""

    tau: Annotated[float, "(0, 1]"]

    def __call__(self, n: int, m: int, rng: np.random.Generator) -> np.ndarray:
        sizes = EqualSizes()(n, m, rng)
        # Rounding first keeps 0.7 × 100 from becoming 71.
        sizes[rng.choice(m, math.ceil(m / 2), replace=False)] = max(1, math.ceil(round(self.tau * n / m, 9)))
        return sizes


@dataclass(frozen=True)
class RandomSizes:
    """Uniform over all the ways to split n rows into m bags with none empty."""

    def __call__(self, n: int, m: int, rng: np.random.Generator) -> np.ndarray:
        edges = np.sort(rng.choice(n - 1, m - 1, replace=False)) + 1
        return np.diff(edges, prepend=0, append=n)
