"""The AUC with its interval, the ROC curve, and tests against chance."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_Z = NormalDist().inv_cdf(0.975)


class AUC(NamedTuple):
    """``low`` and ``high`` end its 95% interval.

    Attributes:
        influence: (N,) each row's first-order share of the error. The standard error of the difference of two scores'
            AUCs on the same rows is the norm of the difference of their influences.
    """

    value: float
    low: float
    high: float
    influence: np.ndarray

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.influence))


def auc(scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> AUC:
    """P(a positive outscores a negative), with half credit for ties, and the error of DeLong et al. (1988).

    >>> auc([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1]).value
    0.75
    """
    level, positive, negative = _levels_and_shares(scores, labels, weights)
    negatives_below, positives_above = _below(level, negative), 1 - _below(level, positive)
    value = float(np.round(positive @ negatives_below, 12))
    influence = _unbiased(positive) * (negatives_below - value) + _unbiased(negative) * (positives_above - value)
    pairs = 1 / max(positive @ positive, negative @ negative)
    return AUC(value, *auc_interval(value, float(np.linalg.norm(influence)), float(pairs)), influence)


def order_auc(scores: ArrayLike, rank: ArrayLike) -> AUC:
    """P(of two rows whose groups differ in rank, the earlier one's scores higher), in O(N log N log m).

    Args:
        rank: (N,) whole numbers, with 0 for the highest rate.

    >>> order_auc([3, 2, 2, 1], [0, 0, 1, 1]).value
    0.875
    """
    level, rank = _levels(scores), np.asarray(rank, np.int64)
    count, wins = len(level), np.zeros(len(level))
    # Each pair of ranks is counted at the highest bit in which they differ.
    for bit in range(int(rank.max()).bit_length()):
        half = rank >> bit
        order = np.argsort(half * count + level)  # Sorted queries are many times faster.
        half, own = half[order], level[order]
        keys, other = half * count + own, (half ^ 1) * count
        start, end = np.searchsorted(keys, other), np.searchsorted(keys, other + count)
        middle = (np.searchsorted(keys, other + own) + np.searchsorted(keys, other + own, "right")) / 2
        wins[order] += np.where(half % 2 == 0, middle - start, end - middle)
    sizes = np.bincount(rank)
    pairs = count - sizes[rank]
    if not pairs.any():
        raise ValueError("The order's AUC needs rows of two ranks.")
    value = float(wins.sum() / pairs.sum())
    influence = 2 * (wins - value * pairs) / pairs.sum()
    disjoint_pairs = min(count // 2, count - int(sizes.max()))
    return AUC(value, *auc_interval(value, float(np.linalg.norm(influence)), disjoint_pairs), influence)


def auc_interval(value: float, error: float, pairs: float) -> tuple[float, float]:
    """The 95% interval, formed on the logit scale so that it stays within [0, 1].

    An AUC of 0 or 1 shows no error, so it is bounded by the number of independent ``pairs``.
    """
    if value in (0.0, 1.0):
        bound = 0.025 ** (1 / pairs)
        return (bound, 1.0) if value else (0.0, 1 - bound)
    centre, reach = math.log(value / (1 - value)), _Z * error / (value * (1 - value))
    return float(expit(centre - reach)), float(expit(centre + reach))


def roc_points(
    scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None, most: int = 101
) -> dict[str, list[float]]:
    """``fpr`` and ``tpr`` at up to ``most`` points of the ROC curve, evenly spread along it."""
    level, positive, negative = _levels_and_shares(scores, labels, weights)
    fpr, tpr = (np.r_[0, np.bincount(level, shares)[::-1].cumsum()] for shares in (negative, positive))
    travelled = fpr + tpr
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], most)))
    return {"fpr": fpr[kept].round(5).tolist(), "tpr": tpr[kept].round(5).tolist()}


def expit(log_odds: ArrayLike) -> np.ndarray:
    """SciPy's takes longer to import than a small file takes to score."""
    return np.exp(-np.logaddexp(0, -np.asarray(log_odds, float)))


def is_beyond_chance(count: int, rows: int, rate: float, level: float = 1e-5) -> bool:
    """Whether so many of ``rows`` is too many, for something that each has with probability ``rate``."""
    if count <= rows * rate:
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(count - 1, rows, rate) < level)


def with_leeway(rate: float) -> float:
    """Twice the odds, since new rows are never quite like those in which the rate was measured."""
    return 2 * rate / (1 + rate)


def _levels(scores: ArrayLike) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise ValueError("Scores must be finite.")
    return np.unique(np.asarray(scores), return_inverse=True)[1]


def _levels_and_shares(
    scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's place among the distinct scores, and its share of the positives and of the negatives."""
    is_positive, weights = np.asarray(labels, bool), np.asarray(1 if weights is None else weights, float)
    positive, negative = weights * is_positive, weights * ~is_positive
    if not (positive.any() and negative.any()):
        raise ValueError("AUC needs both positives and negatives.")
    return _levels(scores), positive / positive.sum(), negative / negative.sum()


def _below(level: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each row, the ``shares`` of those that it outscores, with half of its ties."""
    at_level = np.bincount(level, shares)
    return (at_level.cumsum() - at_level / 2)[level]


def _unbiased(shares: np.ndarray) -> np.ndarray:
    """Bessel's correction, by the effective number of rows."""
    return shares / math.sqrt(max(1 - shares @ shares, 0.5))
