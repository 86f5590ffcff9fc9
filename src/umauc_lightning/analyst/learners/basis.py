"""The basis of an additive model: what its coefficients multiply, and how large they are expected to be."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from umauc_lightning.core.ridge import Axes
from umauc_lightning.core.stores import Store
from umauc_lightning.networks.additive import FREQUENCIES, AdditiveNetwork, waves
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.scorer import Scorer

# Each function's deviation over the rows. All coefficients share one prior, so these say what is likely to matter.
_NUMBER_SIZES = (0.3, 1.0)  # The value and its rank.
_FLAG_SIZE = 0.3  # Of whether a number is missing, or is a far value.
_WAVE_SIZES = 0.7 / np.array(FREQUENCIES)
_CATEGORY_SIZE = 1.3  # Of all its levels together.
_VECTOR_SIZE = 4.0  # Of all its inputs together. They keep their relative sizes, which carry the embedding's distances.
_SMALLEST_DEVIATION = 0.05  # Keeps what hardly varies from being scaled up into noise.
_CELLS_PER_CHUNK, _MOST_CELLS, _MOST_DENSE_ROWS, _FEWEST_DENSE_ROWS = 2**21, 10**7, 40_000, 300


class Basis:
    """D centred and scaled functions of N rows: the numbers' inputs, cosines of their ranks, and one-hot levels.

    The N×D matrix is never held whole.

    Args:
        rows: (N,) indices into ``features``.
        number_widths: how many inputs each number column has. With none, each input is a column, with a straight line.
        vector_widths: likewise for embeddings, such as those of texts, whose inputs follow the numbers'.

    Attributes:
        column: (D,) the table's column that each function belongs to.
        most_rows: how many rows of D values may be held at once.
    """

    def __init__(
        self,
        features: Store,
        rows: Tensor,
        number_widths: Sequence[int],
        level_shares: Sequence[Sequence[float]],
        vector_widths: Sequence[int] = (),
    ) -> None:
        self.features, self.rows, self.level_shares = features, rows, level_shares
        self._numbers = features.row_shape[0] - len(level_shares)
        widths = np.array(number_widths or [1] * (self._numbers - sum(vector_widths)), dtype=int)
        self._curved = (np.cumsum(widths) - widths + 1)[widths > 1]
        level_counts = np.array([len(shares) for shares in level_shares], dtype=int)
        self._offsets, self._levels = np.cumsum(level_counts) - level_counts, int(level_counts.sum())
        counts = [len(widths), len(vector_widths), len(level_counts)]
        numbers, vectors, categories = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
        inputs = np.r_[numbers, vectors].repeat([*widths, *vector_widths])
        self.column = np.r_[inputs, numbers[widths > 1].repeat(len(FREQUENCIES)), categories.repeat(level_counts)]
        self.most_rows = int(np.clip(_MOST_CELLS // len(self.column), _FEWEST_DENSE_ROWS, _MOST_DENSE_ROWS))
        self._sample = np.sort(np.random.default_rng(0).permutation(len(rows))[: self.most_rows])
        smooth = self._parts(self._sample)[0]
        by_column = [[*_NUMBER_SIZES, *[_FLAG_SIZE] * (width - 2)] if width > 1 else [1.0] for width in widths]
        sizes = [*chain(*by_column), *[_VECTOR_SIZE] * sum(vector_widths), *np.tile(_WAVE_SIZES, len(self._curved))]
        deviations = np.sqrt([1 - np.square(shares).sum() for shares in level_shares]).repeat(level_counts)
        deviations = np.concatenate([smooth.std(0, dtype=float), deviations]).clip(min=_SMALLEST_DEVIATION)
        for vector in vectors:
            deviations[self.column == vector] = np.linalg.norm(deviations[self.column == vector])
        self._centre = np.concatenate([smooth.mean(0, dtype=float), *level_shares])
        self._scale = np.concatenate([sizes, np.full(self._levels, _CATEGORY_SIZE)]) / deviations

    @cached_property
    def covariance(self) -> Axes:
        """Of the functions, over a sample of the rows."""
        return Axes.of(self.matrix(self._sample) / np.float32(np.sqrt(len(self._sample))))

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """For each column, the numbers of its functions."""
        return np.split(np.argsort(self.column, kind="stable"), np.cumsum(np.bincount(self.column))[:-1])

    def matrix(self, which: np.ndarray) -> np.ndarray:
        """(n,) positions among the rows → (n, D)."""
        smooth, one_hot = self._parts(which)
        matrix = np.hstack([smooth, one_hot.toarray()])
        matrix -= self._centre.astype(np.float32)
        matrix *= self._scale.astype(np.float32)
        return matrix

    def means(self, averaging: sparse.csc_matrix) -> np.ndarray:
        """(K, N) weights that sum to 1 in each row → (K, D) means of the functions."""
        means = np.zeros((averaging.shape[0], len(self.column)))
        smooth_count = len(self.column) - self._levels
        size = max(1, _CELLS_PER_CHUNK // (smooth_count + len(self._offsets)))
        for start in range(0, len(self.rows), size):
            smooth, one_hot = self._parts(slice(start, start + size))
            weights = averaging[:, start : start + size]
            means[:, :smooth_count] += weights @ smooth
            means[:, smooth_count:] += (weights @ one_hot).toarray()
        return (means - self._centre) * self._scale

    def at(self, column: int, inputs: np.ndarray) -> np.ndarray:
        """(n, width) inputs of one column → (n, d) values of the functions in its block."""
        block = self.blocks[column]
        if block[0] < self._numbers:
            values = np.hstack([inputs, waves(torch.from_numpy(inputs[:, 1:2])).flatten(1).numpy()])
        else:
            values = np.eye(len(block))[inputs[:, 0].astype(int)]
        return (values - self._centre[block]) * self._scale[block]

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """(D,) → (N,)."""
        return self.scorer(coefficients).score(self.features, self.rows).double().numpy()

    def deviation(self, coefficients: np.ndarray) -> float:
        """Of their scores. It is never 0, so that it can be divided by."""
        return max(float(self.scorer(coefficients).score(self.features, self.rows[self._sample]).std()), 1e-9)

    @torch.no_grad()
    def scorer(self, coefficients: np.ndarray, plus: Scorer | None = None) -> Scorer:
        """The network that sums the functions with these (D,) coefficients, ``plus`` a scorer of the same rows."""
        depth = 0 if plus is None else plus.architecture.options["depth"]
        options = {"level_shares": self.level_shares, "depth": depth, "curved": self._curved.tolist()}
        with torch.random.fork_rng(devices=[]):
            scorer = Scorer(Architecture(AdditiveNetwork, options), self.features.row_shape)
        network, weights = scorer.backbone, coefficients * self._scale
        assert isinstance(network, AdditiveNetwork)
        parts = (network.slopes, network.amplitudes, network.level_effects)
        for part, values in zip(parts, torch.from_numpy(weights).split([part.numel() for part in parts]), strict=True):
            part.copy_(values.view_as(part))
        scorer.heads.weight[0, 0], scorer.heads.bias[0] = 1.0, -float(weights @ self._centre)
        if plus is not None:
            network.add(plus.backbone, plus.heads.weight.mean(0), scorer.heads)
            scorer.heads.bias.add_(plus.heads.bias.mean())
        return scorer.eval()

    def _parts(self, which: np.ndarray | slice) -> tuple[np.ndarray, sparse.csr_matrix]:
        """The functions of the numbers and of the categories, neither centred nor scaled."""
        x = self.features.take(self.rows[which]).float()
        smooth = torch.cat([x[:, : self._numbers], waves(x[:, self._curved]).flatten(1)], 1).numpy()
        codes = (x[:, self._numbers :].long().numpy() + self._offsets).ravel()
        starts = np.arange(len(x) + 1) * len(self._offsets)
        return smooth, sparse.csr_matrix((np.ones(len(codes), np.float32), codes, starts), (len(x), self._levels))
