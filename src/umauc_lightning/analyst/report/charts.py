"""Charts that templates/charts.html draws in CSS and SVG. Unlike a picture's, their text keeps its size on a phone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

_Z = 1.96
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])
_MOST_STEPS = 4  # More labels would touch on a phone.


@dataclass(frozen=True)
class Axis:
    """``ticks`` maps a value to its label."""

    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""

    @classmethod
    def covering(cls, values: Iterable[float], label: Callable[[float], str], title: str = "") -> "Axis":
        values = list(values)
        low, high = min(values), max(values)
        high = high if high > low else low + 1
        least = (high - low) / _MOST_STEPS
        step = next(one for one in 10 ** np.floor(np.log10(least)) * _ROUND_STEPS if one >= least * (1 - 1e-9))
        ticks = (np.round(step * np.arange(low // step, high // step + 2), 12) + 0.0).tolist()
        return cls(low, high, {tick: label(tick) for tick in ticks if low <= tick <= high}, title)

    def at(self, value: float) -> float:
        """From 0 at the low end to 100 at the high."""
        return round(100 * (value - self.low) / (self.high - self.low), 1)

    def down(self, value: float) -> float:
        """From 0 at the high end, as a page measures height."""
        return round(100 - self.at(value), 1)


@dataclass(frozen=True)
class Mark:
    """A value with its 95% interval, if it has one.

    Attributes:
        text: the value in words.
        x: its place in a `Plot`.
        target: a rate that it should equal, drawn beside it in `Rows`.
    """

    value: float
    interval: Sequence[float] | None = None
    label: str = ""
    text: str = ""
    x: float = 0.0
    target: float | None = None

    @property
    def extent(self) -> Sequence[float]:
        return self.interval or (self.value, self.value)

    def may_be(self, value: float | None) -> bool:
        return self.interval is not None and value is not None and self.interval[0] <= value <= self.interval[1]


@dataclass(frozen=True)
class Rows:
    """A labelled row for each mark. A mark is hollow if its interval holds the ``reference``."""

    marks: Sequence[Mark]
    axis: Axis
    reference: float | None = None


@dataclass(frozen=True)
class Plot:
    """Points, or if ``joined``, a line in the band of its intervals. ``guide`` is x₁, y₁, x₂, y₂ of a dashed line."""

    marks: Sequence[Mark]
    x: Axis
    y: Axis
    guide: tuple[float, float, float, float]
    joined: bool = False


def around(value: float, standard_error: float | None, z: float = _Z) -> tuple[float, float] | None:
    return None if standard_error is None else (value - z * standard_error, value + z * standard_error)


def rate_axis(rates: Iterable[float], title: str = "") -> Axis:
    return Axis.covering([0, min(1, 1.05 * max(rates))], lambda rate: f"{100 * rate:g}%", title)


def agreement_plot(marks: Sequence[Mark], x_title: str, y_title: str) -> Plot:
    """Two rates of each mark on equal axes, so that agreement is the diagonal."""
    rates = [rate for mark in marks for rate in (mark.x, *mark.extent)]
    x, y = rate_axis(rates, x_title), rate_axis(rates, y_title)
    return Plot(marks, x, y, guide=(x.low, y.low, x.high, y.high))
