"""The page that goes with an analyst's model."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from umauc_lightning.reporting.pages import render_page
from umauc_lightning.reporting.style import data_uri, literal, new_figure

_MOST_GROUPS_LISTED = 40
_LAST_DRAWABLE = "\u04ff"  # Matplotlib's font has Latin, Greek and Cyrillic.


def render_model_report(summary: Mapping[str, Any]) -> str:
    groups = summary["groups"]
    half = _MOST_GROUPS_LISTED // 2
    listed = groups if len(groups) <= _MOST_GROUPS_LISTED else [*groups[:half], None, *groups[-half:]]
    figure = data_uri(_groups_figure(groups)) if summary["held_out_rows"] else None
    return render_page("model.html", s=summary, listed=listed, groups_figure=figure)


def _groups_figure(groups: Sequence[Mapping[str, Any]]) -> Figure:
    shown = [(place, group) for place, group in enumerate(groups, 1) if group["held_out_rows"]]
    few = len(groups) <= 100
    figure, (axes,) = new_figure(size=(7.5, 3.8))
    axes.errorbar(
        [place for place, _ in shown],
        [group["mean_percentile"] for _, group in shown],
        [1.96 * (group["standard_error"] or 0) for _, group in shown] if few else None,
        fmt="o",
        markersize=5 if few else 2,
        elinewidth=1,
    )
    axes.axhline(50, color="grey", linestyle=":")
    if len(groups) <= _MOST_GROUPS_LISTED and all(max(group["name"]) <= _LAST_DRAWABLE for group in groups):
        names = [literal(group["name"][:18]) for group in groups]
        axes.set_xticks(range(1, len(groups) + 1), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="group, from the highest rate to the lowest", ylabel="mean percentile of the score", ylim=(0, 100))
    return figure
