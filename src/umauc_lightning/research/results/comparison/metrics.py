"""What a comparison can show of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Metric:
    title: str
    higher_is_better: bool
    format: str


METRICS = {
    "test_auc": Metric("Test AUC", True, ".3f"),
    "validation_auc": Metric("Validation AUC", True, ".3f"),
    "excess_risk": Metric("Excess risk", False, ".1e"),
}


def rate_of_the_bound(sizes: Sequence[int], priors: Sequence[float]) -> float:
    """Σ z_ij·√(1/n_i + 1/n_j) ÷ Σ z_ij·(π_i − π_j) over i < j, with z_ij = n_i·n_j, and the priors falling.

    The excess risk is at most a constant times this, by Theorem 4 of Xie, Liu and Li. Two bags give their Theorem 3.
    """
    n, (kinds, counts) = np.asarray(sizes, float), np.unique(sizes, return_counts=True)
    rows = kinds * counts.astype(float)  # Thousands of bags have few distinct sizes.
    noise = (rows @ np.sqrt(1 / kinds[:, None] + 1 / kinds) @ rows - (n**2 * np.sqrt(2 / n)).sum()) / 2
    below, above = n.sum() - n.cumsum(), n.cumsum() - n
    return float(noise / (n * np.asarray(priors) * (below - above)).sum())
