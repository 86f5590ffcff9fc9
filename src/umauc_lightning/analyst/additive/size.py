"""The size of the log odds along a direction: what turns a ranking into probabilities."""

import numpy as np
from scipy.special import expit, logit

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Evidence
from umauc_lightning.analyst.additive.gaussian import centred, normalised
from umauc_lightning.analyst.additive.means import GroupMeans
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

GROUP_EFFECTS = np.geomspace(0.02, 1.2, 9)  # The grid for τ, in logits.
_SIZES = np.geomspace(0.1, 8, 20)
_GROUP_SLOPES = np.r_[-0.5, -0.2, np.arange(0, 1.6, 0.1), 1.7, 2, 2.4, 2.9, 3.5, 4.5]
_MOST_GROUPS, _MOST_ROWS = 300, 10_000
_SD, _NU, _CA, _Q = 0.3, 4, 0.1, 1.1


def size_in_natural_groups(
    groups: GroupMeans, scores: np.ndarray, weights: np.ndarray, within: float, priors: Priors
) -> float:
    """The posterior's geometric mean, from the groups' (G,) mean ``scores``, which have a size of 1 over the rows.

    The slope across groups is that of individuals plus confounding, which is in proportion to the groups' own effects
    τ. But a group's mean also varies by who happens to be in it, and that part moves its rate at the individuals'
    slope. And the better the score predicts individuals, the less chance it leaves in the rates.

    Args:
        weights: (G,) the precisions of the groups' logits.
        within: the scores' variance within groups.
    """
    x, y = centred(scores, weights), centred(groups.logits, weights)
    explained = max(x @ y, 0) ** 2 / ((x @ x) * (y @ y) + 1e-12)
    typical, cells = priors.score_size * np.exp(_Q * explained), groups.evidence.groups
    if cells.rates is None:
        return float(typical)
    some = slice(None, None, 1 + len(scores) // _MOST_GROUPS)
    rates, sizes, trials = groups.rates[some], groups.sizes[some], cells.trials[groups.used][some] + 1e-9
    shares, within = normalised(-np.log(1 / sizes + 0.01)), float(np.clip(within, 0.01, 1))
    scores, overall = scores[some] - shares @ scores[some], np.clip(shares @ rates, 1e-9, 1 - 1e-9)
    between = max(shares @ (scores**2 - within / sizes), 1e-3)
    lasting = between / (between + within / sizes)  # The share of a mean score that is not chance.
    # The axes are τ, the size, the slope across groups, and the groups.
    own_slope = (_SIZES / np.sqrt(1 + np.pi / 8 * _SIZES**2 * within))[:, None]
    chance_slope = cells.are_own * own_slope[..., None]
    logits = logit(overall) + scores * (lasting * _GROUP_SLOPES[:, None] + (1 - lasting) * chance_slope)
    for _ in range(3):
        chances = expit(logits)
        logits += ((overall - chances @ shares) / ((chances * (1 - chances)) @ shares)).clip(-2, 2)[..., None]
    chances = expit(logits)
    doubt = (chances * (1 - chances) * sizes + 3 * overall * (1 - overall)) / (sizes + 3)
    variances = doubt * (1 - chance_slope**2 * doubt * within) / trials + np.multiply.outer(GROUP_EFFECTS, doubt) ** 2
    likelihood = (_log_student((rates - chances) ** 2 / variances, 8) - 0.5 * np.log(variances)).sum(-1)
    confounding = np.hypot(_CA, priors.confounding * GROUP_EFFECTS / np.sqrt(shares @ scores**2 + 1e-6))[:, None, None]
    slopes = np.exp(-0.5 * ((_GROUP_SLOPES - own_slope) / confounding) ** 2) * np.gradient(_GROUP_SLOPES) + 1e-12
    prior = np.log(slopes / slopes.sum(-1, keepdims=True)) + _log_student((np.log(_SIZES / typical) / _SD) ** 2, _NU)[:, None]
    return float(np.exp(normalised(likelihood + prior).sum((0, 2)) @ np.log(_SIZES)))


def _log_student(squares: np.ndarray, freedom: int) -> np.ndarray:
    return -(freedom + 1) / 2 * np.log1p(squares / freedom)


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
