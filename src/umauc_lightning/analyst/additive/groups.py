"""What the groups' order or rates say of individuals.

Two accounts are weighed by their evidence. In a *mixture*, positives look alike in every group, as Um-AUC assumes,
and its closed form is right. *Natural* groups also differ in ways of their own, so each counts as one observation.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Evidence, normal_scores
from umauc_lightning.analyst.additive.gaussian import Gaussian, Observed, centred, log_evidence, mixed, sparse_prior
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

_MOST_CELLS = 2 * 10**7
_NORMAL = np.linspace(-3, 3, 13)
_GROUP_EFFECTS = np.array([0.02, 0.05, 0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.1])
_LOGITS_PER_SCORE, _NOISE_PER_ROW = 0.7, 5.0  # With only the order: what stands for a logit, and for its variance.


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The G groups that have rows, or of very many, the largest.

    Attributes:
        used: (G,) their numbers.
        means: (G, R) of the basis.
        z: (G,) the normal scores of their order.
        logits, noise: (G,) the log odds of their rates and the variances of those, or what the order suggests.
    """

    basis: Basis
    used: np.ndarray
    means: np.ndarray
    sizes: np.ndarray
    masses: np.ndarray
    z: np.ndarray
    logits: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, basis: Basis, evidence: Evidence) -> "GroupMeans":
        groups = evidence.groups
        present = np.random.default_rng(0).permutation(np.flatnonzero(groups.sizes))
        most = _MOST_CELLS // len(basis.layout.column)
        used = np.sort(present[np.argsort(-groups.sizes[present], kind="stable")[:most]])
        place = np.full(groups.count, -1)
        place[used] = np.arange(len(used))
        place = place[groups.of_row]
        means, sizes = basis.means(place, groups.shares * (place >= 0), len(used)), groups.sizes[used]
        z = normal_scores(evidence.order[used])
        logits, noise = _LOGITS_PER_SCORE * z, _NOISE_PER_ROW / sizes
        if evidence.rates is not None:
            logits, noise = (values[used] for values in groups.logits())
        return cls(basis, used, means, sizes, groups.masses[used] / groups.masses[used].sum(), z, logits, noise)

    def without(self, rows: np.ndarray, x: np.ndarray, evidence: Evidence) -> "GroupMeans":
        """As if the ``rows``, whose functions are ``x``, were not in the table. The rates stay as they are."""
        is_used = np.isin(evidence.group[rows], self.used)
        place, shares = np.searchsorted(self.used, evidence.group[rows[is_used]]), evidence.groups.shares[rows[is_used]]
        means, left = self.means.copy(), (1 - np.bincount(place, shares, len(self.used))).clip(min=1e-6)
        np.subtract.at(means, place, shares[:, None] * x[is_used])
        return replace(self, means=means / left[:, None], sizes=self.sizes * left, noise=self.noise / left)

    @cached_property
    def between(self) -> np.ndarray:
        """(R, R) the covariance of the means."""
        means = centred(self.means, self.masses)
        return means.T @ means

    @cached_property
    def within(self) -> np.ndarray:
        """(R, R) the covariance of the rows within a group."""
        return (self.basis.covariance - self.between) / max(1 - self.masses @ (1 / self.sizes.clip(min=1)), 0.25)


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


def learn_from_groups(groups: GroupMeans, evidence: Evidence, priors: Priors) -> Taught:
    basis = groups.basis
    # A network has already weighed the columns.
    traits = (basis.column == 0) * 1.0 if basis.layout.has_network else trait_shares(groups, priors)
    belief, group_effect = _as_natural(groups, traits, priors)
    chance = _chance_of_mixture(groups, traits, evidence, priors.mixture)
    if chance > 0.001:
        belief = mixed(_as_mixture(groups, traits, evidence, priors), belief, chance)
    return Taught(belief, chance, group_effect, traits)


