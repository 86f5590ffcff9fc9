"""What labels, breakdowns and known directions add to what the groups teach."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_ndtr, logit

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Breakdown, Direction, Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian, Observed, sparse_prior
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 12, 1.5, 0.03  # The last two are sizes of the log odds.
_BREAKDOWN_MISFIT = 0.03  # In logits.
_WRONG_DIRECTIONS = 0.01


@dataclass(frozen=True, eq=False)
class Labelled:
    """L ``rows``, with their (L, R) functions, their outcomes, their weights and their groups' offsets."""

    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Labelled":
        return Labelled(*(values[which] for values in vars(self).values()))

    @property
    def rate(self) -> float:
        return float((self.weights @ self.y + 0.5) / (self.weights.sum() + 1))

    def observed(self, coefficients: np.ndarray) -> Observed:
        """The logistic likelihood near these coefficients. Its intercept is free, as labels may be no random sample."""
        scores = self.x @ coefficients
        chances = expit(scores + self.offsets + intercept(scores + self.offsets, self.weights, self.rate))
        doubt = (chances * (1 - chances)).clip(min=1e-4)
        return Observed.regression(self.x, scores + (self.y - chances) / doubt, self.weights * doubt)


class Published:
    """A breakdown, as the basis's sample of the rows sees it."""

    def __init__(self, breakdown: Breakdown, basis: Basis, evidence: Evidence, offsets: np.ndarray) -> None:
        self.levels, self.x, self.offsets = evidence.levels(breakdown), basis.sample, offsets[basis.sampled]
        level, self.weights = self.levels.of_row[basis.sampled], self.levels.weights[basis.sampled]
        masses = np.bincount(level, self.weights, self.levels.count)
        shares = self.weights / np.where(masses > 0, masses, 1)[level]
        self.averaging = sparse.csr_array((shares, (level, np.arange(len(level)))), (len(masses), len(level)))
        self.logits, noise = self.levels.logits()
        self.precision = (masses > 0) / (noise + _BREAKDOWN_MISFIT**2)

    def observed(self, coefficients: np.ndarray) -> Observed:
        """Each level's log odds, linearised. The intercept is free, as sources may disagree on the overall rate."""
        logits = self.x @ coefficients + self.offsets
        chances = expit(logits + intercept(logits, self.weights + 1e-12, self.levels.overall))
        predicted = (self.averaging @ chances).clip(1e-6, 1 - 1e-6)
        slopes = (self.averaging * (chances * (1 - chances))) @ self.x / (predicted * (1 - predicted))[:, None]
        return Observed.regression(slopes, slopes @ coefficients + self.logits - logit(predicted), self.precision)


def learn_from_individuals(
    taught: Gaussian, sources: list[Labelled | Published], basis: Basis, priors: Priors, start=None
) -> Gaussian:
    """w = a draw from ``taught`` + its mean times an error of size + each column's effect that groups cannot show.

    Both additions have heavy tails, so that strong evidence can overrule the groups. The update is Laplace's.
    """
    X = priors.X
    count = len(taught.mean)
    additions = np.column_stack([np.eye(count), taught.mean])
    sizes, blocks = np.r_[np.full(count, priors.unseen), priors.size_doubt], [*basis.blocks, np.array([count])]
    if not sources:
        return taught + Gaussian(0 * sizes, np.diag(sizes**2)).mapped(additions)
    point, reach = taught.mean if start is None else start, _LONGEST_STEP
    for _ in range(_MOST_STEPS):
        first, *others = (source.observed(point) for source in sources)
        observed = sum(others, first)
        news = observed.beyond(taught)
        news = Observed(additions.T @ news.precision @ additions, additions.T @ news.moment)
        belief = (taught + sparse_prior(news, blocks, sizes, X["sp2"]).mapped(additions)).given(observed)
        length = basis.size(belief.mean - point)
        if length < _TOLERANCE:
            break
        point = point + (belief.mean - point) * min(1, reach / length)
        reach *= 0.8  # Full steps can swing ever wider.
    return belief


def correlations(direction: Direction, basis: Basis) -> np.ndarray:
    """(R,) whose product with the coefficients is the log odds' slope on the standardised values, times the sign."""
    values = direction.values[basis.sampled] - basis.shares @ direction.values[basis.sampled]
    return direction.sign * (basis.shares * values) @ basis.sample / np.sqrt(basis.shares @ values**2 + 1e-12)


def standing(belief: Gaussian, along: np.ndarray) -> float:
    """By how many standard deviations along·w is above 0."""
    return float(along @ belief.mean / np.sqrt(along @ belief.covariance @ along + 1e-12))


def learn_from_direction(belief: Gaussian, along: np.ndarray, priors: Priors) -> Gaussian:
    """Truncate to along·w > a size that an expert would notice, and match the moments. A few experts are wrong."""
    spread = belief.covariance @ along
    deviation = np.sqrt(along @ spread + (priors.direction_size * priors.X["dn"]) ** 2 + 1e-12)
    z = (along @ belief.mean - priors.direction_size) / deviation
    ratio = np.exp(-0.5 * z**2 - np.logaddexp(log_ndtr(z), np.log(_WRONG_DIRECTIONS))) / np.sqrt(2 * np.pi)
    spread = spread / deviation
    return Gaussian(belief.mean + ratio * spread, belief.covariance - ratio * (ratio + z) * np.outer(spread, spread))
