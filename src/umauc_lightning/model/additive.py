"""A score that is a sum of one curve for each column, with the doubt about it. It needs NumPy alone."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from umauc_lightning.model.table_encoder import TableEncoder

FREQUENCIES = (2, 3, 4)  # The first cosine is nearly the rank itself.
_CELLS_PER_CHUNK = 2**19


@dataclass(frozen=True)
class Terms:
    """The D functions of an encoded row that coefficients multiply.

    They are its numbers' and vectors' inputs as they are; then cos(kπu) of each number's quantile u, for each of the
    `FREQUENCIES`; then an indicator for each level of each category.

    Attributes:
        numbers, vectors: how many inputs each such column has. A number's second is its standardised rank.
        levels: how many codes each category has.
    """

    numbers: tuple[int, ...] = ()
    vectors: tuple[int, ...] = ()
    levels: tuple[int, ...] = ()

    @classmethod
    def of(cls, encoder: "TableEncoder") -> "Terms":
        levels = [len(feature.levels) + 1 for feature in encoder.features if feature.kind == "category"]
        return cls(tuple(encoder.widths("number", "date")), tuple(encoder.widths("text")), tuple(levels))

    def __len__(self) -> int:
        return len(self.column)

    @cached_property
    def column(self) -> np.ndarray:
        """(D,) the number of each function's column, as in `TableEncoder.features`."""
        dense = np.array([*self.numbers, *self.vectors], int)
        waves = np.arange(len(self.numbers)).repeat(len(FREQUENCIES))
        categories = len(dense) + np.arange(len(self.levels))
        return np.r_[np.arange(len(dense)).repeat(dense), waves, categories.repeat(np.array(self.levels, int))]

    @property
    def dense_width(self) -> int:
        """How many of a row's inputs come before its categories' codes."""
        return sum(self.numbers) + sum(self.vectors)

    @property
    def ranks(self) -> np.ndarray:
        """Where in a row the numbers' ranks stand."""
        return np.cumsum((0, *self.numbers))[:-1] + 1

    @property
    def first_levels(self) -> np.ndarray:
        """For each category, the number of the function for its code 0."""
        return len(self) - sum(self.levels) + np.cumsum((0, *self.levels))[:-1]

    def smooth(self, rows: np.ndarray) -> np.ndarray:
        """(N, width) rows → the float32 values of all the functions but the levels'."""
        rows = np.asarray(rows, np.float32)
        angles = (rows[:, self.ranks] / math.sqrt(12) + 0.5) * math.pi
        waves = np.stack([np.cos(frequency * angles) for frequency in FREQUENCIES], axis=2)
        return np.hstack([rows[:, : self.dense_width], waves.reshape(len(rows), math.prod(waves.shape[1:]))])

    def active(self, rows: np.ndarray) -> np.ndarray:
        """(N, width) rows → (N, categories): the numbers of the levels' functions that are 1."""
        return rows[:, self.dense_width :].astype(int) + self.first_levels

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """(N, width) rows → (N, D) float32."""
        matrix = np.zeros((len(rows), len(self)), np.float32)
        matrix[:, : len(self) - sum(self.levels)] = self.smooth(rows)
        np.put_along_axis(matrix, self.active(rows), 1, axis=1)
        return matrix

    def times(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``matrix(rows) @ weights``, for (D,) or (D, K) weights, at no cost for each level."""
        smooth = self.smooth(rows)
        product = smooth @ weights[: smooth.shape[1]]
        for active in self.active(rows).T:
            product += weights[active]
        return product

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Few enough rows at a time that their functions stay in the cache."""
        size = max(64, _CELLS_PER_CHUNK // len(self))
        return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


@dataclass(frozen=True, eq=False)
class Additive:
    """A Gaussian posterior over the coefficients of some `Terms`.

    With f a row's functions less their ``centre``, its effect has mean f·``coefficients`` and variance |f ``factor``|².

    Attributes:
        centre, coefficients: (D,).
        factor: (D, K), so that the covariance is ``factor @ factor.T``. K is 0 where the doubt is not known.
    """

    terms: Terms
    centre: np.ndarray
    coefficients: np.ndarray
    factor: np.ndarray
    intercept: float = 0.0

    def __post_init__(self) -> None:
        if not (self.centre.shape == self.coefficients.shape == self.factor.shape[:-1] == (len(self.terms),)):
            raise ValueError("the coefficients do not fit the terms")

    @property
    def knows_its_doubt(self) -> bool:
        return self.factor.shape[1] > 0

    def effect(self, rows: np.ndarray) -> np.ndarray:
        """(N,) posterior means."""
        return self._by_chunk(rows, lambda chunk: self._centred(chunk, self.coefficients))

    def loadings(self, rows: np.ndarray) -> np.ndarray:
        """(N, K): a draw of the rows' effects is ``effect + loadings @ z``, for K standard normals z."""
        return self._by_chunk(rows, lambda chunk: self._centred(chunk, self.factor))

    def score(self, rows: np.ndarray) -> np.ndarray:
        """(N,) log odds. Doubt draws each towards the intercept, as averaging over the posterior does (MacKay 1992)."""
        both = np.column_stack([self.coefficients, self.factor]).astype(np.float32)

        def moderated(chunk: np.ndarray) -> np.ndarray:
            product = self._centred(chunk, both)
            return product[:, 0] / np.sqrt(1 + math.pi / 8 * np.einsum("nk,nk->n", product[:, 1:], product[:, 1:]))

        return self._by_chunk(rows, moderated) + np.float32(self.intercept)

    def by_column(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, columns) each column's part of the effect, and its standard deviation. For a chunk of rows."""
        centred = self.terms.matrix(rows) - self.centre.astype(np.float32)
        effects, variances = [], []
        for own, covariance in self._blocks:
            values = centred[:, own]
            effects.append(values @ self.coefficients[own])
            variances.append(np.einsum("nd,nd->n", values @ covariance, values))
        return np.column_stack(effects), np.sqrt(np.column_stack(variances).clip(min=0))

    @cached_property
    def _blocks(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each column, the numbers of its functions, and their covariance."""
        blocks = [np.flatnonzero(self.terms.column == column) for column in np.unique(self.terms.column)]
        return [(own, (self.factor[own] @ self.factor[own].T).astype(np.float32)) for own in blocks]

    def _centred(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.terms.times(rows, weights) - self.centre.astype(weights.dtype) @ weights

    def _by_chunk(self, rows: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.concatenate([compute(chunk) for chunk in self.terms.chunks(rows)])
