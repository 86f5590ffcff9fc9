"""Choosing the rows whose outcomes would teach the most."""

import numpy as np
import pandas as pd
from scipy.special import expit

from umauc_lightning.errors import InputError, require_integer
from umauc_lightning.model.trained import Model

_MOST_CANDIDATES = 5_000
_VAGUE = 3.0  # A deviation in log odds.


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
    index = None if groups is None or model.groups is None else model.groups.find(groups)
    if index is not None and index.max() >= 0:  # A fit drops the rows of groups that it cannot place.
        is_free = is_free & (index >= 0)
    require_size(size, is_free.sum())
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(is_free))[: max(_MOST_CANDIDATES, 2 * size)]
    scores, effects = model.additive.score(inputs[pool]), model.posterior.effects(inputs[pool], model.posterior.factor)
    chances = expit(scores / 2)  # Taken at their word, scores that no label has tested draw all rows to one band.
    information = np.maximum(chances * (1 - chances), 1e-9)
    # Errors in the scores' level and scale reorder no rows, so they count half.
    trivial, weighted = (np.sqrt(information)[:, None] * one for one in (np.vander(scores, 2), effects))
    errors = weighted - trivial @ np.linalg.lstsq(trivial, weighted)[0] / 2
    noise = 1 / information
    if index is not None and model.groups is not None and model.knows_rates:
        # Labels are learnt without their groups' offsets, so those are noise, and must not steer towards even odds.
        noise += model.groups.offsets_of(index[pool]) ** 2
    # The oddest rows would teach the most if the model's form were exact, but it fits them worst.
    doubt = np.einsum("nr,nr->n", effects, effects)
    noise *= 1 + (doubt / (doubt.mean() + 1e-12)) ** 2
    # They have an intercept of their own too, which must be learnt but is of no interest.
    loadings, interest = np.c_[effects, np.full(len(pool), _VAGUE)], np.pad(errors.T @ errors, (0, 1))
    return pool[_most_instructive(loadings, noise, interest, size)]


def _most_instructive(loadings: np.ndarray, noise: np.ndarray, interest: np.ndarray, size: int) -> list[int]:
    """A row shows ``loadings``·z, for standard normals z, with the variance ``noise``.

    Each in turn is the one that most lowers the posterior mean of zᵀ·``interest``·z.
    """
    covariance = np.eye(loadings.shape[1])
    variance = np.einsum("nr,nr->n", loadings, loadings)
    influence = np.einsum("nr,nr->n", loadings @ interest, loadings)
    chosen: list[int] = []
    for _ in range(size):
        gain = influence / (noise + variance)
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        step = covariance @ loadings[best] / np.sqrt(noise[best] + variance[best])
        along, across = (loadings @ np.c_[step, covariance @ (interest @ step)]).T
        influence += along**2 * (step @ interest @ step) - 2 * along * across
        variance -= along**2
        covariance -= np.outer(step, step)
    return chosen
