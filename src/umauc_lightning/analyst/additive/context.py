"""Columns that describe groups, wholly or in part. They inform the score, but take no credit from people's traits."""

import numpy as np
from scipy.special import expit, logit, ndtri

from umauc_lightning.analyst.additive.gaussian import centred
from umauc_lightning.analyst.additive.means import GroupMeans
from umauc_lightning.analyst.additive.priors import Priors

_CONSTANT, _HALF_A_TRAIT = 0.02, 0.1  # Shares of a column's variance that lie within groups.
_UNRELATED = 0.02  # A sum of squared correlations.
_SUPPORT, _SUPPORT_PER_GROUP = 1.0, 0.015  # More log evidence than columns of noise reach.
_FAINT, _RIDGE = 0.01, 0.03


def trait_shares(groups: GroupMeans, priors: Priors) -> np.ndarray:
    """(R,) how far each axis is a trait of individuals, from 0 to 1.

    It is none if it is constant within groups. Nor is an echo of the rate. But a sole cause looks like an echo, so a
    column that could be one counts as an echo only as far as the others explain the rates without it.
    """
    basis, inside, echoes, could_cause = groups.basis, *np.zeros((3, len(groups.basis.column)))
    for block in filter(len, basis.blocks):
        inside[block] = np.clip(groups.within[block, block].sum() / basis.covariance[block, block].sum(), 0, 1)
        shape = centred(groups.logits, groups.weights) @ centred(groups.means[:, block], groups.weights)
        echoes[block] = echo = _echo(groups, block, shape, priors)
        could_cause[block] = _could_cause(groups, block, shape) if echo > _FAINT else 1
    traits = inside / (inside + _HALF_A_TRAIT) * (inside > _CONSTANT)
    if echoes.max() > _FAINT:
        support = groups.own_effects(traits * (1 - echoes) ** 4, priors.column_size).support
        is_needed = expit(3 * (_SUPPORT + _SUPPORT_PER_GROUP * len(groups.sizes) - support))
        # Cubed, since a column that fits so well needs little room to win.
        traits *= (1 - echoes * (1 - inside * could_cause * is_needed)) ** 3
    return traits / traits.max() if traits.any() else np.ones(len(traits))


def _echo(groups: GroupMeans, block: np.ndarray, shape: np.ndarray, priors: Priors) -> float:
    """Near 1 for a column that follows the rates closely, and within groups is unrelated to the other columns."""
    basis, within, count = groups.basis, groups.within, len(groups.sizes)
    means, logits = centred(groups.means[:, block], groups.weights), centred(groups.logits, groups.weights)
    values = means @ shape
    explained = (values @ logits) ** 2 / (logits @ logits + 1e-12) + 1e-12
    astray = max(values @ values - explained, 1e-12) * (count + len(block)) / count
    covariances = shape @ within[block]
    squares = np.delete(covariances**2 / basis.covariance.diagonal(), block) / max(covariances[block] @ shape, 1e-12)
    related = max(np.sum(squares - 1 / min(groups.sizes.sum(), len(basis.sampled))), 0)
    return float(expit(4 * (np.log(explained / astray) - logit(priors.echo))) * np.exp(-related / _UNRELATED))


def _could_cause(groups: GroupMeans, block: np.ndarray, shape: np.ndarray) -> float:
    """Near 0 for a column that neither account of the groups allows as the cause of their rates.

    In natural groups, the rate cannot follow it more steeply than if it decided every outcome. In a mixture, the means
    of its functions lie on a line, and do not bend as those of a distribution that slides along do.
    """
    if groups.evidence.rates is None or len(groups.sizes) < 3:
        return 1.0
    within = groups.within[np.ix_(block, block)]
    means, rates = centred(groups.means[:, block], groups.sizes), centred(groups.rates, groups.sizes)
    slope = means @ shape @ rates * np.sqrt(max(shape @ within @ shape, 0)) / (np.square(means @ shape).sum() + 1e-12)
    steepest = np.exp(-0.5 * ndtri(groups.evidence.groups.overall) ** 2) / np.sqrt(2 * np.pi)
    contrasts = np.linalg.qr(np.column_stack([rates, centred(groups.rates**2, groups.sizes)]))[0].T @ means
    (line, both), (_, bend) = contrasts @ np.linalg.pinv(groups.basis.covariance[np.ix_(block, block)]) @ contrasts.T
    chi_square = bend - both**2 / (line + 1e-12)
    return float(1 - expit(20 * (slope / steepest - 1)) * expit(chi_square / 2 - len(block) - 3))


def with_context(
    coefficients: np.ndarray, groups: GroupMeans, tau: float, traits: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Plus, with these (R,) ``weights``, what a row's columns reveal of its group's own effect.

    That counts where its group is not given. The differences within groups keep their size.
    """
    flattening = np.sqrt(1 + np.pi / 8 * max(coefficients @ groups.within @ coefficients, 0))
    precision = 1 / (groups.noise + tau**2)
    effects = centred(groups.logits - groups.means @ coefficients / flattening, precision) * tau**2 * np.sqrt(precision)
    moment = centred(effects, groups.shares) @ centred(groups.means, groups.shares)
    total = coefficients + weights * np.linalg.solve(groups.basis.covariance + _RIDGE * np.eye(len(moment)), moment)
    before, after = (max(one @ groups.within @ one, 1e-12) for one in (coefficients, total))
    return total * min(1, before / after) ** (traits / 2)
