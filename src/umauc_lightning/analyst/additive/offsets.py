"""The offsets that make a group's probabilities sum to its count (Rosenman, McCartan and Olivella 2023)."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from umauc_lightning.analyst.additive.evidence import Cells
from umauc_lightning.analyst.additive.gaussian import normalised

_MOST_STEPS, _TOLERANCE = 60, 1e-4
_FLAT, _WIDE = 100.0, 1.5  # Deviations of a prior, in logits.
_SPREADS = np.geomspace(0.1, 3, 20)
_TAILS = 4  # Degrees of freedom.


class Offsets(NamedTuple):
    """(G,) ``values`` and their ``errors``, and the ``spread`` of the groups that they were drawn from."""

    values: np.ndarray
    errors: np.ndarray
    spread: float


def logit_shift(
    logits: np.ndarray, group: np.ndarray, weights: np.ndarray, rates: np.ndarray, spread: float | np.ndarray = _FLAT
) -> np.ndarray:
    """The (G,) offsets u that best explain the ``rates``, under a binomial likelihood and u ~ N(0, spread²).

    Args:
        logits, group, weights: (N,). A group's weights sum to the number of rows that it counts as.
    """
    offsets, counts = np.zeros(len(rates)), rates * np.bincount(group, weights, len(rates))
    reach, last = np.ones(len(rates)), np.zeros(len(rates))
    for _ in range(_MOST_STEPS):
        chances = expit(logits + offsets[group])
        slope = counts - np.bincount(group, weights * chances, len(rates)) - offsets / spread**2
        step = slope / (np.bincount(group, weights * chances * (1 - chances), len(rates)) + spread**-2)
        reach[step * last < 0] /= 2  # Newton's steps overshoot where the probabilities are near 0 or 1.
        offsets += (last := step.clip(-reach, reach))
        if np.abs(step).max() < _TOLERANCE:
            break
    return offsets


def intercept(logits: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The one offset that makes the weighted mean of the probabilities ``rate``."""
    centre, scaled = float(np.average(logits, weights=weights)), weights * 1e6 / weights.sum()
    return float(logit_shift(logits - centre, np.zeros(len(logits), int), scaled, np.array([rate]))[0]) - centre


def group_offsets(logits: np.ndarray, groups: Cells) -> Offsets:
    """A small group's rate is partly chance, so its offset is shrunk by how much the groups really differ.

    Their distribution is Student's, so one that clearly stands out is shrunk less.
    """
    assert groups.rates is not None
    weights = groups.shares * groups.trials[groups.of_row]
    wide = logit_shift(logits, groups.of_row, weights, groups.rates, _WIDE)
    chances = expit(logits + wide[groups.of_row])
    precision = groups.trials * groups.mean(chances * (1 - chances))
    moment, ratios = wide * (precision + _WIDE**-2), np.outer(_SPREADS**2, precision)
    evidence = 0.5 * (np.outer(_SPREADS, moment) ** 2 / (1 + ratios) - np.log1p(ratios)).sum(1)
    spread = float(normalised(evidence) @ _SPREADS)
    squares = (moment / (precision + spread**-2)) ** 2 + 1 / (precision + spread**-2)
    own = np.sqrt((_TAILS * spread**2 + squares) / (_TAILS + 1))
    offsets = logit_shift(logits, groups.of_row, weights, groups.rates, own)
    return Offsets(offsets, (precision + own**-2) ** -0.5, spread)
