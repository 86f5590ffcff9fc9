"""Each column's effect on the score, drawn from a model's summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umauc_lightning.analyst.report.charts import Axis, Mark, Plot, Rows, around

_MOST_COLUMNS, _MOST_VALUES = 60, 2_000  # Keep the page under a megabyte.
_FEWEST_FOR_A_CURVE = 9
_LONGEST_SHORT_LABEL = 5  # Five of these fit under a curve on a phone.
_UNNAMED = {"": "missing", None: "any other value"}


@dataclass(frozen=True)
class EffectChart:
    """A number's ``curve``; and ``rows`` for a category's levels, a number's few or far values, and missing."""

    driver: Mapping[str, Any]
    curve: Plot | None
    rows: Rows

    @property
    def is_unclear(self) -> bool:
        marks = [*self.rows.marks, *(self.curve.marks if self.curve else ())]
        return all(mark.may_be(0) for mark in marks)


def effect_charts(summary: Mapping[str, Any]) -> list[EffectChart]:
    """Of the leading columns, all on one scale. A column is drawn with every level, or not at all."""
    drivers = [driver for driver in summary["drivers"] if driver["column"] in summary["effects"]][:_MOST_COLUMNS]
    if not drivers:
        return []
    drawn = np.cumsum([len(summary["effects"][driver["column"]]) for driver in drivers]) <= _MOST_VALUES
    drivers = drivers[: drawn.sum()]
    points = [point for driver in drivers for point in summary["effects"][driver["column"]]]
    axis = Axis.covering([0, *(end for point in points for end in _mark(point).extent)], _signed)
    return [
        _chart(driver, summary["effects"][driver["column"]], summary["columns"][driver["column"]], axis)
        for driver in drivers
    ]


def word_chart(words: Sequence[Mapping[str, Any]]) -> Rows:
    marks = [Mark(one["effect"], label=one["word"], text=_signed(round(one["effect"], 2), ".2f")) for one in words]
    return Rows(marks, Axis.covering([0, *(mark.value for mark in marks)], _signed), reference=0)


def _chart(driver: Mapping[str, Any], points: Sequence[Mapping[str, Any]], kind: str, axis: Axis) -> EffectChart:
    unnamed = [_mark(point, label) for value, label in _UNNAMED.items() for point in points if point["value"] == value]
    far = [point for point in points if point.get("is_far")]
    unnamed = [_mark(one, f"{one['value']:.12g}" if kind == "number" else one["value"]) for one in far] + unnamed
    points = [point for point in points if point["value"] not in _UNNAMED and point not in far]
    values = [point["value"] for point in points]
    labels = _written(values) if kind == "number" else values
    named = [_mark(point, labels[place], place) for place, point in enumerate(points)]
    if kind == "category":
        named.sort(key=lambda mark: -mark.value)
    if kind == "category" or len(named) < _FEWEST_FOR_A_CURVE:
        return EffectChart(driver, None, Rows(named + unnamed, axis, reference=0))
    last, ticks = len(named) - 1, 5 if max(map(len, labels)) <= _LONGEST_SHORT_LABEL else 3
    x = Axis(0, last, {place: labels[place] for place in map(round, np.linspace(0, last, ticks))})
    return EffectChart(driver, Plot(named, x, axis, (0, 0, last, 0), joined=True), Rows(unnamed, axis, reference=0))


def _mark(point: Mapping[str, Any], label: str = "", place: int = 0) -> Mark:
    effect = point["effect"]
    return Mark(effect, around(effect, point["standard_error"]), label, text=_signed(round(effect, 2), ".2f"), x=place)


def _written(numbers: Sequence[float]) -> list[str]:
    """With whole numbers in full, and the fewest digits from three up that tell them apart."""
    for digits in range(3, 18):
        labels = [f"{n:.0f}" if 10**digits <= abs(n) + 0.5 < 1e10 else f"{n:.{digits}g}" for n in numbers]
        if len(set(labels)) == len(labels):
            break
    return labels


def _signed(value: float, style: str = "g") -> str:
    return f"{value:+{style}}".replace("-", "−") if value else "0"
