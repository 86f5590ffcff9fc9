"""The size of the log odds along a direction: what turns a ranking into probabilities."""

import numpy as np
from scipy.special import expit, logit

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Evidence
from umauc_lightning.analyst.additive.gaussian import centred, normalised
from umauc_lightning.analyst.additive.means import GROUP_EFFECTS, GroupMeans
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

_SIZES = np.geomspace(0.1, 8, 20)
_GROUP_SLOPES = np.r_[-0.5, -0.2, np.arange(0, 1.6, 0.1), 1.7, 2, 2.4, 2.9, 3.5, 4.5]
_MOST_GROUPS, _MOST_ROWS = 300, 10_000
_SIZE_SPREAD = 0.35  # Of its logarithm, between tables.
_LEAST_CONFOUNDING, _MANY_COLUMNS = 0.15, 8


def size_in_natural_groups(
    groups: GroupMeans, scores: np.ndarray, weights: np.ndarray, within: float, priors: Priors
) -> float:
    """The posterior's geometric mean, from the groups' (G,) mean ``scores``, which have a size of 1 over the rows.

    The slope across groups is that of individuals plus confounding, which is in proportion to the groups' own effects.

    Args:
        weights: (G,) the precisions of the groups' logits.
        within: the scores' variance within groups.
    """
    x, y = centred(scores, weights), centred(groups.logits, weights)
    explained = max(x @ y, 0) ** 2 / ((x @ x) * (y @ y) + 1e-12)
    breadth = min(len(groups.basis.blocks) / _MANY_COLUMNS, 1) ** 0.125
    typical, within = priors.score_size * breadth * 3**explained, float(np.clip(within, 0.01, 1))
    if groups.evidence.rates is None:
        return float(typical)
    # The axes are τ, the size, and the slope across groups. Averaging over a group's rows flattens their slope.
    own_slopes = (_SIZES / np.sqrt(1 + np.pi / 8 * _SIZES**2 * within))[:, None]
    confounding = np.hypot(
        _LEAST_CONFOUNDING, priors.confounding * GROUP_EFFECTS * np.sqrt(weights.sum() / (x @ x + 1e-9))
    )
    slopes = np.exp(_log_student((_GROUP_SLOPES - own_slopes) / confounding[:, None, None])) * np.gradient(
        _GROUP_SLOPES
    )
    prior = (
        np.log(slopes / slopes.sum(-1, keepdims=True)) + _log_student(np.log(_SIZES / typical) / _SIZE_SPREAD)[:, None]
    )
    posterior = normalised(prior + _log_likelihood(groups, scores, within, own_slopes))
    return float(np.exp(posterior.sum((0, 2)) @ np.log(_SIZES)))


def _log_likelihood(groups: GroupMeans, scores: np.ndarray, within: float, own_slopes: np.ndarray) -> np.ndarray:
    """Of the rates, which show the individuals' own slope in two ways that no confounding touches.

    A group's mean varies by who happens to be in it, and that part moves its rate at their slope. And the better the
    score predicts them, the less chance it leaves in the rate.
    """
    cells, some = groups.evidence.groups, slice(None, None, 1 + len(scores) // _MOST_GROUPS)
    rates, sizes, trials = groups.rates[some], groups.sizes[some], cells.trials[groups.used][some] + 1e-9
    shares = normalised(-np.log(1 / sizes + 0.01))
    scores, overall = scores[some] - shares @ scores[some], np.clip(shares @ rates, 1e-9, 1 - 1e-9)
    between = max(shares @ (scores**2 - within / sizes), 1e-3)
    by_chance, own_slopes = within / (sizes * between + within), cells.are_own * own_slopes[..., None]
    logits = logit(overall) + scores * (by_chance * own_slopes + (1 - by_chance) * _GROUP_SLOPES[:, None])
    for _ in range(3):  # Newton's steps for the intercept.
        chances = expit(logits)
        logits += ((overall - chances @ shares) / ((chances * (1 - chances)) @ shares + 1e-12)).clip(-2, 2)[..., None]
    chances = expit(logits)
    doubt = (chances * (1 - chances) * sizes + 3 * overall * (1 - overall)) / (sizes + 3)
    variances = doubt * (1 - own_slopes**2 * doubt * within) / trials + np.multiply.outer(GROUP_EFFECTS, doubt) ** 2
    scales = np.sqrt(0.75 * variances)  # Of Student's distribution with 8 degrees of freedom.
    return (_log_student((rates - chances) / scales, 8) - np.log(scales)).sum(-1)


def _log_student(z: np.ndarray, freedom: int = 4) -> np.ndarray:
    return -(freedom + 1) / 2 * np.log1p(z**2 / freedom)


def size_in_mixture(scores: np.ndarray, linear: float, basis: Basis, evidence: Evidence) -> float:
    """From the sampled rows' ``scores``, which have a size of 1. The ``linear`` fit's size is a little too small.

    A row with probability p is in group g with a chance proportional to p·r_g/r̄ + (1 − p)(1 − r_g)/(1 − r̄).
    """
    assert evidence.rates is not None
    some, overall = slice(None, None, 1 + len(scores) // _MOST_ROWS), evidence.groups.overall
    scores, shares, rate = scores[some], basis.shares[some], evidence.rates[evidence.group[basis.sampled[some]]]
    people = min(evidence.groups.sizes.sum(), _MOST_ROWS) * shares / shares.sum()
    ratios = np.exp(np.linspace(-0.25, 1.25, 7))
    sizes, logs = (linear * ratios).clip(max=_SIZES[-1]), -0.5 * (np.log(ratios) / 0.3) ** 2
    for index, size in enumerate(sizes):
        chances = expit(size * scores + intercept(size * scores, shares, overall))
        logs[index] += people @ np.log(chances * rate / overall + (1 - chances) * (1 - rate) / (1 - overall) + 1e-3)
    return float(normalised(logs) @ sizes)
