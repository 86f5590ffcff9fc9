"""What labels, breakdowns and known directions add to what the groups teach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_ndtr, logit

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Breakdown, Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian, Observed, centred, normalised, sparse_prior
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 12, 1.5, 0.1  # The last two are sizes of the log odds.
_SIZE_DOUBT = 0.4  # Relative.
_BREAKDOWN_MISFITS = np.array([0.03, 0.1, 0.3, 1.0])  # In logits.
_WRONG_DIRECTIONS = 0.01
_FEWEST_TO_SEE_COPIES, _MOST_RECURRING = 40, 0.1
_ST, _DN, _SP = 0.0, 0.0, 1.0


@dataclass(frozen=True, eq=False)
class Labelled:
    """L ``rows``, with their (L, R) functions, their outcomes and their weights."""

    rows: np.ndarray
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, basis: Basis, evidence: Evidence, seed: int) -> "Labelled":
        """In a random order, and without copies. Of very many, a sample is enough."""
        labels, random = np.zeros(0) if evidence.labels is None else evidence.labels, np.random.default_rng(seed)
        rows = np.flatnonzero(~np.isnan(labels))
        rows = random.permutation(rows[evidence.row_weights[rows] > 0])[: 2 * basis.most_rows]
        # Equal rows are one person only where chance seldom makes them, and so they seldom recur in other groups.
        contents = np.array([hash(row.tobytes()) for row in basis.rows[rows]], dtype=np.int64)
        first = np.unique(np.c_[contents, evidence.group[rows], labels[rows] > 0], axis=0, return_index=True)[1]
        if len(np.unique(contents)) >= max(_FEWEST_TO_SEE_COPIES, (1 - _MOST_RECURRING) * len(first)):
            rows = rows[np.sort(first)]
        weights = evidence.row_weights[rows]
        weights = weights if evidence.counts else weights * weights.sum() / (weights @ weights or 1.0)
        return cls(rows, basis.at(rows), labels[rows], weights)

    def __getitem__(self, which: np.ndarray) -> "Labelled":
        return Labelled(self.rows[which], self.x[which], self.y[which], self.weights[which])

    def intercept(self, coefficients: np.ndarray) -> float:
        return intercept(self.x @ coefficients, self.weights, (self.weights @ self.y + 0.5) / (self.weights.sum() + 1))

    def observed(self, coefficients: np.ndarray) -> Observed:
        """The logistic likelihood near these coefficients. Its intercept is free, as labels may be no random sample."""
        scores = self.x @ coefficients
        chances = expit(scores + self.intercept(coefficients))
        doubt = (chances * (1 - chances)).clip(min=1e-4)
        return Observed.regression(self.x, scores + (self.y - chances) / doubt, self.weights * doubt)


class Published:
    """A breakdown, as the basis's sample of the rows sees it.

    A number's curve is smooth, and its published rates may zigzag. Forcing them would distort the other columns, so
    each breakdown has a misfit of its own, by the evidence.
    """

    def __init__(self, breakdown: Breakdown, basis: Basis, evidence: Evidence) -> None:
        self.levels, self.x = evidence.levels(breakdown), basis.sample
        level, self.weights = self.levels.of_row[basis.sampled], self.levels.weights[basis.sampled] + 1e-12
        masses = np.bincount(level, self.weights, self.levels.count)
        places, shape = (level, np.arange(len(level))), (len(masses), len(level))
        self.averaging = sparse.csr_array((self.weights / masses[level], places), shape)
        self.logits, noise = self.levels.logits()
        precisions = (masses > 0) / np.add.outer(_BREAKDOWN_MISFITS**2, noise)
        means, logs = self.averaging @ self.x, -np.log(_BREAKDOWN_MISFITS)
        for index, precision in enumerate(precisions):
            x, y = centred(means, precision), centred(self.logits, precision)
            covariance = np.eye(len(y)) + x @ x.T
            logs[index] -= 0.5 * (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1])
            logs[index] += 0.5 * (np.log(precision[masses > 0]).sum() - np.log(precision.sum()))
        self.precision = normalised(logs) @ precisions

    def observed(self, coefficients: np.ndarray) -> Observed:
        """Each level's log odds, linearised. The intercept is free, as sources may disagree on the overall rate."""
        logits = self.x @ coefficients
        chances = expit(logits + intercept(logits, self.weights, self.levels.overall))
        predicted = (self.averaging @ chances).clip(1e-12, 1 - 1e-12)
        slopes = (self.averaging * (chances * (1 - chances))) @ self.x / (predicted * (1 - predicted))[:, None]
        return Observed.regression(slopes, slopes @ coefficients + self.logits - logit(predicted), self.precision)


def learn_from_individuals(
    taught: Gaussian, sources: Sequence[Labelled | Published], basis: Basis, priors: Priors
) -> Gaussian:
    """w = a draw from ``taught`` + its mean times an error of size + each column's effect that groups cannot show.

    Both additions have heavy tails, so that strong evidence can overrule the groups. The update is Laplace's.
    """
    count = len(taught.mean)
    taught = Gaussian(taught.mean, taught.covariance + _ST**2 * np.outer(taught.mean, taught.mean) * (basis.column[:, None] == basis.column))
    additions = np.column_stack([np.eye(count), taught.mean])
    sizes, blocks = np.r_[np.full(count, priors.unseen), _SIZE_DOUBT], [*basis.blocks, np.array([count])]
    if not sources:
        return taught + Gaussian(0 * sizes, np.diag(sizes**2)).mapped(additions)
    point, reach = taught.mean, _LONGEST_STEP
    for _ in range(_MOST_STEPS):
        first, *others = (source.observed(point) for source in sources)
        observed = sum(others, first)
        news = observed.beyond(taught)
        news = Observed(additions.T @ news.precision @ additions, additions.T @ news.moment)
        belief = (taught + sparse_prior(news, blocks, sizes, priors.sparsity * _SP).mapped(additions)).given(observed)
        length = basis.size(belief.mean - point)
        if length < _TOLERANCE:
            break
        point = point + (belief.mean - point) * min(1, reach / length)
        reach *= 0.8  # Full steps can swing ever wider.
    return belief


def learn_from_direction(belief: Gaussian, along: np.ndarray, priors: Priors) -> Gaussian:
    """Truncate to along·w > a size that an expert would notice, and match the moments. A few experts are wrong."""
    spread = belief.covariance @ along
    deviation = np.sqrt(along @ spread + (priors.direction_size * _DN) ** 2 + 1e-12)
    z = (along @ belief.mean - priors.direction_size) / deviation
    ratio = np.exp(-0.5 * z**2 - np.logaddexp(log_ndtr(z), np.log(_WRONG_DIRECTIONS))) / np.sqrt(2 * np.pi)
    spread = spread / deviation
    return Gaussian(belief.mean + ratio * spread, belief.covariance - ratio * (ratio + z) * np.outer(spread, spread))
