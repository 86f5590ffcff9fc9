"""The ordered surrogate labels (eq. 11) that turn m bags into m − 1 binary problems."""

import torch
from torch import Tensor

from umauc_lightning.core.shapes import as_vector


def head_cuts(sizes: Tensor, max_heads: int | None = None) -> Tensor:
    """Where each head splits the bags: head k calls the first ``cuts[k]`` bags positive.

    Up to ``max_heads`` these are the paper's m − 1 cuts. Above it they are the bag boundaries
    nearest to even shares of the rows, which stays consistent by the paper's Theorem 2.

    Args:
        sizes: (m,) rows in each bag, highest prior first.

    Returns:
        (K,) increasing integers in [1, m − 1].
    """
    sizes = as_vector("sizes", sizes)
    bag_count = len(sizes)
    if bag_count < 2:
        raise ValueError(f"Ranking needs at least 2 bags, got {bag_count}.")
    if max_heads is None or bag_count - 1 <= max_heads:
        return torch.arange(1, bag_count)
    boundaries = sizes.cumsum(0)[:-1].double() / sizes.sum()
    wanted = torch.arange(1, max_heads + 1, dtype=torch.float64) / (max_heads + 1)
    midpoints = (boundaries[1:] + boundaries[:-1]) / 2
    return torch.searchsorted(midpoints, wanted).unique() + 1


def positive_shares(sizes: Tensor, cuts: Tensor) -> Tensor:
    """p_k, the share of all rows that head k calls positive: (m,), (K,) → (K,)."""
    sizes, cuts = as_vector("sizes", sizes), as_vector("cuts", cuts)
    return (sizes.cumsum(0)[cuts - 1].double() / sizes.sum()).float()


def surrogate_labels(bag: Tensor, cuts: Tensor) -> Tensor:
    """y_ik = 1 where row i's bag is before cut k, else 0: (N,), (K,) → (N, K) float32."""
    return (as_vector("bag", bag).unsqueeze(1) < as_vector("cuts", cuts)).float()
