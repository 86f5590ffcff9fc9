"""Paired t tests. Runs of one scene and one seed met the same bags, so the luck of the draw cancels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from umauc_lightning.reporting.comparison.arrangement import Cell

LEVEL = 0.05


@dataclass(frozen=True)
class Paired:
    """``differences`` holds one for each draw of the bags."""

    differences: np.ndarray

    @classmethod
    def of(cls, pairs: Iterable[tuple[Cell, Cell]]) -> "Paired":
        """The first cell of each pair, less the second."""
        seeds = [(run, other) for one, two in pairs for run in one.runs for other in two.runs if run.seed == other.seed]
        return cls(np.array([run.value - other.value for run, other in seeds]))

    @property
    def p_value(self) -> float | None:
        """Two-sided. One pair, or equal differences, give no spread to test by."""
        if len(self.differences) < 2 or np.ptp(self.differences) < 1e-12:
            return None
        return float(stats.ttest_1samp(self.differences, 0).pvalue)

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.p_value is None:
            return None
        low, high = stats.ttest_1samp(self.differences, 0).confidence_interval(1 - LEVEL)
        return float(low), float(high)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted so that the chance of any false finding among them all is at most the level."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(tested):
        adjusted[index] = highest = max(highest, min(1.0, p * (len(tested) - place)))
    return adjusted
