"""The functions that the coefficients multiply, scaled so that all of them share one prior."""

from functools import cached_property

import numpy as np
from scipy import sparse

from umauc_lightning.analyst.additive.priors import Priors
from umauc_lightning.model.additive import FREQUENCIES, Layout

_MOST_CELLS = 10**7  # Of any dense matrix of functions.
_FEWEST_SAMPLED, _MOST_SAMPLED = 3_000, 30_000
_MOST_AXES = 512
_FEWEST_TO_SEE_COPIES, _MOST_RECURRING = 40, 0.1
_SMALLEST_DEVIATION = 0.05  # Keeps what hardly varies from being scaled up into noise.
_BESIDE_THE_RANK = 0.5  # The size of a number's value, and of whether it is missing or far.


class Basis:
    """R centred functions of the rows: the principal axes of each column's curve, levels or embedding.

    Attributes:
        centre: (D,) the means of the layout's functions, and ``axes`` (D, R) the map from those to these.
        column: (R,) the column that each axis belongs to.
        sampled: the positions of a random sample of the rows, and ``sample`` their (n, R) functions.
        shares: (n,) their weights, which sum to 1.
    """

    def __init__(self, rows: np.ndarray, layout: Layout, weights: np.ndarray, priors: Priors) -> None:
        self.rows, self.layout = rows, layout
        self.most_rows = int(np.clip(_MOST_CELLS // len(layout.column), _FEWEST_SAMPLED, _MOST_SAMPLED))
        weighted = np.flatnonzero(weights)
        self.sampled = np.sort(np.random.default_rng(0).permutation(weighted)[: self.most_rows])
        self.shares = weights[self.sampled] / weights[self.sampled].sum()
        functions = layout.functions(rows[self.sampled])
        self.centre = np.einsum("i,ij->j", self.shares, functions)
        functions -= self.centre
        self.axes, self.column = _principal_axes(functions, self.shares, layout, priors)
        self.sample = (functions @ self.axes.astype(np.float32)).astype(float)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(R, R) over the rows."""
        scaled = self.sample * np.sqrt(self.shares)[:, None]
        return scaled.T @ scaled + 1e-12 * np.eye(len(self.column))

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """For each column, the numbers of its axes."""
        return [np.flatnonzero(self.column == column) for column in range(self.layout.column.max() + 1)]

    def size(self, coefficients: np.ndarray) -> float:
        """The deviation of their scores. It is never 0, so that it can be divided by."""
        return float(np.sqrt(max(coefficients @ self.covariance @ coefficients, 1e-12)))

    def slopes_on(self, values: np.ndarray) -> np.ndarray:
        """(R,) each function's slope on the standardised (N,) ``values``."""
        values = values[self.sampled] - self.shares @ values[self.sampled]
        return (self.shares * values) @ self.sample / np.sqrt(self.shares @ values**2 + 1e-12)

    def at(self, which: np.ndarray) -> np.ndarray:
        """(n,) positions → (n, R)."""
        chunks = [self.layout.functions(self.rows[which[chunk]]) for chunk in self.layout.chunks(len(which))]
        return np.vstack([np.zeros((0, len(self.column))), *((chunk - self.centre) @ self.axes for chunk in chunks)])

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        """(R,) → (N,)."""
        weights = self.axes @ coefficients
        return self.layout.times(self.rows, weights) - self.centre @ weights

    def means(self, cell: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
        """(count, R) means, in one pass. ``cell`` is (N,), and a row's ``shares`` of its cell may be 0."""
        layout, means = self.layout, np.zeros((count, len(self.layout.column)))
        order = np.flatnonzero(shares)
        order = order[np.argsort(cell[order], kind="stable")]  # So that a chunk touches few cells.
        for chunk in layout.chunks(len(order)):
            which = order[chunk]
            smooth, levels = layout.parts(self.rows[which])
            cells, within = np.unique(cell[which], return_inverse=True)
            averaging = sparse.csr_array((shares[which], (within, np.arange(len(which)))))
            means[cells, : layout.smooth_count] += averaging @ smooth
            width = len(layout.column) - layout.smooth_count
            places, parts = (within[:, None] * width + levels).ravel(), shares[which].repeat(levels.shape[1])
            means[cells, layout.smooth_count :] += np.bincount(places, parts, len(cells) * width).reshape(
                len(cells), -1
            )
        return (means - self.centre) @ self.axes


def are_originals(rows: np.ndarray, which: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """For the (n,) positions ``which``, false where the row repeats an earlier one of its kind, such as its group.

    Equal rows are one person only where chance seldom makes them, and so they seldom recur in other kinds.
    """
    contents = np.fromiter((hash(rows[row].tobytes()) for row in which), np.int64, len(which))
    first = np.unique(contents ^ kinds.astype(np.int64), return_index=True)[1]
    are_copies = len(np.unique(contents)) >= max(_FEWEST_TO_SEE_COPIES, (1 - _MOST_RECURRING) * len(first))
    return np.isin(np.arange(len(which)), first) | (not are_copies)


def _principal_axes(
    functions: np.ndarray, shares: np.ndarray, layout: Layout, priors: Priors
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's axes have variances that sum to its prior size, squared. Of very many, the largest are kept."""
    widths = [*[1] * layout.has_network, *layout.number_widths]
    waves = priors.curvature / np.array(FREQUENCIES)
    blocks, vectors, variances = [], [], []
    for column in range(layout.column.max() + 1):
        block = np.flatnonzero(layout.column == column)
        values = functions[:, block] * np.sqrt(shares, dtype=np.float32)[:, None]
        covariance, scale = (values.T @ values).astype(float), np.ones(len(block))
        if column < len(widths) and widths[column] > 1:
            sizes = np.r_[_BESIDE_THE_RANK, 1, [_BESIDE_THE_RANK] * (widths[column] - 2), waves]
            scale = sizes / np.sqrt(covariance.diagonal()).clip(min=_SMALLEST_DEVIATION)
        variance, axes = np.linalg.eigh(covariance * np.outer(scale, scale))
        varies = variance > max(1e-4 * variance[-1], 1e-10)
        is_embedding = 0 <= column - len(widths) < len(layout.vector_widths)
        size = priors.embedding if is_embedding else priors.two_values if varies.sum() == 1 else 1.0
        is_raw = is_embedding or len(block) == 1
        size /= np.sqrt(max(variance.sum(), 1e-10 if is_raw else _SMALLEST_DEVIATION**2))
        blocks += [block] * varies.sum()
        vectors += list(size * scale * axes.T[varies])
        variances += list(size**2 * variance[varies])
    if not variances:  # Such as the scores of a network that learnt nothing.
        return np.zeros((len(layout.column), 1)), np.zeros(1, int)
    kept = np.sort(np.argsort(variances)[-_MOST_AXES:])
    axes = np.zeros((len(layout.column), len(kept)))
    for index, axis in enumerate(kept):
        axes[blocks[axis], index] = vectors[axis]
    return axes, np.array([layout.column[blocks[axis][0]] for axis in kept], dtype=int)
