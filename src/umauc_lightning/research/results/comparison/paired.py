"""Paired t tests. Runs of one scene and one seed met the same bags, so the luck of the draw cancels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from umauc_lightning.research.results.comparison.arrangement import Cell

LEVEL = 0.05


@dataclass(frozen=True)
class Paired:
    """``differences`` has a row for each scene and a column for each seed, with NaN where there is no pair of runs."""

    differences: np.ndarray

    @classmethod
    def of(cls, pairs: Iterable[tuple[Cell, Cell]]) -> "Paired":
        """The first cell of each pair, less the second."""
        scenes = [
            {run.seed: run.value - other.value for run in one.runs for other in two.runs if run.seed == other.seed}
            for one, two in pairs
        ]
        seeds = sorted({seed for scene in scenes for seed in scene})
        return cls(np.array([[scene.get(seed, np.nan) for seed in seeds] for scene in scenes if scene]))

    @property
    def draws(self) -> np.ndarray:
        """One difference for each pair of runs."""
        return self.differences[~np.isnan(self.differences)]

    @property
    def mean(self) -> float:
        """Every scene counts alike, however many seeds it has."""
        return _mean_of_scenes(self.differences)

    @property
    def p_value(self) -> float | None:
        """Two-sided."""
        return None if (law := self._error_law()) is None else float(2 * law.sf(abs(self.mean)))

    @property
    def interval(self) -> tuple[float, float] | None:
        if (law := self._error_law()) is None:
            return None
        margin = float(law.isf(LEVEL / 2))
        return self.mean - margin, self.mean + margin

    def _error_law(self) -> Any:
        """Student's t, scaled by the jackknife's standard error over seeds. None, without a spread to test by.

        A seed's first weights and random numbers serve every scene, so its scenes are not independent draws.
        Where all scenes have the same seeds, this is the t test of the seeds' means. Otherwise the scene with
        the fewest has the most say in the error, so it gives the degrees of freedom.
        """
        if not self.differences.size or (fewest := (~np.isnan(self.differences)).sum(1).min()) < 2:
            return None
        seeds = self.differences.shape[1]
        without = [_mean_of_scenes(np.delete(self.differences, seed, axis=1)) for seed in range(seeds)]
        error = np.sqrt((seeds - 1) * np.var(without))
        return stats.t(fewest - 1, scale=error) if error > 1e-12 else None


def _mean_of_scenes(differences: np.ndarray) -> float:
    return float(np.nanmean(differences, axis=1).mean())


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted so that the chance of any false finding among them all is at most the level."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(tested):
        adjusted[index] = highest = max(highest, min(1.0, p * (len(tested) - place)))
    return adjusted
