"""Gaussian beliefs about the coefficients, and linear observations of them."""

from dataclasses import dataclass

import numpy as np

NORMAL = np.linspace(-3, 3, 13)  # A grid for a standard normal, and the log probability of each point.
LOG_NORMAL = -0.5 * NORMAL**2 - np.log(np.exp(-0.5 * NORMAL**2).sum())
_SWEEPS = 3


@dataclass(frozen=True, eq=False)
class Observed:
    """The log likelihood moment·w − w·precision·w/2. Independent observations add."""

    precision: np.ndarray
    moment: np.ndarray

    @classmethod
    def regression(cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "Observed":
        """y = x·w + b + noise of variance 1/weights, for any b."""
        x, y = centred(x, weights), centred(y, weights)
        return cls(x.T @ x, x.T @ y)

    def __add__(self, other: "Observed") -> "Observed":
        return Observed(self.precision + other.precision, self.moment + other.moment)

    def beyond(self, belief: "Gaussian") -> "Observed":
        """What they say of δ, if w = δ + a draw from the ``belief``."""
        surprise = np.column_stack([self.precision, self.moment - self.precision @ belief.mean])
        solved = np.linalg.solve(np.eye(len(surprise)) + self.precision @ belief.covariance, surprise)
        return Observed(solved[:, :-1], solved[:, -1])


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def centred(cls, variances: np.ndarray) -> "Gaussian":
        return cls(np.zeros(len(variances)), np.diag(variances))

    def given(self, observed: Observed) -> "Gaussian":
        prior = np.column_stack([self.covariance, self.mean + self.covariance @ observed.moment])
        solved = np.linalg.solve(np.eye(len(prior)) + self.covariance @ observed.precision, prior)
        return Gaussian(solved[:, -1], solved[:, :-1])

    def __add__(self, other: "Gaussian") -> "Gaussian":
        return Gaussian(self.mean + other.mean, self.covariance + other.covariance)

    def mapped(self, matrix: np.ndarray) -> "Gaussian":
        return Gaussian(matrix @ self.mean, matrix @ self.covariance @ matrix.T)

    def scaled(self, factor: float | np.ndarray) -> "Gaussian":
        return Gaussian(factor * self.mean, np.outer(factor, factor) * self.covariance)

    def standing(self, along: np.ndarray) -> float:
        """By how many standard deviations along·w is above 0."""
        return float(along @ self.mean / np.sqrt(max(along @ self.covariance @ along, 1e-24)))

    def root(self) -> np.ndarray:
        """F, where F·Fᵀ is the covariance."""
        variances, vectors = np.linalg.eigh(self.covariance)
        return vectors * np.sqrt(variances.clip(min=0))


def mixed(first: Gaussian, second: Gaussian, share: float) -> Gaussian:
    """The moments of a mixture with ``share`` of the first."""
    gap = first.mean - second.mean
    covariance = share * first.covariance + (1 - share) * second.covariance + share * (1 - share) * np.outer(gap, gap)
    return Gaussian(second.mean + share * gap, covariance)


def sparse_prior(observed: Observed, blocks: list[np.ndarray], size: float | np.ndarray, sparsity: float) -> Gaussian:
    """The Gaussian that stands in, given ``observed``, for a prior under which a few columns matter far more than most.

    Each block of coefficients is N(0, s²I), with its own log-normal s: log s has the deviation ``sparsity``, and s² the
    mean size². This is expectation propagation (Minka 2001), which here matches each block's posterior mean.
    """
    ratios = np.exp(2 * sparsity * NORMAL)
    variances, pulls = np.ones(len(observed.moment)) * size**2, np.zeros(len(observed.moment))
    grids = np.outer(variances, ratios / (np.exp(LOG_NORMAL) @ ratios))
    for _ in range(_SWEEPS):
        covariance = np.linalg.inv(observed.precision + np.diag(1 / variances))
        mean = covariance @ (observed.moment + pulls)
        for block in filter(len, blocks):
            # What the observations say of this block, along its own axes, under the other blocks' priors.
            spreads, axes = np.linalg.eigh(covariance[np.ix_(block, block)])
            precision = (1 / spreads - 1 / variances[block]).clip(min=0)
            moment, grid = mean[block] @ axes / spreads - pulls[block] @ axes, grids[block[0]]
            weights = normalised(LOG_NORMAL + log_evidence(precision, moment, grid))
            variances[block] = weights @ grid
            matched = moment * (weights @ (1 / (precision + 1 / grid[:, None])))
            pulls[block] = axes @ (matched * (precision + 1 / variances[block]) - moment)
    return Gaussian(variances * pulls, np.diag(variances))


def log_evidence(precision: np.ndarray, moment: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each of the (V,) ``variances``, of w ~ N(0, variance·I) against w = 0, along the observations' own axes."""
    ratio = precision * variances[:, None]
    return 0.5 * (moment**2 * variances[:, None] / (1 + ratio) - np.log1p(ratio)).sum(1)


def centred(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Less their weighted mean, and times the root of their weights: ready for least squares."""
    return ((values - weights @ values / (weights.sum() or 1.0)).T * np.sqrt(weights)).T


def log_total(logs: np.ndarray) -> float:
    """SciPy's `logsumexp` costs more than the rest of a small fit."""
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))


def normalised(logs: np.ndarray) -> np.ndarray:
    """Probabilities, from their logarithms up to a constant."""
    return np.exp(logs - log_total(logs))
