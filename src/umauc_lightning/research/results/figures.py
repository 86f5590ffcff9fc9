"""Figures of runs and of scores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from umauc_lightning.pages.style import COLOURS, colour_numbers, literal, new_figure, new_panels
from umauc_lightning.research.records.rows import Curve

Panels = Mapping[str, Mapping[str, Sequence[Curve]]]  # A panel's title → a label → its curves.
_MOST_LEGEND_COLUMNS = 6
_MOST_BOXES = 50


def roc_figure(curves: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """``curves`` maps a label to its ``fpr`` and ``tpr``."""
    panel = {label: [(curve["fpr"], curve["tpr"])] for label, curve in curves.items()}
    return roc_panels({"": panel})


def roc_panels(panels: Panels) -> Figure:
    figure, all_axes = _curve_panels(panels, "false positive rate", "true positive rate")
    for axes in all_axes:
        axes.plot([0, 1], [0, 1], ":", color="grey")
    return figure


def learning_panels(panels: Panels) -> Figure:
    figure, all_axes = _curve_panels(panels, "epoch", "test AUC")
    for axes in all_axes:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def _curve_panels(panels: Panels, x_label: str, y_label: str) -> tuple[Figure, list[Any]]:
    """A panel for each title, a colour for each label, and a line for each of its curves."""
    figure, all_axes, columns = new_panels(len(panels), alone=(4.6, 3.6), together=(3.4, 2.8))
    labels = colour_numbers(list(dict.fromkeys(label for panel in panels.values() for label in panel)))
    handles = {}
    for axes, (title, panel) in zip(all_axes, panels.items(), strict=True):
        for label, curves in panel.items():
            colour = COLOURS[labels[label] % len(COLOURS)]
            for x, y in curves:
                marker = "." if len(x) == 1 else ""  # A line through one point would not show.
                (line,) = axes.plot(x, y, color=colour, linewidth=1.2, marker=marker)
                handles[literal(label)] = line
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_title(literal(title), fontsize=10)
    if any(labels):
        legend_columns = min(2 * columns, _MOST_LEGEND_COLUMNS)
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=legend_columns, frameon=False)
    return figure, all_axes


def bag_scores_figure(scores: np.ndarray, bag: np.ndarray) -> Figure:
    """The spread of the scores in each bag. Past 50 bags, neighbours share a box."""
    per_box = math.ceil((bag.max() + 1) / _MOST_BOXES)
    boxes = np.unique(bag // per_box)
    figure, (axes,) = new_figure(size=(7, 3.4))
    axes.boxplot(
        [scores[bag // per_box == box] for box in boxes],
        positions=boxes * per_box + 1,
        widths=0.7 * per_box,
        showfliers=False,
        manage_ticks=False,
        medianprops={"color": COLOURS[1], "linewidth": 2},
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="bag, from the most positives to the fewest", ylabel="score")
    return figure
