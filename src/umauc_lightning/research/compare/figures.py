"""Figures of a comparison, and of its runs' curves."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from umauc_lightning.pages.style import COLOURS, literal, new_figure
from umauc_lightning.research.compare.cells import grouped
from umauc_lightning.research.compare.comparison import Comparison
from umauc_lightning.research.compare.tables import NAMES, ORACLES, rank
from umauc_lightning.research.records.results import Curve

_WITH_THEIR_OWN_COLOUR = ("umauc", "umauc_plus", "llp_vat_star", "llp_vat", "um_ssc_star", "um_ssc", "supervised")
_MARKERS = "osD^v"
_MOST_PANELS_ACROSS = 4
_MOST_TICKS = 8
_TITLE_WIDTH = 40  # Characters.
_SPAN_FOR_A_LOG_SCALE = 8
_SLANTED: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}  # Each word ends at its tick.


def curves_figure(curves: Sequence[tuple[str, str, Curve]], is_roc: bool) -> Figure:
    """Learning curves or ROC curves, each after its panel's title and its label."""
    titles = list(dict.fromkeys(title for title, _, _ in curves))
    figure, panels = _panels(len(titles), size=(4.6, 3.6) if len(titles) == 1 else (3.4, 2.8))
    styles, handles = _styles(label for _, label, _ in curves), {}
    for title, label, points in curves:
        marker = "." if len(points) == 1 else ""  # A line through one point would not show.
        style = styles[label] | {"linewidth": 1.2, "marker": marker}
        (handles[label],) = panels[titles.index(title)].plot(*np.transpose(points), **style)
    for axes, title in zip(panels, titles, strict=True):
        _entitle(axes, title)
        if is_roc:
            axes.plot([0, 1], [0, 1], ":", color="grey")
            axes.set(xlabel="false positive rate", ylabel="true positive rate")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set(xlabel="epoch", ylabel="test AUC")
    return _with_legend(figure, handles, len(panels))


def plot_against(key: str, comparison: Comparison) -> Figure:
    """A line for each rival, and a panel for each scene. With one rival, the scenes' first key gives the lines."""
    cells, scene_axes = pd.concat(comparison.rivals()), [axis for axis in comparison.scene_axes if axis != key]
    names = cells.apply(comparison.label, axis=1, without=key)
    if names.nunique() == 1 and scene_axes:
        names = cells.apply(comparison.heading, axis=1, keys=[scene_axes.pop(0)])
    values = sorted(set(cells[key]), key=rank)
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    are_numbers, is_risk = np.isfinite(numbers).all(), not comparison.metric.higher_is_better
    places = dict(zip(values, numbers if are_numbers else range(len(values)), strict=True))
    scenes, styles, handles = grouped(cells, scene_axes), _styles(names), dict.fromkeys(names)
    figure, panels = _panels(len(scenes), size=(6.4, 4.4) if len(scenes) == 1 else (3.8, 3.4))
    for axes, scene in zip(panels, scenes, strict=True):
        for name, line in pd.concat(grouped(scene, [key])).groupby(names, sort=False):
            handles[name] = _draw(axes, line[key].map(places), line, styles[name], is_risk)
        if are_numbers and numbers.min() > 0 and numbers.max() >= _SPAN_FOR_A_LOG_SCALE * numbers.min():
            axes.set_xscale("log")
        if len(values) <= _MOST_TICKS or not are_numbers:
            ticks = [literal(comparison.shown(value)) for value in values]
            axes.set_xticks(list(places.values()), ticks, **{} if are_numbers else _SLANTED)
            axes.set_xticks([], minor=True)
        axes.set(xlabel=literal(key), ylabel=comparison.metric.title, yscale="log" if is_risk else "linear")
        _entitle(axes, comparison.heading(scene.iloc[0], scene_axes))
        axes.sharey(panels[0])
        axes.autoscale(axis="y")
    if is_risk:
        handles["the bound's rate"] = Line2D([], [], color="grey", linestyle=":")
    return _with_legend(figure, handles, len(panels))


def _draw(axes: Any, x: pd.Series, cells: pd.DataFrame, style: dict[str, str], is_risk: bool) -> Line2D:
    """The band is the mean ± one standard error. The bound's constant is unknown, so its rate starts at the mean."""
    means, errors = cells["mean"].to_numpy(), (cells.sd.fillna(0) / np.sqrt(cells.seeds)).to_numpy()
    (line,) = axes.plot(x, means, "--" if cells.oracle.iloc[0] == "training" else "-", markersize=4, **style)
    low = np.maximum(means - errors, means / 10) if is_risk else means - errors  # A log scale has no 0.
    axes.fill_between(x, low, means + errors, color=style["color"], alpha=0.18, linewidth=0)
    if is_risk:
        bags = [[result["record"]["bags"] for result in results] for results in cells.results]
        rates = np.array([np.mean([rate_of_the_bound(one["sizes"], one["priors"]) for one in own]) for own in bags])
        axes.plot(x, rates * means[0] / rates[0], ":", color=style["color"])
    return line


def rate_of_the_bound(sizes: Sequence[int], priors: Sequence[float]) -> float:
    """Σ z_ij·√(1/n_i + 1/n_j) ÷ Σ z_ij·(π_i − π_j) over i < j, with z_ij = n_i·n_j, and the priors falling.

    The excess risk is at most a constant times this, by Theorem 4 of Xie, Liu and Li. Two bags give their Theorem 3.
    """
    n, (kinds, counts) = np.asarray(sizes, float), np.unique(sizes, return_counts=True)
    rows = kinds * counts.astype(float)  # Thousands of bags have few distinct sizes.
    noise = (rows @ np.sqrt(1 / kinds[:, None] + 1 / kinds) @ rows - (n**2 * np.sqrt(2 / n)).sum()) / 2
    below, above = n.sum() - n.cumsum(), n.cumsum() - n
    return float(noise / (n * np.asarray(priors) * (below - above)).sum())


def _styles(labels: Iterable[str]) -> dict[str, dict[str, str]]:
    """A colour and a marker for each label. The main methods have theirs in every figure."""
    own = {NAMES[method]: number for number, method in enumerate(_WITH_THEIR_OWN_COLOUR)}
    numbers = {label: own.get(label.removesuffix(ORACLES["training"])) for label in labels}
    free = (number for number in itertools.count() if number not in numbers.values())
    places = {label: divmod(next(free) if at is None else at, len(COLOURS)) for label, at in numbers.items()}
    return {
        label: {"color": COLOURS[at], "marker": _MARKERS[lap % len(_MARKERS)]} for label, (lap, at) in places.items()
    }


def _panels(count: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    columns = min(_MOST_PANELS_ACROSS, count)
    figure, panels = new_figure(columns, math.ceil(count / columns), size)
    for axes in panels[count:]:
        axes.set_visible(False)
    return figure, panels[:count]


def _entitle(axes: Any, title: str) -> None:
    axes.set_title(literal(textwrap.fill(title, _TITLE_WIDTH)), fontsize=10)


def _with_legend(figure: Figure, handles: dict[str, Any], panels: int) -> Figure:
    columns = min(panels, _MOST_PANELS_ACROSS) + 1
    figure.legend(handles.values(), map(literal, handles), loc="outside lower center", ncols=columns, frameon=False)
    return figure
