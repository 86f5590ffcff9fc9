"""The metric against one key, with bands."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from umauc_lightning.pages.style import COLOURS, colour_numbers, literal, new_panels
from umauc_lightning.research.results.comparison.arrangement import Access, Arrangement, Cell, grouped
from umauc_lightning.research.results.comparison.labels import Labels
from umauc_lightning.research.results.comparison.metrics import METRICS, Metric
from umauc_lightning.research.results.names import rank

_MOST_TICKS = 8
_SPAN_FOR_A_LOG_SCALE = 8
_MARKERS = "osD^v"
_SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}  # Each word ends at its tick.


def plot_against(key: str, arrangement: Arrangement, labels: Labels, metric: Metric) -> Figure:
    """A line for each rival, and a panel for each scene. With one rival, the scenes' first key gives the lines."""
    scene_axes, names = [axis for axis in arrangement.scene_axes if axis != key], {}
    for cell in (cell for rival in arrangement.rivals() for cell in rival):
        names[cell] = labels.rival(cell, without=key)
    if len(set(names.values())) == 1 and scene_axes:
        first = [scene_axes.pop(0)]
        names = {cell: labels.heading(first, cell.at(first)) for cell in arrangement.cells}
    lines = colour_numbers(list(dict.fromkeys(names.values())))
    panels = grouped(arrangement.cells, lambda cell: cell.at(scene_axes))
    values = sorted({cell.at([key])[0] for cell in arrangement.cells}, key=rank)
    are_numbers = all(type(value) in (int, float) for value in values)
    places = dict(zip(values, values if are_numbers else range(len(values)), strict=True))
    figure, all_axes, columns = new_panels(len(panels), alone=(6.4, 4.4), together=(3.8, 3.4))
    is_risk, handles = metric is METRICS["excess_risk"], {}
    for axes, (scene, cells) in zip(all_axes, panels.items(), strict=True):
        for name, line in grouped(cells, names.get).items():
            line.sort(key=lambda cell: rank(cell.at([key])[0]))
            handles[name] = _draw(axes, [places[cell.at([key])[0]] for cell in line], line, lines[name], is_risk)
        if are_numbers and values[0] > 0 and values[-1] >= _SPAN_FOR_A_LOG_SCALE * values[0]:
            axes.set_xscale("log")
        if len(values) <= _MOST_TICKS or not are_numbers:
            slant = {} if are_numbers else _SLANTED
            axes.set_xticks(list(places.values()), [literal(labels.value(value)) for value in values], **slant)
            axes.set_xticks([], minor=True)
        axes.set(xlabel=literal(key), ylabel=metric.title, yscale="log" if is_risk else "linear")
        axes.set_title(literal(labels.heading(scene_axes, scene)), fontsize=10)
        axes.sharey(all_axes[0])
        axes.autoscale(axis="y")
    legend = {literal(name): handles[name] for name in lines}
    if is_risk:
        legend["the bound's rate"] = Line2D([], [], color="grey", linestyle=":")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns + 2, frameon=False)
    return figure


def _draw(axes: Any, x: list[float], cells: list[Cell], index: int, is_risk: bool) -> Line2D:
    """The band is the mean ± one standard error. The bound's constant is unknown, so its rate starts at the mean."""
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index // len(COLOURS) % len(_MARKERS)]
    means = np.array([cell.mean for cell in cells])
    errors = np.array([(cell.sd or 0) / math.sqrt(len(cell.runs)) for cell in cells])
    style = "--" if cells[0].access == Access.TRAINING else "-"
    (line,) = axes.plot(x, means, style, color=colour, marker=marker, markersize=4)
    low = np.maximum(means - errors, means / 10) if is_risk else means - errors  # A log scale has no 0.
    axes.fill_between(x, low, means + errors, color=colour, alpha=0.18, linewidth=0)
    if is_risk:
        rates = np.array([np.mean([run.rate or np.nan for run in cell.runs]) for cell in cells])
        axes.plot(x, rates * means[0] / rates[0], ":", color=colour)
    return line
