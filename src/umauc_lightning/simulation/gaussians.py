"""Two Gaussians, whose best score is known."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from umauc_lightning.core import auc
from umauc_lightning.errors import require_integer, require_number
from umauc_lightning.simulation.datasets import SampleSet, digest
from umauc_lightning.simulation.store import DataStore


@dataclass(frozen=True)
class Gaussians:
    """Unit variances, and means a ``distance`` d apart along the diagonal. The best AUC is Φ(d/√2).

    Each seed draws its own ``rows`` and ``test_rows``, of which half are positive.
    """

    store: DataStore
    dimensions: int
    distance: float
    rows: int
    test_rows: int

    def __post_init__(self) -> None:
        require_number("dataset.distance", self.distance, "[0, inf)")
        for name, least in (("dimensions", 1), ("rows", 2), ("test_rows", 2)):
            require_integer(f"dataset.{name}", getattr(self, name), least)

    @property
    def digest(self) -> str:
        return digest(np.array([self.dimensions, self.distance, self.rows, self.test_rows], float))

    def draw(self, seed: int) -> SampleSet:
        generator = np.random.default_rng([seed, self.dimensions])  # Not the stream that draws the bags.
        (x_test, y_test), training = (self._sample(rows, generator) for rows in (self.test_rows, self.rows))
        best = auc(torch.from_numpy(x_test.sum(1)), torch.from_numpy(y_test))
        return SampleSet(*training, x_test, y_test, best_test_auc=best)

    def _sample(self, rows: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        positive = generator.permutation(rows) % 2 == 1
        shift = np.float32(self.distance / math.sqrt(self.dimensions)) * positive[:, None]
        return generator.standard_normal((rows, self.dimensions), np.float32) + shift, positive
