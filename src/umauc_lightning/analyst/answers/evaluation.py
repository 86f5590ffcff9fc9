"""What rows with known outcomes show of a score, and whether that is enough to use it."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from umauc_lightning import stats
from umauc_lightning.analyst.answers.audit import Audit
from umauc_lightning.model.people import FEWEST_PEOPLE
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.pages.rendering import WEAK_AUC
from umauc_lightning.wording import percent

Record = dict[str, Any]
HEADLINES = {
    "use": "Use these scores to rank individuals",
    "rank_only": "Use the ranking, but not the probabilities",
    "weak": "These scores beat chance, but perhaps by little",
    "no_better": "These scores beat chance, but are not shown to beat a simpler ranking",
    "beaten": "Do not use these scores: a simpler ranking does better",
    "learnt": "Check first: the model may have learnt from these very outcomes",
    "chance": "Do not use these scores: they may be no better than chance",
    "reversed": "Do not use these scores: they are worse than chance",
    "top_is_richer": "The highest scores hold more positives than a random pick would",
    "top_is_poorer": "Do not use these scores: the highest hold fewer positives than a random pick would",
    "picked": "These rows are no random sample, so they cannot judge the ranking",
}
TOP_OF_THE_LIST = 0.2
_TOP_SHARES, _FEWEST_TO_MEASURE = (0.01, 0.05, 0.1, 0.2, 0.5), 5
_CALIBRATION_LEVEL = 0.01  # For all the bands together.
# A large sample proves gaps too small to matter. One that counts is this share of the rarer outcome's rate, both in
# its band and in the whole sample.
_TOLERANCE = 0.2
_FOLDS, _PSEUDO_ROWS = 5, 5
_WIDEST_GAP, _FURTHEST_SHIFT, _PICKING_LEVEL = 0.25, 0.4, 0.001


def lifts(audit: Audit) -> list[Record]:
    tops = {share: audit.top(share) for share in _TOP_SHARES}
    rates = {share: audit.among(top).rate() for share, top in tops.items() if top.sum() >= _FEWEST_TO_MEASURE}
    return [
        {
            "top_share": share,
            "rows": math.ceil(round(tops[share].sum(), 5)),
            "positive_rate": rate.value,
            "interval": rate[1:],
            "lift": rate.value / audit.mean(audit.labels),
        }
        for share, rate in rates.items()
    ]


def bands(audit: Audit, are_log_odds: bool) -> list[Record]:
    """Tenths of the list, or wider bands of a small sample, highest first. Equal scores stay in one band."""
    count = 10 if len(audit.scores) >= 100 else 5 if len(audit.scores) >= 25 else 2
    (start, end), overall = audit.places(), audit.mean(audit.labels)
    band_of_row, found = ((start + end) / 2 * count).astype(int), []
    for inside in (band_of_row == band for band in np.unique(band_of_row)):
        band = audit.among(inside)
        rate, predicted = band.rate(), band.mean(stats.expit(audit.scores))
        at_most = band.rate(z=NormalDist().inv_cdf(1 - _CALIBRATION_LEVEL / count / 2))
        matters = _TOLERANCE * max(min(predicted, 1 - predicted), min(overall, 1 - overall))
        # Wilson's interval is too short where under one case is expected.
        matters = max(matters, 2 / band.effective_rows)
        is_off = abs(rate.value - predicted) > matters and not at_most.low <= predicted <= at_most.high
        found.append(
            {
                "name": _band_name(start[inside].min(), end[inside].max()),
                "rows": int(inside.sum()),
                "observed": rate.value,
                "interval": rate[1:],
                "predicted": predicted if are_log_odds else None,
                "is_off": are_log_odds and is_off,
            }
        )
    return found


def _band_name(start: float, end: float) -> str:
    if math.isclose(end, 1):
        return f"Bottom {percent(1 - start)}" if start else "All rows"
    return f"{100 * start:.0f}–{end:.0%}" if start else f"Top {percent(end)}"


def by_subgroup(audit: Audit, subgroups: pd.Series, are_log_odds: bool) -> Iterator[Record]:
    """Those of very few rows are left out."""
    top = audit.top(TOP_OF_THE_LIST)
    for name in subgroups.value_counts(sort=False).loc[lambda rows: rows >= FEWEST_PEOPLE].index:
        inside = (subgroups == name).to_numpy()
        part, rows, positives = audit.among(inside), int(inside.sum()), int(audit.labels[inside].sum())
        yield {
            "subgroup": str(name),
            "rows": rows,
            "rate": part.rate()._asdict(),
            "predicted": part.mean(stats.expit(audit.scores)) if are_log_odds else None,
            "auc": part.auc()._asdict() if min(positives, rows - positives) >= _FEWEST_TO_MEASURE else None,
            "reached": part.among(audit.labels).share(top)._asdict() if positives >= _FEWEST_TO_MEASURE else None,
        }


def against(audit: Audit, name: str, scores: np.ndarray) -> Record:
    """A simpler way to rank the same rows."""
    value = stats.auc(scores, audit.labels, audit.weights).value
    return {"name": name, "auc": value, "lead": audit.lead_over(scores)._asdict()}


def best_column(audit: Audit, encoder: TableEncoder, rows: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The column that ranks these encoded ``rows`` best, and its scores. A category's order is cross-validated."""
    surplus = audit.weights / audit.weights.mean() * (audit.labels - audit.mean(audit.labels))
    fold = np.empty(len(rows), int)
    fold[np.argsort(audit.labels, kind="stable")] = np.arange(len(rows)) % _FOLDS
    candidates = []
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        if feature.kind == "category":
            codes = rows[:, span.start].astype(int)
            sums, sizes = np.zeros((2, _FOLDS, codes.max() + 1))
            np.add.at(sums, (fold, codes), surplus)
            np.add.at(sizes, (fold, codes), audit.weights / audit.weights.mean())
            in_other_folds = (sums.sum(0) - sums) / (sizes.sum(0) - sizes + _PSEUDO_ROWS)
            candidates.append((feature.name, rankdata(in_other_folds, axis=1)[fold, codes]))
        elif feature.kind != "text":
            candidates += [(feature.name, sign * rows[:, span.start + 1]) for sign in (1, -1)]
    return max(candidates, key=lambda pair: stats.auc(pair[1], audit.labels, audit.weights).value, default=None)


