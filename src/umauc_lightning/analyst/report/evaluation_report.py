"""The page of `umauc evaluate`: how well a model does on a sample whose outcomes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from scipy.stats import binomtest, rankdata

from umauc_lightning.analyst.report.charts import Mark, Plot, Rows, agreement_plot, rate_axis
from umauc_lightning.pages.rendering import WEAK_AUC, render_page
from umauc_lightning.wording import percent

_FEWEST_ROWS_FOR_TENTHS, _FEWEST_ROWS_FOR_FIFTHS = 100, 25
_LEVEL = 0.01  # For all the bands together.
# A large sample proves gaps too small to matter. One that counts is this share of the rarer outcome's rate, both in
# its band and in the whole sample.
_TOLERANCE = 0.2


@dataclass(frozen=True)
class Band:
    """Rows of neighbouring scores. ``predicted`` is their mean probability, if the model gives any."""

    name: str
    rows: int
    observed: float
    interval: tuple[float, float]
    predicted: float | None
    is_miscalibrated: bool

    @property
    def gap(self) -> float:
        return 0.0 if self.predicted is None else abs(self.observed - self.predicted)


def render_evaluation_report(
    result: Mapping[str, Any],
    scores: np.ndarray,
    labels: np.ndarray,
    roc: Mapping[str, Sequence[float]],
    log_odds: bool,
    source: str,
    positive: str,
) -> str:
    """``result`` is the contents of ``evaluation.json``, for the (N,) ``scores`` and boolean ``labels``."""
    bands = score_bands(scores, labels, log_odds)
    return render_page(
        "evaluation.html",
        r=result,
        source=source,
        positive=positive,
        answer=_answer(result["interval"], bands, result["may_be_learnt"]),
        bands=bands,
        predicted=float(expit(scores).mean()) if log_odds else None,
        calibration=_calibration_plot(bands) if log_odds else _observed_rows(bands, float(labels.mean())),
        roc=_roc_plot(roc),
    )


def score_bands(scores: np.ndarray, labels: np.ndarray, log_odds: bool) -> list[Band]:
    """Tenths of the rows, or wider bands of a small sample, highest first. Equal scores stay in one band."""
    count, rarer = len(scores), min(labels.mean(), 1 - labels.mean())
    parts = 10 if count >= _FEWEST_ROWS_FOR_TENTHS else 5 if count >= _FEWEST_ROWS_FOR_FIFTHS else 2
    band_of_row = (rankdata(-scores) - 0.5) * parts // count
    bands, above = [], 0
    for band in np.unique(band_of_row):
        inside = band_of_row == band
        rows, predicted = int(inside.sum()), float(expit(scores[inside].astype(float)).mean())
        test = binomtest(int(labels[inside].sum()), rows, predicted)
        matters = abs(test.statistic - predicted) > _TOLERANCE * max(min(predicted, 1 - predicted), rarer)
        bands.append(
            Band(
                name=_band_name(above / count, (above + rows) / count),
                rows=rows,
                observed=test.statistic,
                interval=tuple(test.proportion_ci(method="wilson")),
                predicted=predicted if log_odds else None,
                is_miscalibrated=bool(log_odds and matters and test.pvalue < _LEVEL / parts),
            )
        )
        above += rows
    return bands


def _band_name(start: float, end: float) -> str:
    if start == 0:
        return "All rows" if end == 1 else f"Top {percent(end)}"
    return f"Bottom {percent(1 - start)}" if end == 1 else f"{100 * start:.0f}–{end:.0%}"


def _answer(interval: Sequence[float], bands: Sequence[Band], may_be_learnt: bool) -> str:
    low, high = interval
    if low <= 0.5:
        return "reversed" if high < 0.5 else "chance"
    if may_be_learnt:
        return "learnt"
    if low < WEAK_AUC:
        return "weak"
    return "rank only" if any(band.is_miscalibrated for band in bands) else "use"


def _calibration_plot(bands: Sequence[Band]) -> Plot:
    marks = [
        Mark(band.observed, band.interval, band.name, percent(band.observed), band.predicted or 0) for band in bands
    ]
    return agreement_plot(marks, "Predicted rate", "Observed rate")


def _observed_rows(bands: Sequence[Band], overall: float) -> Rows:
    marks = [Mark(band.observed, band.interval, band.name, percent(band.observed)) for band in bands]
    return Rows(marks, rate_axis(band.interval[1] for band in bands), reference=overall)


def _roc_plot(roc: Mapping[str, Sequence[float]]) -> Plot:
    marks = [Mark(found, x=mistaken) for mistaken, found in zip(roc["fpr"], roc["tpr"], strict=True)]
    x, y = rate_axis([1], "Negatives picked by mistake"), rate_axis([1], "Positives found")
    return Plot(marks, x, y, guide=(0, 0, 1, 1), joined=True)
