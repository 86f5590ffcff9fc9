"""The page that goes with an analyst's model, drawn from its summary alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from umauc_lightning.analyst.additive.reading import CLEAR
from umauc_lightning.analyst.report.charts import Axis, Mark, Plot, Rows, agreement_plot, around, rate_axis
from umauc_lightning.pages.rendering import WEAK_AUC, render_page
from umauc_lightning.wording import percent

Group = Mapping[str, Any]
_MOST_GROUPS_LISTED, _MOST_GROUPS_PLOTTED = 40, 400
_MOST_BREAKDOWNS, _MOST_LEVELS_OF_A_BREAKDOWN = 20, 50

_MOST_COLUMNS, _MOST_VALUES = 60, 2_000  # Keep the page under a megabyte.
_FEWEST_FOR_A_CURVE = 9
_LONGEST_SHORT_LABEL = 5  # Five of these fit under a curve on a phone.
_UNNAMED = {"": "missing", None: "any other value"}


def render_model_report(summary: Mapping[str, Any]) -> str:
    groups = summary["groups"]
    half = _MOST_GROUPS_LISTED // 2
    breakdowns = list(summary["breakdowns"].items())[:_MOST_BREAKDOWNS]
    return render_page(
        "model.html",
        s=summary,
        answer=_answer(summary),
        aucs=summary["with_labels"] and _aucs(summary["with_labels"]),
        effects=_effect_charts(summary),
        words={column: _word_chart(text["words"]) for column, text in summary["texts"].items() if text["words"]},
        rates=_rates_plot(groups) if summary["knows"]["rates"] else None,
        rate_gaps=_rate_gaps(groups) if summary["knows"]["rates"] else None,
        breakdowns={column: _breakdown_rows(levels) for column, levels in breakdowns},
        percentiles=_percentiles_plot(groups) if summary["held_out_rows"] else None,
        listed=groups if len(groups) <= _MOST_GROUPS_LISTED else [*groups[:half], None, *groups[-half:]],
    )


def _answer(summary: Mapping[str, Any]) -> str:
    """Only a random sample's outcomes earn a plain ``use``: groups can pass while individuals are ranked backwards."""
    if summary["finding"] != "signal":
        return summary["finding"]
    if summary["cautions"] or summary["test"] == "rows":
        return "check"
    if summary["test"] != "labels" or summary["knows"]["chosen_labels"]:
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


@dataclass(frozen=True)
class EffectChart:
    """A number's ``curve``; and ``rows`` for a category's levels, a number's few or far values, and missing."""

    driver: Mapping[str, Any]
    curve: Plot | None
    rows: Rows


def _effect_charts(summary: Mapping[str, Any]) -> list[EffectChart]:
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


def _word_chart(words: Sequence[Mapping[str, Any]]) -> Rows:
    marks = [Mark(one["effect"], label=one["word"], text=_signed(round(one["effect"], 2), ".2f")) for one in words]
    return Rows(marks, Axis.covering([0, *(mark.value for mark in marks)], _signed), reference=0)


def _chart(driver: Mapping[str, Any], points: Sequence[Mapping[str, Any]], kind: str, axis: Axis) -> EffectChart:
    unnamed = [_mark(point, label) for value, label in _UNNAMED.items() for point in points if point["value"] == value]
    far = [point for point in points if point["is_far"]]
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
    return Mark(
        effect, around(effect, point["standard_error"], CLEAR), label, text=_signed(round(effect, 2), ".2f"), x=place
    )


def _written(numbers: Sequence[float]) -> list[str]:
    """With whole numbers in full, and the fewest digits from three up that tell them apart."""
    for digits in range(3, 18):
        labels = [f"{n:.0f}" if 10**digits <= abs(n) + 0.5 < 1e10 else f"{n:.{digits}g}" for n in numbers]
        if len(set(labels)) == len(labels):
            break
    return labels


def _signed(value: float, style: str = "g") -> str:
    return f"{value:+{style}}".replace("-", "−") if value else "0"
