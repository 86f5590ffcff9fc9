"""What the analyst knows of the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, ndtri

_FAR_FROM_WHOLE = 0.15  # On average, any number is 0.25 from a whole one.


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Published rates by the levels or ranges of one column.

    Attributes:
        of_row: (N,) each row's index in ``levels`` and ``rates``, or −1 where none applies.
    """

    column: str
    levels: list[str]
    rates: np.ndarray
    of_row: np.ndarray


@dataclass(frozen=True, eq=False)
class Direction:
    """The outcome's rate rises (``sign`` 1) or falls (−1) with the (N,) ``values``, other columns left as they are."""

    name: str
    values: np.ndarray
    sign: int


@dataclass(frozen=True, eq=False)
class Evidence:
    """Of N rows in G groups, some of which may have no rows.

    Attributes:
        group: (N,) each row's group, from 0.
        order: (G,) any numbers that are higher where the rate is. Ties are allowed.
        rates: (G,) each group's share of positives.
        totals: (G,) the number that each rate is out of.
        weights: (N,) survey weights on any scale, or with ``counts``, numbers of people.
        labels: (N,) 1, 0, or NaN where unknown.
        labels_are_chosen: whether those rows were picked by their features, and so are no random sample.
    """

    group: np.ndarray
    order: np.ndarray
    rates: np.ndarray | None = None
    totals: np.ndarray | None = None
    weights: np.ndarray | None = None
    counts: bool = False
    labels: np.ndarray | None = None
    labels_are_chosen: bool = False
    breakdowns: Sequence[Breakdown] = ()
    directions: Sequence[Direction] = ()

    @property
    def gives_probabilities(self) -> bool:
        return self.rates is not None or self.labels is not None or bool(self.breakdowns)

    @cached_property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.group)) if self.weights is None else np.asarray(self.weights, float)

    @cached_property
    def groups(self) -> "Cells":
        return Cells(self.group, self.row_weights, len(self.order), self.counts, self.rates, self.totals)

    def levels(self, breakdown: Breakdown) -> "Cells":
        weights = self.row_weights * (breakdown.of_row >= 0)
        return Cells(breakdown.of_row.clip(min=0), weights, len(breakdown.rates), self.counts, breakdown.rates)


@dataclass(frozen=True, eq=False)
class Cells:
    """Weighted rows in K cells, which are the groups or a breakdown's levels, and the cells' rates if known."""

    of_row: np.ndarray
    weights: np.ndarray
    count: int
    are_counts: bool = False
    rates: np.ndarray | None = None
    totals: np.ndarray | None = None

    @cached_property
    def masses(self) -> np.ndarray:
        """(K,) summed weights."""
        return np.bincount(self.of_row, self.weights, self.count)

    @cached_property
    def shares(self) -> np.ndarray:
        """(N,) each row's share of its cell."""
        return self.weights / np.where(self.masses > 0, self.masses, 1)[self.of_row]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,) how many people the rows are worth: with survey weights, Kish's effective size."""
        if self.are_counts:
            return self.masses
        squares = np.bincount(self.of_row, self.shares**2, self.count)
        return 1 / np.where(squares > 0, squares, np.inf)

    @cached_property
    def overall(self) -> float:
        assert self.rates is not None
        return float(np.clip(np.average(self.rates, weights=self.masses), 1e-9, 1 - 1e-9))

    @cached_property
    def are_own(self) -> bool:
        """Whether the rates are those of these very rows, since they make whole numbers of cases."""
        assert self.rates is not None
        cases = (self.rates * self.sizes)[self.sizes > 0]
        return bool(np.abs(cases - cases.round()).mean() < _FAR_FROM_WHOLE * min(1, cases.mean()))

    @cached_property
    def trials(self) -> np.ndarray:
        """(K,) the binomial sample size that gives each rate its noise.

        A wider population's is only in who was sampled, which is no larger for a rare outcome than for an even one.
        """
        trials = self.sizes if self.are_own else self.sizes * 0.25 / (self.overall * (1 - self.overall))
        return trials if self.totals is None else np.fmin(trials, self.totals)

    def logits(self) -> tuple[np.ndarray, np.ndarray]:
        """(K,) the rates' log odds and their variances, steadied by a few rows at the overall rate."""
        assert self.rates is not None
        smoothed, steady = ((self.rates * self.trials + n * self.overall) / (self.trials + n) for n in (2, 10))
        return logit(smoothed), 1 / (self.trials * steady * (1 - steady) + 1e-12)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(N,) → (K,)."""
        return np.bincount(self.of_row, self.shares * values, self.count)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's mid-rank."""
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((ties.cumsum() - ties / 2) / len(values))[level]
