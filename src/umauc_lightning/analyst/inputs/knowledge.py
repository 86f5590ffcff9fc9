"""What the analyst knows beyond the order of the groups."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from umauc_lightning.analyst.learners.membership import Membership

_FAR_FROM_WHOLE = 0.15  # On average, any number is 0.25 from a whole one.


def row_worth(rates: np.ndarray, sizes: np.ndarray) -> float:
    """How many individuals a row counts as, in the binomial noise of (K,) ``rates`` of so many rows.

    Rates that make no whole numbers of cases are of a wider population. Their noise is then only in who was sampled,
    which is no larger for a rare outcome than for an even one.
    """
    cases, overall = rates * sizes, np.average(rates, weights=sizes)
    are_own = np.abs(cases - cases.round()).mean() < _FAR_FROM_WHOLE * min(1, cases.mean())
    return 1.0 if are_own or not 0 < overall < 1 else float(0.25 / (overall * (1 - overall)))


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

    @cached_property
    def row_worth(self) -> float:
        return row_worth(self.rates, np.bincount(self.of_row[self.of_row >= 0]))


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Only a learner that declares the need gets it.

    Attributes:
        rates: (G,) each group's share of positives.
        totals: (G,) the number that each rate is out of.
        labels: (N,) 1, 0, or NaN where unknown.
        row_worth: the `row_worth` for the ``rates``.
    """

    rates: np.ndarray | None = None
    totals: np.ndarray | None = None
    labels: np.ndarray | None = None
    breakdowns: tuple[Breakdown, ...] = ()
    row_worth: float = 1.0

    def behind_the_rates(self, members: Membership) -> Membership:
        """``members``, with each group as large as the evidence of its rate."""
        totals = np.inf if self.totals is None else self.totals[members.present]
        return replace(members, worth=np.minimum(self.row_worth, totals / members.sizes))

    @property
    def concerns_individuals(self) -> bool:
        return self.labels is not None or bool(self.breakdowns)

    @property
    def gives_probabilities(self) -> bool:
        return self.rates is not None or self.concerns_individuals