def _as_natural(groups: GroupMeans, traits: np.ndarray, priors: Priors) -> tuple[Gaussian, float]:
    """logit_g = b + mean_g·β + u_g + noise, with u ~ N(0, τ²).

    Groups put the size of individuals' differences off by a factor of two or so, so the typical size counts as much as
    their estimate. And u is partly people's sorting into groups by their outcome, which Um-AUC's direction picks up.
    """
    X = priors.X
    basis, means = groups.basis, groups.means * traits
    noise = groups.noise * X["share"] + priors.misfit**2
    size, group_effect, _ = _spreads(means, groups.logits, noise, priors.column_size, X["ssd"])
    observed = Observed.regression(means, groups.logits, 1 / (noise + group_effect**2))
    slopes = sparse_prior(observed, basis.blocks, size, priors.sparsity).given(observed).scaled(traits)
    pull = np.sqrt(groups.sizes)
    moment = centred(groups.z, pull) @ centred(means, pull)
    umauc = traits * np.linalg.solve(
        basis.covariance * np.outer(traits, traits) + X["ridge"] * np.eye(len(traits)), moment
    )
    estimate = basis.size(slopes.mean)
    mean = slopes.mean / estimate + X["blend"] * group_effect / (group_effect + priors.sorting) * umauc / basis.size(
        umauc
    )
    size = priors.score_size ** (1 - X["sp"]) * (estimate / (1 + X["st"] * group_effect)) ** X["sp"]
    X["log"] = dict(
        est=estimate,
        tau=group_effect,
        size=size,
        tr=np.trace(basis.covariance),
        doubt=np.sum(basis.covariance * slopes.covariance),
        G=len(noise),
        um=groups.logits.std(),
        icc=mean @ groups.between @ mean / basis.size(mean) ** 2,
    )
    return Gaussian(
        mean * size / basis.size(mean), X["cv"] * slopes.covariance * min(1, size / estimate) ** 2
    ), group_effect


def _spreads(x: np.ndarray, y: np.ndarray, noise: np.ndarray, typical: float, ssd=1.0) -> tuple[float, float, float]:
    """For y = b + x·β + u + noise, the posterior means of the deviations of β and of u, and the log evidence for β."""
    weights, sizes = 1 / (noise + 0.25**2), typical * np.exp(ssd * _NORMAL)
    observed, target = Observed.regression(x, y, weights), centred(y, weights)
    precision, axes = np.linalg.eigh(observed.precision)
    # Each τ is taken to inflate all the groups' variances alike, so that one decomposition serves.
    inflations = np.add.outer(_GROUP_EFFECTS**2, noise) @ weights / len(y)
    of_nothing = -0.5 * (target @ target / inflations + (len(y) - 1) * np.log(inflations))
    gains = [log_evidence(precision.clip(min=0) / k, observed.moment @ axes / k, sizes**2) for k in inflations]
    joint = of_nothing[:, None] + gains + np.log(softmax(-0.5 * _NORMAL**2))
    posterior = softmax(joint)
    return posterior.sum(0) @ sizes, posterior.sum(1) @ _GROUP_EFFECTS, logsumexp(joint) - logsumexp(of_nothing)


def _rates(groups: GroupMeans, evidence: Evidence) -> np.ndarray:
    return 0.5 + _LOGITS_PER_SCORE / 4 * groups.z if evidence.rates is None else evidence.rates[groups.used]


def _as_mixture(groups: GroupMeans, traits: np.ndarray, evidence: Evidence, priors: Priors) -> Gaussian:
    """mean_g = μ + rate_g·Σw + sampling noise: for a linear score, this is Um-AUC's square loss."""
    basis, rates = groups.basis, centred(_rates(groups, evidence), groups.sizes)
    X = priors.X
    covariance = basis.covariance * np.outer(traits, traits)
    observed = Observed(rates @ rates * covariance, rates @ centred(groups.means * traits, groups.sizes))
    precision, axes = np.linalg.eigh(observed.precision)
    sizes = priors.column_size * np.exp(_NORMAL)
    size = softmax(log_evidence(precision.clip(min=0), observed.moment @ axes, sizes**2) - 0.5 * _NORMAL**2) @ sizes
    belief = sparse_prior(observed, basis.blocks, size * X["msz"], priors.sparsity).given(observed).scaled(traits)
    size = basis.size(belief.mean)
    if evidence.rates is None:
        return belief.scaled(min(1, priors.score_size / size))
    return belief.scaled(_mixture_size(basis.sample @ belief.mean / size, size, basis, evidence) / size)


def _mixture_size(scores: np.ndarray, linear: float, basis: Basis, evidence: Evidence) -> float:
    """The size of log odds under which the sampled rows' groups are likeliest. The ``linear`` fit's is too small.

    A row with probability p is in group g with a chance proportional to p·r_g/r̄ + (1 − p)(1 − r_g)/(1 − r̄).
    """
    assert evidence.rates is not None
    rate, overall = evidence.rates[evidence.group[basis.sampled]], evidence.groups.overall
    if len(scores) > 5000:
        pass
    sizes, likelihoods = linear * np.exp(0.25 * np.arange(-1, 6)), []
    for size in sizes:
        chances = expit(size * scores + intercept(size * scores, basis.shares, overall))
        likelihoods.append(
            basis.shares @ np.log(chances * rate / overall + (1 - chances) * (1 - rate) / (1 - overall) + 1e-3)
        )
    people = min(evidence.groups.sizes.sum(), len(scores))
    return float(
        softmax(people * np.array(likelihoods) - 0.5 * (np.log(sizes / linear) / 0.3) ** 2) @ sizes.clip(max=6)
    )