def picked_by_score(audit: Audit, quantiles: Sequence[float]) -> float | None:
    """The rows' mean percentile among those of the fit, from 0 to 1, if they are no likely sample of such rows.

    They then leave a wide stretch of the list empty, or most of them stand far from where random ones would.
    """
    order, rows = np.argsort(audit.scores), audit.effective_rows
    low, high = (np.searchsorted(quantiles, audit.scores[order] + slack) / len(quantiles) for slack in (-1e-4, 1e-4))
    own = 1 - np.mean(audit.places(), axis=0)[order]
    gap, shift = np.max(np.r_[low, 1] - np.r_[0, high]), np.max([low - own, own - high])
    has_gap = gap > _WIDEST_GAP and (rows + 1) * (1 - gap) ** rows < _PICKING_LEVEL
    is_shifted = shift > _FURTHEST_SHIFT and 2 * math.exp(-2 * rows * shift**2) < _PICKING_LEVEL
    return float(np.average((low + high) / 2, weights=audit.weights[order])) if has_gap or is_shifted else None


def verdict(result: Record) -> str:
    """Of the contents of ``evaluation.json``. Only ``use`` and ``rank_only`` endorse the ranking."""
    (low, high), leads = result["interval"], [baseline["lead"] for baseline in result["baselines"]]
    if picked := result["picked"]:
        rate, overall = result["rate"], picked["overall_rate"]
        if (
            picked["for"] != "top"
            or overall is None
            or result["may_be_learnt"]
            or rate["low"] <= overall <= rate["high"]
        ):
            return "picked"
        return "top_is_richer" if rate["low"] > overall else "top_is_poorer"
    findings = {
        "reversed": high < 0.5,
        "chance": low <= 0.5,
        "learnt": result["may_be_learnt"],
        "beaten": any(lead["high"] < 0 for lead in leads),
        "no_better": any(lead["low"] <= 0 for lead in leads),
        "weak": low < WEAK_AUC,
        "rank_only": any(band["is_off"] for band in result["bands"]),
    }
    return next((finding for finding, holds in findings.items() if holds), "use")
