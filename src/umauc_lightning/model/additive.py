"""An additive model of encoded rows, and the posterior of its coefficients."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

FREQUENCIES = (2, 3, 4)  # The first cosine is nearly the rank itself.
_CELLS_PER_CHUNK = 2**19


@dataclass(frozen=True)
class Layout:
    """What an encoded row holds, in this order, and so which D functions of it the coefficients multiply.

    The functions are the inputs that are not categories, then cosines of each number's rank, then one-hot levels.

    Attributes:
        has_network: whether a network's score stands before the encoder's inputs. It is then column 0.
        number_widths: each number's inputs: its value, its standardised rank, and flags. One input alone has no curve.
        vector_widths: each embedding's inputs.
        level_counts: each category's codes, 0 included.
    """

    number_widths: Sequence[int] = ()
    vector_widths: Sequence[int] = ()
    level_counts: Sequence[int] = ()
    has_network: bool = False

    @cached_property
    def _widths(self) -> np.ndarray:
        return np.array([*[1] * self.has_network, *self.number_widths, *self.vector_widths], dtype=int)

    @cached_property
    def _curved_columns(self) -> np.ndarray:
        return self.has_network + np.flatnonzero(np.array(self.number_widths) > 1)

    @cached_property
    def curved(self) -> np.ndarray:
        """The positions in a row of the standardised ranks."""
        return (self._widths.cumsum() - self._widths + 1)[self._curved_columns]

    @cached_property
    def column_of_input(self) -> np.ndarray:
        widths = [*self._widths, *[1] * len(self.level_counts)]
        return np.arange(len(widths)).repeat(widths)

    @cached_property
    def column(self) -> np.ndarray:
        """(D,) the column that each function belongs to."""
        inputs = np.arange(len(self._widths)).repeat(self._widths)
        levels = len(self._widths) + np.arange(len(self.level_counts)).repeat(np.array(self.level_counts, dtype=int))
        return np.r_[inputs, self._curved_columns.repeat(len(FREQUENCIES)), levels]

    @cached_property
    def smooth_count(self) -> int:
        """How many functions precede the levels."""
        return len(self.column) - sum(self.level_counts)

    def after_network(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A network's (n,) scores, and beside them the encoded rows, if this layout has their columns."""
        return np.column_stack([scores.astype(np.float32), *[rows] * (len(self.column) > 1)])

    def parts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, smooth_count) values, and for each category (n, C) which of the levels' functions is 1."""
        inputs, counts = self._widths.sum(), np.array(self.level_counts, dtype=int)
        angles = math.pi * (rows[:, self.curved] / math.sqrt(12) + 0.5)
        waves = angles.repeat(len(FREQUENCIES), axis=1)
        waves *= np.tile(FREQUENCIES, len(self.curved)).astype(waves.dtype)
        np.cos(waves, out=waves)
        return np.hstack([rows[:, :inputs], waves]), rows[:, inputs:].astype(int) + counts.cumsum() - counts

    def functions(self, rows: np.ndarray) -> np.ndarray:
        """(n, D)."""
        smooth, levels = self.parts(rows)
        values = np.zeros((len(rows), len(self.column)), smooth.dtype)
        values[:, : self.smooth_count] = smooth
        np.put_along_axis(values, self.smooth_count + levels, 1, axis=1)
        return values

    def level_shares(self, rows: np.ndarray) -> list[list[float]]:
        """For each category, each code's share of the ``rows``."""
        columns = zip(np.asarray(rows)[:, self._widths.sum() :].astype(int).T, self.level_counts, strict=True)
        return [(np.bincount(codes, minlength=count) / len(codes)).tolist() for codes, count in columns]

    def chunks(self, count: int) -> Iterator[slice]:
        """Of so many rows, few enough at a time for their `parts` to be small."""
        size = 1 + _CELLS_PER_CHUNK // (self.smooth_count + len(self.level_counts))
        return (slice(start, start + size) for start in range(0, count, size))

    def times(self, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """``functions(rows) @ coefficients``, which are (D,) or (D, K), without ever holding the functions whole."""
        products = np.empty((len(rows), *coefficients.shape[1:]))
        slopes, effects = np.split(coefficients.astype(float), [self.smooth_count])
        for chunk in self.chunks(len(rows)):
            smooth, levels = self.parts(rows[chunk])
            products[chunk] = smooth @ slopes + sum(effects[codes] for codes in levels.T)
        return products


@dataclass(frozen=True, eq=False)
class Additive:
    """The score ``layout.functions(rows) @ coefficients + intercept``."""

    layout: Layout
    coefficients: np.ndarray
    intercept: float

    def score(self, rows: np.ndarray) -> np.ndarray:
        return self.layout.times(rows, self.coefficients) + self.intercept


@dataclass(frozen=True, eq=False)
class Posterior:
    """The log odds of a row of group g are ``(functions − centre) @ w + b + u_g``, where w ~ N(mean, factor·factorᵀ).

    Attributes:
        centre: (D,) the functions' means over the training rows.
        mean: (D,). The model's own coefficients are a little smaller, since its probabilities allow for the doubt.
        factor: (D, r).
        intercept: b, at the mean.
        group_spread: the deviation of u over groups, and so the doubt about a group whose rate is not known.
        offset_errors: (G,) the deviation of each known group's u, given w.
        clear: for each column, whether its effect stands out from its doubt.
    """

    layout: Layout
    centre: np.ndarray
    mean: np.ndarray
    factor: np.ndarray
    intercept: float
    group_spread: float
    offset_errors: np.ndarray
    clear: np.ndarray

    def effects(self, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """``(functions − centre) @ coefficients``, for the ``mean`` or the ``factor``."""
        return self.layout.times(rows, coefficients) - self.centre @ coefficients
