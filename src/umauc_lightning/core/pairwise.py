"""The pairwise square loss between bags."""

import torch
from torch import Tensor

from umauc_lightning.core.shapes import as_paired_vectors


def pairwise_loss(scores: Tensor, bag: Tensor, margin: float = 1.0) -> Tensor:
    """Eq. 10, naively: the mean of (M − s_i + s_j)² over all pairs with i in an earlier bag than j.

    Every pair counts alike, which is z_ij ∝ n_i·n_j. Time and memory are O(N²). Rows that are
    all of one bag give zero.

    Args:
        scores: (N,).
        bag: (N,), 0 for the highest prior.
    """
    scores, bag = as_paired_vectors(scores, "bag", bag)
    ordered = (bag.unsqueeze(1) < bag).to(scores.dtype)
    shortfall = margin - scores.unsqueeze(1) + scores
    return (ordered * shortfall.square()).sum() / ordered.sum().clamp(min=1)


def pairwise_risk(scores: Tensor, labels: Tensor) -> Tensor:
    """Eq. 17 in O(NK): each head's E[(1 − s⁺ + s⁻)²] = Var s⁺ + Var s⁻ + (1 − E s⁺ + E s⁻)².

    Args:
        scores: (N, K), or (N, 1) for one score under every cut.
        labels: (N, K) surrogate labels.

    Returns:
        The mean over the heads that have rows on both sides.
    """
    sides = torch.stack([labels, 1 - labels])
    weights = sides / sides.sum(1, keepdim=True)
    means = (weights * scores).sum(1)
    variances = (weights * (scores - means.unsqueeze(1)).square()).sum(1)
    return (variances.sum(0) + (1 - means[0] + means[1]).square()).nanmean()
