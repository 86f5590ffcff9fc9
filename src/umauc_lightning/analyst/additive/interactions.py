"""A cheap screen for what an additive model misses, and a network might find."""

import numpy as np

from umauc_lightning.analyst.additive.evidence import normal_scores
from umauc_lightning.analyst.additive.fitting import Fit
from umauc_lightning.analyst.additive.verdict import FEWEST_GROUPS

_MOST_AXES, _MOST_PRODUCTS, _FEWEST_ROWS = 64, 4, 200
_CLEARLY_BETTER = 3.0  # Standard errors.
# The least gain, as a share of the additive fit. Interactions always tell natural groups apart a little better.
_IN_A_MIXTURE, _IN_NATURAL_GROUPS = 0.1, 1.0


def network_may_help(found: Fit, seed: int = 0) -> bool:
    """Whether products of columns, learnt from half of the groups, explain the order of the others much better.

    The products are squares along the principal Hessian directions (Li 1992). A few groups are each halved instead.
    """
    basis, evidence, traits = found.basis, found.evidence, found.taught.traits
    present, group = np.unique(evidence.group[basis.sampled], return_inverse=True)
    z = normal_scores(evidence.order[present])
    if len(group) < _FEWEST_ROWS or len(set(basis.column)) + len(basis.layout.vector_widths) < 2 or not np.ptp(z):
        return False
    axes = np.argsort(-basis.covariance.diagonal() * traits**2)[:_MOST_AXES]
    x, target = basis.sample[:, axes] * traits[axes], z[group] - z[group].mean()
    rank = np.argsort(np.argsort(z))
    unit = rank[group] if len(z) >= FEWEST_GROUPS else np.random.default_rng(seed).permutation(len(x))
    additive, flexible = _squared_errors(x / np.sqrt(np.mean(x**2)), target, unit % 2 == 0)
    by_row, by_unit = additive - flexible, np.bincount(unit, additive - flexible)
    accounts = np.array([found.mixture, 1 - found.mixture])
    least = accounts @ [_IN_A_MIXTURE, _IN_NATURAL_GROUPS] * max(target @ target - additive.sum(), 0)
    error = accounts @ [gains.std() * np.sqrt(len(gains)) for gains in (by_row, by_unit)]
    return bool(by_row.sum() > max(least, _CLEARLY_BETTER * error))


def _squared_errors(x: np.ndarray, y: np.ndarray, half: np.ndarray) -> np.ndarray:
    """(2, n) of each half's predictions from the other, without products and with them."""
    predicted = np.zeros((2, len(y)))
    for seen in (half, ~half):
        additive = _ridge(x, y, seen)
        curvatures, axes = np.linalg.eigh(x[seen].T * (y - additive)[seen] @ x[seen])
        squares = np.square(x @ axes[:, np.argsort(-np.abs(curvatures))[:_MOST_PRODUCTS]]).clip(max=25)
        predicted[:, ~seen] = additive[~seen], _ridge(np.column_stack([x, squares]), y, seen)[~seen]
    return np.square(y - predicted)


def _ridge(x: np.ndarray, y: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The predictions for all the rows, from those that are ``seen``."""
    x = x - x[seen].mean(0)
    known = x[seen]
    return x @ np.linalg.solve(known.T @ known + 0.1 * len(known) * np.eye(x.shape[1]), y[seen] @ known)
