"""The offsets that make a group's probabilities sum to its count (Rosenman, McCartan and Olivella 2023)."""

import numpy as np
from scipy.special import expit

_MOST_STEPS, _TOLERANCE = 60, 1e-4
_FLAT = 100.0  # A prior's deviation, in logits, that holds nothing back.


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
    centre = float(np.average(logits, weights=weights))
    return float(logit_shift(logits - centre, np.zeros(len(logits), int), weights, np.array([rate]))[0]) - centre
