"""A cheap screen for what an additive model misses, and a network might find."""

from typing import TYPE_CHECKING

import numpy as np

from umauc_lightning.analyst.additive.evidence import normal_scores
from umauc_lightning.analyst.additive.verdict import FEWEST_GROUPS

if TYPE_CHECKING:
    from umauc_lightning.analyst.additive.fitting import Fit

_MOST_AXES, _MOST_PRODUCTS, _FEWEST_ROWS = 64, 4, 200
_CLEARLY_BETTER = 3.0  # Standard errors.
# The least gain, as a share of the additive fit. Interactions always tell natural groups apart a little better.
_IN_A_MIXTURE, _IN_NATURAL_GROUPS = 0.1, 1.0


def network_may_help(found: "Fit", seed: int = 0) -> bool:
    """Whether products of columns, learnt from half of the groups, explain the order of the others much better.

    The products are squares along the principal Hessian directions (Li 1992). A few groups are each halved instead.
    """
    basis, evidence = found.basis, found.evidence
    group = np.unique(evidence.group[basis.sampled], return_inverse=True)
    z, group = normal_scores(evidence.order[group[0]]), group[1]
    if len(group) < _FEWEST_ROWS or len(set(basis.column)) + len(basis.layout.vector_widths) < 2 or not np.ptp(z):
        return False
    axes = np.argsort(-basis.covariance.diagonal() * found.taught.traits**2)[:_MOST_AXES]
    x = basis.sample[:, axes] * found.taught.traits[axes]
    x, target = x / np.sqrt(np.mean(x**2)), z[group] - z[group].mean()
    unit = (
        np.argsort(np.argsort(z))[group] if len(z) >= FEWEST_GROUPS else np.random.default_rng(seed).permutation(len(x))
    )
    additive, flexible = np.zeros(len(x)), np.zeros(len(x))
    for seen in (unit % 2 == 0, unit % 2 == 1):
        additive[~seen] = (fitted := _ridge(x, target, seen))[~seen]
        left = target - fitted
        curvatures, axes = np.linalg.eigh(x[seen].T * left[seen] @ x[seen])
        squares = np.square(x @ axes[:, np.argsort(-np.abs(curvatures))[:_MOST_PRODUCTS]]).clip(max=25)
        flexible[~seen] = _ridge(np.column_stack([x, squares]), target, seen)[~seen]
    gains = np.bincount(unit, np.square(target - additive) - np.square(target - flexible))
    explained = max(target @ target - np.square(target - additive).sum(), 0)
    least = found.mixture * _IN_A_MIXTURE + (1 - found.mixture) * _IN_NATURAL_GROUPS
    by_row = np.square(target - additive) - np.square(target - flexible)
    error = found.mixture * by_row.std() * np.sqrt(len(by_row)) + (1 - found.mixture) * gains.std() * np.sqrt(
        len(gains)
    )
    return bool(gains.sum() > max(least * explained, _CLEARLY_BETTER * error))


def _ridge(x: np.ndarray, y: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The predictions for all the rows, from those that are ``seen``."""
    x = x - x[seen].mean(0)
    return x @ np.linalg.solve(x[seen].T @ x[seen] + 0.1 * seen.sum() * np.eye(x.shape[1]), y[seen] @ x[seen])
