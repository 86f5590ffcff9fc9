"""A label-free measure of fit that is less noisy than bag-order AUC."""

import math

import torch
from torch import Tensor

from umauc_lightning.core.auc import midranks

_CENTRES = torch.linspace(0.05, 0.95, 19, dtype=torch.float64)
_WIDTHS = (0.02, 0.06, 0.2, 1.0)


def explained_order(scores: Tensor, bag: Tensor) -> Tensor:
    """Each row's part in the R² of its bag's rank on a calibrated score: (N,), (N,) → (N,).

    A row's expected bag rank u is affine in its probability of being positive. So regress u on
    sigmoid((rank − c)/w), for the best centre c and width w, and return u² − residual², with u
    standardised. Where the classes separate, the sigmoid flattens the order within each class,
    which is noise to AUC but most of the variance of a rank statistic.
    """
    bag_rank = _standardized(midranks(-bag.double()))
    ranks = midranks(scores)
    best_slope, prediction = 0.0, torch.zeros_like(bag_rank)
    for width in _WIDTHS:
        candidates = _standardized(torch.sigmoid((ranks - _CENTRES.unsqueeze(1)) / width))
        slope, index = (candidates @ bag_rank / len(bag_rank)).max(0)
        if slope > best_slope:
            best_slope, prediction = float(slope), slope * candidates[index]
    return bag_rank.square() - (bag_rank - prediction).square()


def standard_error(values: Tensor) -> float:
    """Of the mean of (N,) independent values."""
    return float(values.std()) / math.sqrt(len(values))


def _standardized(values: Tensor) -> Tensor:
    return (values - values.mean(-1, keepdim=True)) / values.std(-1, correction=0, keepdim=True).clamp(min=1e-9)
