"""The page that goes with an analyst's model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from umauc_lightning.analyst.report.charts import Axis, Mark, Plot, Rows, agreement_plot, around, rate_axis
from umauc_lightning.analyst.report.effect_charts import effect_charts, word_chart
from umauc_lightning.pages.rendering import WEAK_AUC, render_page
from umauc_lightning.wording import percent

Group = Mapping[str, Any]
_MOST_GROUPS_LISTED, _MOST_GROUPS_PLOTTED = 40, 400
_MOST_BREAKDOWNS, _MOST_LEVELS_OF_A_BREAKDOWN = 20, 50


def render_model_report(summary: Mapping[str, Any]) -> str:
    groups = summary["groups"]
    half = _MOST_GROUPS_LISTED // 2
    breakdowns = list(summary["breakdowns"].items())[:_MOST_BREAKDOWNS]
    return render_page(
        "model.html",
        s=summary,
        answer=_answer(summary),
        aucs=summary["with_labels"] and _aucs(summary["with_labels"]),
        effects=effect_charts(summary),
        words={column: word_chart(text["words"]) for column, text in summary["texts"].items() if text["words"]},
        rates=_rates_plot(groups) if summary["knows"]["rates"] else None,
        rate_gaps=_rate_gaps(groups) if summary["knows"]["rates"] else None,
        breakdowns={column: _breakdown_rows(levels) for column, levels in breakdowns},
        percentiles=_percentiles_plot(groups) if summary["held_out_rows"] else None,
        listed=groups if len(groups) <= _MOST_GROUPS_LISTED else [*groups[:half], None, *groups[-half:]],
    )


def _answer(summary: Mapping[str, Any]) -> str:
    """Only true outcomes earn a plain ``use``: groups can pass every test while individuals are ranked backwards."""
    if summary["verdict"] != "signal":
        return "stop"
    if summary["cautions"] or summary["test"] == "rows":
        return "check"
    if summary["test"] == "groups":
        return "guide"
    return "check" if summary["with_labels"]["model"]["interval"][0] < WEAK_AUC else "use"


def _aucs(with_labels: Mapping[str, Any]) -> Rows:
    names = {"model": "This model", "labels_alone": "The true outcomes alone", "groups_alone": "The groups alone"}
    if with_labels["best_column"]:
        names["best_column"] = f"The best column, {with_labels['best_column']['column']}"
    marks = [
        Mark(found["auc"], found["interval"], label=name, text=f"{found['auc']:.2f}")
        for key, name in names.items()
        if (found := with_labels[key])
    ]
    low = min(0.5, *(mark.extent[0] for mark in marks))
    return Rows(marks, Axis(low, 1, {0.5: "0.5", 0.75: "0.75", 1: "1"}), reference=0.5)


def _largest(groups: Sequence[Group]) -> list[tuple[int, Group]]:
    """Each with its place in the order. Among groups of one size, those taken are spread over the order."""
    shuffled = np.random.default_rng(0).permutation(len(groups)).tolist()
    places = sorted(shuffled, key=lambda place: -groups[place]["rows"])[:_MOST_GROUPS_PLOTTED]
    return [(place + 1, groups[place]) for place in sorted(places)]


def _rates_plot(groups: Sequence[Group]) -> Plot:
    marks = [
        Mark(
            group["predicted_rate"],
            label=group["name"],
            text=f"known {percent(group['rate'])}, predicted {percent(group['predicted_rate'])}",
            x=group["rate"],
        )
        for _, group in _largest(groups)
    ]
    return agreement_plot(marks, "Known rate", "Predicted rate")


def _rate_gaps(groups: Sequence[Group]) -> dict[str, float]:
    """The mean distance from the known rates, over rows: of the model's, and of one rate for all."""
    known, predicted, rows = (np.array([group[key] for group in groups]) for key in ("rate", "predicted_rate", "rows"))
    guesses = {"model": predicted, "one_rate": np.average(known, weights=rows)}
    return {name: float(np.average(abs(guess - known), weights=rows)) for name, guess in guesses.items()}


def _breakdown_rows(levels: Sequence[Mapping[str, Any]]) -> Rows:
    marks = [
        Mark(
            level["predicted_rate"],
            label=level["level"] or "missing",
            text=percent(level["predicted_rate"]),
            target=level["rate"],
        )
        for level in levels[:_MOST_LEVELS_OF_A_BREAKDOWN]
    ]
    return Rows(marks, rate_axis(level[key] for level in levels for key in ("rate", "predicted_rate")))


def _percentiles_plot(groups: Sequence[Group]) -> Plot:
    marks, count = [], len(groups)
    for place, group in _largest(groups):
        if group["held_out_rows"]:
            mean = group["mean_percentile"]
            interval = around(mean, group["standard_error"]) if count <= _MOST_GROUPS_LISTED else None
            within_scale = interval and (max(interval[0], 0), min(interval[1], 100))
            marks.append(Mark(mean, within_scale, label=group["name"], text=f"{mean:.0f}", x=place))
    x = Axis(0.5, count + 0.5, {0.5: "highest rate", count + 0.5: "lowest rate"}, "Groups, in your order")
    y = Axis.covering([0, 100], "{:g}".format, "Mean percentile of the score")
    return Plot(marks, x, y, guide=(x.low, 50, x.high, 50))
