"""What the groups' order or rates say of individuals.

Two accounts are weighed by their evidence. In a *mixture*, positives look alike in every group, as Um-AUC assumes,
and its closed form is right. *Natural* groups also differ in ways of their own, so each counts as one observation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from umauc_lightning.analyst.additive.context import trait_shares
from umauc_lightning.analyst.additive.gaussian import (
    LOG_NORMAL,
    NORMAL,
    Gaussian,
    Observed,
    centred,
    log_total,
    mixed,
    sparse_prior,
)
from umauc_lightning.analyst.additive.means import GroupMeans
from umauc_lightning.analyst.additive.priors import Priors
from umauc_lightning.analyst.additive.size import size_in_mixture, size_in_natural_groups

_LARGE_GROUP_EFFECT = 0.3  # In logits.
_UMAUC_RIDGE = 0.7
_NEGLIGIBLE = -7  # Log odds.


@dataclass(frozen=True, eq=False)
class Taught:
    """The ``belief`` about the coefficients, less what groups cannot show.

    Attributes:
        mixture: the probability of that account.
        group_effect: τ, how far in logits the groups lie from what their rows predict.
        traits: (R,) from 1 for a trait of individuals to 0 for a column that only describes groups.
    """

    belief: Gaussian
    mixture: float
    group_effect: float
    traits: np.ndarray


def learn_from_groups(groups: GroupMeans, priors: Priors) -> Taught:
    basis = groups.basis
    # A network has already weighed the columns.
    traits = (basis.column == 0) * 1.0 if basis.layout.has_network else trait_shares(groups, priors)
    group_effect = groups.own_effects(traits, priors.column_size).spread
    belief = _as_natural(groups, traits, group_effect, priors)
    log_odds = logit(priors.mixture) + _on_a_line(groups, traits)
    if log_odds > _NEGLIGIBLE:
        as_mixture, feasible = _as_mixture(groups, traits, priors)
        log_odds += feasible
        belief = mixed(as_mixture, belief, expit(log_odds))
    return Taught(belief, float(expit(log_odds)), group_effect, traits)


def _as_natural(groups: GroupMeans, traits: np.ndarray, tau: float, priors: Priors) -> Gaussian:
    """logit_g = b + mean_g·β + u_g + noise, with u ~ N(0, τ²). β gives the score's direction, but not its size.

    u is partly people's sorting into groups by their outcome, which Um-AUC's direction picks up.
    """
    basis, means, weights = groups.basis, groups.means * traits, 1 / (groups.noise + tau**2)
    observed = Observed.regression(means, groups.logits, weights)
    slopes = sparse_prior(observed, basis.blocks, priors.column_size, priors.sparsity).given(observed).scaled(traits)
    regressed, pull = basis.size(slopes.mean), np.sqrt(groups.sizes)
    ridged = basis.covariance * np.outer(traits, traits) + _UMAUC_RIDGE * np.eye(len(traits))
    umauc = traits * np.linalg.solve(ridged, centred(groups.z, pull) @ centred(means, pull))
    direction = slopes.mean / regressed + priors.sorting * tau / (tau + _LARGE_GROUP_EFFECT) * umauc / basis.size(umauc)
    direction /= basis.size(direction)
    # Each group's mean score, as if the direction had been learnt without it.
    x = centred(groups.means, weights)
    leverages = np.sum(x @ slopes.covariance * x, axis=1).clip(max=0.99)
    misses = (centred(groups.logits, weights) - x @ slopes.mean) / np.sqrt(weights)
    scores = groups.means @ direction - leverages / (1 - leverages) * misses / regressed
    size = size_in_natural_groups(groups, scores, weights, direction @ groups.within @ direction, priors)
    return Gaussian(size * direction, slopes.covariance * min(1, size / regressed) ** 2)


def _as_mixture(groups: GroupMeans, traits: np.ndarray, priors: Priors) -> tuple[Gaussian, float]:
    """mean_g = μ + rate_g·Σw + sampling noise. For a linear score, this is Um-AUC's square loss.

    It also gives the log probability that this is possible, since a score cannot explain more than all of an outcome.
    """
    basis, evidence, rates = groups.basis, groups.evidence, centred(groups.rates, groups.sizes)
    covariance = basis.covariance * np.outer(traits, traits)
    observed = Observed(rates @ rates * covariance, rates @ centred(groups.means * traits, groups.sizes))
    fitted = sparse_prior(observed, basis.blocks, priors.column_size, priors.sparsity).given(observed).scaled(traits)
    # Every row counts here, which overwhelms a narrow prior. So a column also keeps only its trait's share of the fit.
    belief = fitted.scaled(traits)
    linear = basis.size(belief.mean)
    if evidence.rates is None:
        return belief.scaled(min(1, 3 * priors.score_size / linear)), 0.0
    explained = basis.size(fitted.mean) ** 2 * evidence.groups.overall * (1 - evidence.groups.overall)
    size = size_in_mixture(basis.sample @ belief.mean / linear, linear, basis, evidence)
    return belief.scaled(size / linear), -0.5 * (max(np.log(explained), 0) / 0.1) ** 2


def _on_a_line(groups: GroupMeans, traits: np.ndarray) -> float:
    """The log Bayes factor for a mixture, from how far the groups' means stray off the line that their rates draw."""
    within, count = groups.within * np.outer(traits, traits), len(groups.sizes)
    if count < 3 or np.trace(within) < 1e-9:
        return 0.0
    means, rates = centred(groups.means * traits, groups.sizes), centred(groups.rates, groups.sizes)
    # Sums of squares, as multiples of what sampling alone would leave.
    chance = (count - 2) * np.trace(within)
    along = np.square(rates @ means).sum() / (rates @ rates + 1e-12) / chance
    astray = max(np.square(means).sum() / chance - along, 1)
    variance = 2 * np.square(within).sum() / np.trace(within) / chance + 0.05**2

    def log_likelihood(typical_excess: float) -> float:
        expected = 1 + typical_excess * np.exp(NORMAL)
        variances = variance + (0.3 * (1 - 1 / expected)) ** 2  # As coarse as the grid.
        return log_total(LOG_NORMAL - 0.5 * (np.log(astray / expected) ** 2 / variances + np.log(variances)))

    # Rates are a little off a mixture's line, and ranks more. Natural groups hold some 2% of a column's variance.
    off_the_line = along * (0.03 if groups.evidence.rates is None else 0.01)
    return log_likelihood(off_the_line) - log_likelihood(0.02 * groups.sizes.mean())
