"""AUC against true labels, and against the order of the bags."""

import math

import torch
from torch import Tensor

from umauc_lightning.core.shapes import as_paired_vectors


def midranks(scores: Tensor) -> Tensor:
    """(N,) → (N,) float64 ranks scaled into (0, 1), tied scores sharing their mean rank."""
    if not bool(scores.isfinite().all()):
        raise ValueError("Scores must be finite.")
    _, position, counts = scores.unique(return_inverse=True, return_counts=True)
    return ((counts.cumsum(0) - counts.double() / 2) / len(scores))[position]


def auc(scores: Tensor, labels: Tensor) -> float:
    """P(a positive outscores a negative), with half credit for ties: (N,), (N,) in {0, 1}.

    The Mann-Whitney statistic on ranks, so the scores may have any scale.

    Example:
        >>> auc(torch.tensor([9.0, 2.0, 3.0, 1.0]), torch.tensor([1, 1, 0, 0]))
        0.75
    """
    scores, labels = as_paired_vectors(scores, "labels", labels)
    positive = labels.bool()
    if positive.all() or not positive.any():
        raise ValueError("AUC needs both positives and negatives.")
    ranks = midranks(scores)
    return float(ranks[positive].mean() - ranks[~positive].mean() + 0.5)


def bag_order_auc(scores: Tensor, bag: Tensor) -> tuple[float, float]:
    """P(of two rows from different bags, the earlier bag's scores higher), and its standard error.

    It is affine in the true AUC, with a slope set by how much the bags' priors differ. The error
    is the U-statistic's (DeLong's, for two bags). Time is O(N log N log m).

    Args:
        scores: (N,).
        bag: (N,), 0 for the highest prior.

    Example:
        >>> value, error = bag_order_auc(torch.tensor([9.0, 2.0, 3.0, 1.0]), torch.tensor([0, 1, 2, 2]))
        >>> value
        0.8
    """
    scores, bag = as_paired_vectors(scores, "bag", bag)
    rank = midranks(scores).unique(return_inverse=True)[1]
    row_count = len(rank)
    wins = torch.zeros(row_count, dtype=torch.float64)
    # Each pair of bags is counted at the highest bit in which their numbers differ.
    for bit in range(int(bag.max()).bit_length()):
        half = bag >> bit
        keys = (half * row_count + rank).sort().values
        other = (half ^ 1) * row_count
        start, end = torch.searchsorted(keys, other), torch.searchsorted(keys, other + row_count)
        middle = (
            torch.searchsorted(keys, other + rank) + torch.searchsorted(keys, other + rank, right=True)
        ).double() / 2
        wins += torch.where(half % 2 == 0, middle - start, end - middle)
    pairs = (row_count - torch.bincount(bag)[bag]).double()
    if pairs.sum() == 0:
        raise ValueError("Bag-order AUC needs rows from two bags.")
    value = float(wins.sum() / pairs.sum())
    return value, 2 * math.sqrt((wins - value * pairs).square().sum()) / float(pairs.sum())
