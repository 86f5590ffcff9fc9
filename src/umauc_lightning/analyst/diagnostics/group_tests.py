"""Tests that shuffle whole groups. Shuffling rows shows only that groups differ, which real groups always do."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln
from scipy.stats import rankdata

from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.core.ridge import Axes, centred

# With fewer groups, or with so many ties that they have few orders, a shuffle too often comes close to the given one.
FEWEST_GROUPS, _FEWEST_ORDERS = 8, 200
FEWEST_UNSEEN_GROUPS = 6
_SHUFFLES, _SHUFFLES_AT_ONCE = 2000, 100
_SPREADS = np.array([0.03, 0.1, 0.3, 1.0])
_NOISE_PER_ROW, _GROUP_NOISE = 5.0, 0.3**2


def can_shuffle(z: np.ndarray, fewest: int = FEWEST_GROUPS) -> bool:
    """Whether groups with the (G,) rank scores ``z`` have enough orders for a test."""
    ties = np.unique(z, return_counts=True)[1]
    return len(z) >= fewest and gammaln(len(z) + 1) - gammaln(ties + 1).sum() >= math.log(_FEWEST_ORDERS)


def additive_p_value(basis: Basis, members: Membership, z: np.ndarray, seed: int) -> float:
    """How often the groups' mean rows explain a shuffled order as well as the given one.

    The statistic is a ridge regression's fit, standardised over the shuffles, at the best of four ridges.
    Every shuffle gets the same choice, so the test is exact.
    """
    used = members.largest(basis.most_rows)
    precision = _precision(members)[used]
    rows = centred(basis.means(members.averaging()[used]), precision)
    axes = Axes.of(rows)
    along, gains = rows @ axes.vectors, 1 / np.add.outer(axes.energies, _SPREADS**-2)
    fits = np.vstack([np.square(orders @ along) @ gains for orders in _orders(z[used], precision, seed)])
    return _share_as_good(((fits - fits.mean(0)) / (fits.std(0) + 1e-12)).max(1))


def unseen_groups_p_value(scores: np.ndarray, members: Membership, z: np.ndarray, seed: int) -> float:
    """The same for any model, from its (N,) scores of groups that it was not trained on."""
    precision = _precision(members)
    means = centred(members.mean(rankdata(scores)), precision)
    return _share_as_good(np.concatenate([orders @ means for orders in _orders(z, precision, seed)]))


def _precision(members: Membership) -> np.ndarray:
    return 1 / (_NOISE_PER_ROW / members.sizes + _GROUP_NOISE)


def _orders(z: np.ndarray, precision: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Batches of rank scores, weighted and of length 1. The very first is the given order."""
    generator = np.random.default_rng(seed)
    for start in range(0, _SHUFFLES, _SHUFFLES_AT_ONCE):
        orders = generator.permuted(np.tile(z, (_SHUFFLES_AT_ONCE, 1)), axis=1)
        if not start:
            orders[0] = z
        orders = centred(orders.T, precision).T
        yield orders / (np.linalg.norm(orders, axis=1, keepdims=True) + 1e-12)


def _share_as_good(statistics: np.ndarray) -> float:
    return float(np.mean(statistics >= statistics[0] - 1e-9))
