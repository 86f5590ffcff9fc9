"""Two Gaussians, whose best score is known."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch

from umauc_lightning.core import auc
from umauc_lightning.core.settings import Count, NonNegative, checked
from umauc_lightning.simulation.datasets import SampleSet, digest
from umauc_lightning.simulation.store import DataStore


@checked("dataset.")
@dataclass(frozen=True)
class Gaussians:
    """Unit variances, and means a ``distance`` d apart along the diagonal. The best AUC is Φ(d/√2).

    Each seed draws its own ``rows`` and ``test_rows``, of which half are positive.
    """

    store: DataStore
    dimensions: Count
    distance: NonNegative
    rows: Annotated[int, 2]
    test_rows: Annotated[int, 2]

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
