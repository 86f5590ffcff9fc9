"""Whether estimated priors deserve belief."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc
from torch import Tensor

_SURE = 3.0  # The logit of 0.95.
_FEWEST_SURE = 0.02
_NARROWEST_RANGE = 0.05
_CHANCE, _LEAST_REVERSAL = 0.001, 0.05  # A reversal must be beyond chance, and large enough to matter.


def doubt_about_priors(logits: Tensor, priors: Sequence[float], called: str = "priors") -> str | None:
    """A warning, if the (N,) logits of the training rows leave the priors unidentified.

    Priors are identifiable only where each class has a region of its own. Without one, purer
    classes and closer priors explain the bags as well as the reverse. ``called`` is the reader's word for them.
    """
    if max(priors) - min(priors) < _NARROWEST_RANGE:
        return f"The estimated {called} hardly differ, so they and the probabilities say little."
    if min((logits > _SURE).float().mean(), (logits < -_SURE).float().mean()) < _FEWEST_SURE:
        return (
            f"The estimated {called} look unidentifiable: almost no rows are clearly positive, or almost none clearly "
            f"negative. Do not rely on the {called} or the probabilities."
        )
    return None


def doubt_about_order(logits: Tensor, bag: Tensor, names: Sequence[str] = (), called: str = "priors") -> str | None:
    """A warning, if the bags' mean probabilities are clearly out of the order that the priors were forced into.

    The means are tested against the falling sequence that fits them best, by χ² with m − 1 degrees of freedom, which
    errs on the side of silence. ``names`` are the bags', and by default their places from 1.
    """
    from sklearn.isotonic import isotonic_regression  # Slow to import.

    probabilities = logits.sigmoid().double().numpy()
    present, place, sizes = np.unique(bag.numpy(), return_inverse=True, return_counts=True)
    means = np.bincount(place, probabilities) / sizes
    misfit = means - isotonic_regression(means, sample_weight=sizes, increasing=False)
    # The variance of all the rows is at least that within bags, and needs no large bag to be known.
    if chdtrc(len(sizes) - 1, sizes @ misfit**2 / (probabilities.var() + 1e-12)) > _CHANCE:
        return None
    surprise = misfit * np.sqrt(sizes)
    lower = int(surprise.argmax())
    higher = int(surprise[:lower].argmin())
    if means[lower] - means[higher] < _LEAST_REVERSAL:
        return None
    first, second = (names[present[at]] if names else f"bag {present[at] + 1}" for at in (higher, lower))
    return (
        f"The order and the estimated {called} disagree: {first} stands above {second}, but its rows look less often "
        f"positive, {means[higher]:.0%} against {means[lower]:.0%}. Check the order: the {called} must follow it."
    )
