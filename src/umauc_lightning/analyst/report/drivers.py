"""The columns that drive the score, and each one's effect."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.analyst.inputs.screening import between_share
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.model.features import Feature
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.networks.column_terms import ColumnTerms
from umauc_lightning.networks.scorer import Scorer

_MOST_ROWS, _ROWS_TO_AVERAGE_OVER = 2_000, 200
_FEWEST_ROWS_OF_A_LEVEL = 10  # Fewer give too noisy a mean to call a level the highest or the lowest.
_WEAKEST_TREND = 0.3  # A correlation.


@dataclass(frozen=True)
class Driver:
    """``between_groups`` is the share of the variance of the column's effect that lies between groups."""

    column: str
    share: float
    direction: str
    between_groups: float


@dataclass(frozen=True)
class Point:
    """What a column adds to the score at one value, against its average.

    Attributes:
        value: a number, a date or a level. "" is missing, and None stands for a category's rare and unseen levels.
        standard_error: approximate, and None where the model was trained by gradient steps.
        is_far: whether it is a far value, which is no part of the column's curve.
    """

    value: float | str | None
    effect: float
    standard_error: float | None
    is_far: bool


class Explainer:
    """Works on a sample of the rows, in time that is linear in the columns."""

    def __init__(self, scorer: Scorer, encoder: TableEncoder, features: Tensor) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._sample = torch.randperm(len(features), generator=self._generator)[:_MOST_ROWS]
        self._rows, self._terms = features[self._sample], ColumnTerms(scorer)
        self._columns = list(zip(encoder.features, encoder.spans(), strict=True))
        self._total = sum((self._terms.term(span, self._rows[:, span]) for _, span in self._columns), torch.zeros(1))

    def drivers(self, group: np.ndarray) -> list[Driver]:
        """Shuffle each column among the rows, and see how far the scores move. Largest first."""
        scores, found = self._terms.finish(self._total), []
        for feature, span in self._columns:
            own = self._terms.term(span, self._rows[:, span])
            shuffled = own[torch.randperm(len(own), generator=self._generator)]
            moved = (scores - self._terms.finish(self._total + (shuffled - own))).numpy()
            effect = (scores - self._terms.finish(self._total + (own.mean(0) - own))).numpy()
            direction = _direction(feature, self._rows[:, span].numpy(), moved)
            found.append((feature.name, float(moved.std()), direction, between_share(effect, group[self._sample])))
        total = sum(size for _, size, _, _ in found) or 1.0
        drivers = [Driver(name, size / total, way, max(0.0, between)) for name, size, way, between in found]
        return sorted(drivers, key=lambda driver: -driver.share)

    def effects(self, basis: Basis | None, errors: np.ndarray | None) -> dict[str, list[Point]]:
        """For each column but text, the mean change of the score if every row had a value (its partial dependence).

        Args:
            errors: (draws, D) of the coefficients of the ``basis``.
        """
        effects, count = {}, _MOST_ROWS if self._terms.is_additive else _ROWS_TO_AVERAGE_OVER
        mean = self._terms.finish(self._total[:count]).mean()
        for index, (feature, span) in enumerate(self._columns):
            if feature.kind == "text":
                continue
            values, is_far, inputs = _grid(feature)
            others = self._total[:count] - self._terms.term(span, self._rows[:count, span])
            changes = self._terms.finish(others + self._terms.term(span, torch.from_numpy(inputs))[:, None]).mean(1)
            spreads = [None] * len(values)
            if basis is not None and errors is not None:
                spreads = (errors[:, basis.blocks[index]] @ basis.at(index, inputs).T).std(0).round(4).tolist()
            sizes = (changes - mean).double().numpy().round(4).tolist()
            effects[feature.name] = list(map(Point, values, sizes, spreads, is_far))
        return effects


def _grid(feature: Feature) -> tuple[list[float | str | None], list[bool], np.ndarray]:
    """Every level of a category, or a number's knots, far values and missing; which are far; and their inputs."""
    values: list[float | str | None]
    if feature.kind == "category":
        values = [None, *feature.levels]
        return values, [False] * len(values), np.arange(len(values), dtype=np.float32)[:, None]
    numbers = np.array([*feature.knots, *feature.far_values, *[np.nan] * feature.has_missing])
    written = (lambda days: str(np.datetime64(int(np.floor(days)), "D"))) if feature.kind == "date" else float
    values = ["" if np.isnan(number) else written(number) for number in numbers]
    return values, np.isin(numbers, feature.far_values).tolist(), feature.transform(numbers).astype(np.float32)


def _direction(feature: Feature, inputs: np.ndarray, effect: np.ndarray) -> str:
    if not effect.any():
        return "no effect"
    if feature.kind == "text":
        return "by what it says"
    if feature.kind == "category":
        codes = inputs[:, 0].astype(int)
        counts = np.bincount(codes)
        is_common = counts >= min(_FEWEST_ROWS_OF_A_LEVEL, counts.max())
        means = np.where(is_common, np.bincount(codes, effect) / np.maximum(counts, 1), np.nan)
        labels = ["rare values", *(f"“{level}”" if level else "missing" for level in feature.levels)]
        return f"highest for {labels[np.nanargmax(means)]}, lowest for {labels[np.nanargmin(means)]}"
    correlation = np.corrcoef(inputs[:, 1], effect)[0, 1] if np.ptp(inputs[:, 1]) else 0.0
    if abs(correlation) < _WEAKEST_TREND:
        return "no single direction"
    high, low = ("later dates", "earlier dates") if feature.kind == "date" else ("larger values", "smaller values")
    return f"{high if correlation > 0 else low} score higher"
