"""Warnings where the things that the analyst knows contradict one another."""

import numpy as np
from scipy.stats import rankdata

from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.wording import percent

_CLEAR = 3.0  # Standard errors.
_GAP, _RELATIVE_GAP = 0.05, 0.25  # Sources differ a little as a rule; either of these is more than that.


def disagreements(groups: Groups, knowledge: Knowledge, weights: np.ndarray | None) -> list[str]:
    weights = np.ones(len(groups.of_row)) if weights is None else weights
    sources = {} if knowledge.rates is None else {"the groups' rates": knowledge.rates[groups.of_row]}
    for breakdown in knowledge.breakdowns:
        sources[f"the rates by {breakdown.column!r}"] = np.r_[breakdown.rates, np.nan][breakdown.of_row]
    found = []
    # Part of the rows may well differ from the rest, so only sources that cover nearly all are compared.
    whole = [(name, _mean(rates, weights)) for name, rates in sources.items() if np.isnan(rates).mean() < _GAP]
    for name, rate in whole[1:]:
        if _differ(rate, whole[0][1]):
            found.append(
                f"Over all the rows, {name} come to {percent(rate)}, but {whole[0][0]} to {percent(whole[0][1])}. "
                "Are they of the same outcome and the same population?"
            )
    if knowledge.labels is not None:
        for name, rates in sources.items():
            found += _against_labels(name, rates, knowledge.labels, weights)
        found += _order_against_labels(groups, knowledge.labels)
    return found


def _against_labels(name: str, rates: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    both = ~np.isnan(rates + labels)
    if not both.any():
        return []
    rates, shares = rates[both], weights[both] / weights[both].sum()
    expected, seen = shares @ rates, shares @ labels[both]
    if abs(seen - expected) <= _CLEAR * np.sqrt(shares**2 @ (rates * (1 - rates))) or not _differ(seen, expected):
        return []
    return [
        f"The labels disagree with {name}: {percent(seen)} of the labelled rows are positive, where those give "
        f"{percent(expected)}. Are the labels a random sample, and of the same outcome? Probabilities follow the rates."
    ]


def _order_against_labels(groups: Groups, labels: np.ndarray) -> list[str]:
    known = ~np.isnan(labels)
    ranks = rankdata(-groups.bag_of_row[known])
    if not np.ptp(ranks) or np.corrcoef(ranks, labels[known])[0, 1] * np.sqrt(known.sum()) > -_CLEAR:
        return []
    return ["The labels disagree with the order: higher groups have fewer positives. Is one the wrong way round?"]


def _mean(rates: np.ndarray, weights: np.ndarray) -> float:
    known = ~np.isnan(rates)
    return float(np.average(rates[known], weights=weights[known]))


def _differ(one: float, other: float) -> bool:
    return abs(one - other) > min(_GAP, _RELATIVE_GAP * max(one, other))