def _chance_of_mixture(groups: GroupMeans, traits: np.ndarray, evidence: Evidence, prior: float) -> float:
    """From how far the groups' means stray off the line that their rates draw, as a multiple of sampling noise."""
    within, count = groups.within * np.outer(traits, traits), len(groups.sizes)
    if count < 3 or np.trace(within) < 1e-9:
        return prior
    means, rates = centred(groups.means * traits, groups.sizes), centred(_rates(groups, evidence), groups.sizes)
    chance = (count - 2) * np.trace(within)
    along = np.square(rates @ means).sum() / (rates @ rates + 1e-12) / chance
    astray = max(np.square(means).sum() / chance - along, 1e-3)
    variance = 2 * np.square(within).sum() / np.trace(within) / chance + 0.05**2

    def likelihood(excess: np.ndarray) -> float:
        misses = np.log(astray / (1 + excess))
        return logsumexp(-0.5 * _NORMAL**2 - 0.5 * misses**2 / (variance + (0.3 * excess / (1 + excess)) ** 2))

    # Rates may be a little off the line. In natural groups, about 2% of a column's variance lies between them.
    as_mixture = likelihood(along * (0.01 if evidence.rates is not None else 0.03) * np.exp(0.8 * _NORMAL))
    as_natural = likelihood(groups.sizes.mean() * 0.02 * np.exp(1.2 * _NORMAL))
    return float(expit(logit(prior) + np.clip(as_mixture - as_natural, -50, 50)))


def trait_shares(groups: GroupMeans, priors: Priors) -> np.ndarray:
    """(R,) how far each column is a trait of individuals, and so may take the credit for the rates from the others.

    It is none as far as it is constant within groups, or *echoes* the rate: it follows the rates more closely than
    causes do, is unrelated to the other columns within groups, and those explain the rates without it.
    """
    X = priors.X
    basis, within = groups.basis, groups.within
    weights = 1 / (groups.noise + priors.misfit**2)
    means, logits = centred(groups.means, weights), centred(groups.logits, weights)
    people, count = min(groups.sizes.sum(), len(basis.sampled)), len(logits)
    inside, suspicion = np.ones(len(basis.column)), np.zeros(len(basis.column))
    whitened = within / np.sqrt(basis.covariance.diagonal())
    for block in filter(len, basis.blocks):
        own = np.ix_(block, block)
        inside[block] = np.clip(np.trace(within[own]) / np.trace(basis.covariance[own]), 0, 1)
        shape = logits @ means[:, block]
        values, variance = means[:, block] @ shape, max(shape @ within[own] @ shape, 1e-12)
        explained = (values @ logits) ** 2 / (logits @ logits + 1e-12)
        astray = max(values @ values - explained, 0) * (count + len(block)) / count
        closeness = explained / (explained + astray + 1e-12)
        related = np.delete(shape @ whitened[block], block) ** 2 / variance
        excess = (related.sum() - len(related) / people) * (inside[block[0]] > 0.02)
        suspicion[block] = expit(X["es"] * (logit(np.clip(closeness, 1e-6, 1 - 1e-6)) - logit(priors.echo))) * np.exp(
            -max(excess, 0) / X["ex"]
        )
    traits = inside ** X["hard"]
    if suspicion.max(initial=0) > 0.01:
        rest = groups.means * traits * (1 - suspicion) ** 4
        support = _spreads(rest, groups.logits, groups.noise + priors.misfit**2, priors.column_size)[2]
        suspicion *= 1 - inside * expit(-(support - X["eb"] * count - 2))
        traits = traits * (1 - suspicion) ** 2
    return np.maximum(traits / traits.max(initial=1e-9), 1e-3)


def with_context(belief: Gaussian, groups: GroupMeans, offsets: np.ndarray, traits, priors: Priors) -> np.ndarray:
    """(R,) to add to the coefficients where a row's group is not given: what its columns reveal of that group's offset."""
    X = priors.X
    basis = groups.basis
    offsets = offsets[groups.used]
    moment = centred(offsets, groups.masses) @ centred(groups.means, groups.masses)
    spread = np.square(centred(offsets, groups.masses)).sum()
    ridge = X["cr"] + X["cg"] * spread * (groups.masses @ groups.masses)
    return np.linalg.solve(basis.covariance + ridge * np.eye(len(moment)), moment)
