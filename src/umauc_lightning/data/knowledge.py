"""What the analyst knows beyond the order of the groups."""

from dataclasses import dataclass

import numpy as np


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
class Knowledge:
    """Only a learner that declares the need gets it.

    Attributes:
        rates: (G,) each group's share of positives.
        totals: (G,) the number that each rate is out of.
        labels: (N,) 1, 0, or NaN where unknown.
    """

    rates: np.ndarray | None = None
    totals: np.ndarray | None = None
    labels: np.ndarray | None = None
    breakdowns: tuple[Breakdown, ...] = ()

    @property
    def concerns_individuals(self) -> bool:
        return self.labels is not None or bool(self.breakdowns)

    @property
    def gives_probabilities(self) -> bool:
        return self.rates is not None or self.concerns_individuals
