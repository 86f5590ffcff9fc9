"""Choosing the rows whose outcomes would teach the most."""

import numpy as np
import pandas as pd
from scipy.special import expit

from umauc_lightning.errors import InputError, require_integer
from umauc_lightning.model.additive import Posterior
from umauc_lightning.model.trained import Model

_MOST_CANDIDATES = 20_000


def require_size(size: int, rows: int) -> None:
    require_integer("The sample's size", size, 1)
    if size > rows:
        raise InputError(f"A sample of {size:,} is larger than the data: there are {rows:,} rows to choose from.")


def choose_rows(
    model: Model, inputs: np.ndarray, groups: pd.Series | None, is_free: np.ndarray, size: int, seed: int
) -> np.ndarray:
    """Positions among the `Model.inputs` that are free to choose, best first."""
    if model.posterior is None or model.additive is None:
        raise InputError(
            "This model holds no posterior, so it cannot say what it doubts. An earlier release or a research run "
            "made it. Fit it again, or learn from a sample that is drawn for an audit."
        )
    require_size(size, is_free.sum())
    log_odds = model.additive.score(inputs)
    if groups is not None and model.groups is not None and model.knows_rates:
        log_odds = log_odds + model.groups.offsets_of(model.groups.find(groups))
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(is_free))[: max(_MOST_CANDIDATES, 2 * size)]
    return pool[most_instructive(model.posterior, inputs[pool], log_odds[pool], size)]


def most_instructive(posterior: Posterior, inputs: np.ndarray, log_odds: np.ndarray, size: int) -> list[int]:
    """One by one, the row whose outcome would most shrink the doubt about everyone's score."""
    loadings = posterior.effects(inputs, posterior.factor)  # Of independent standard normals.
    chances = expit(log_odds)
    information = chances * (1 - chances)
    interest = (loadings.T * information) @ loadings / len(inputs)
    covariance = np.eye(loadings.shape[1])
    variance = np.einsum("nr,nr->n", loadings, loadings)
    influence = np.einsum("nr,nr->n", loadings @ interest, loadings)
    chosen: list[int] = []
    for _ in range(size):
        gain = influence / (1 / information + variance)
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        step = covariance @ loadings[best] / np.sqrt(1 / information[best] + variance[best])
        along, across = (loadings @ np.c_[step, covariance @ interest @ step]).T
        influence += along**2 * (step @ interest @ step) - 2 * along * across
        variance -= along**2
        covariance -= np.outer(step, step)
    return chosen
