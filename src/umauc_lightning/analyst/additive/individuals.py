"""What labels, breakdowns and known directions add to what the groups teach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_ndtr, logit

from umauc_lightning.analyst.additive.basis import Basis, are_originals
from umauc_lightning.analyst.additive.evidence import Breakdown, Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian, Observed, centred, normalised, sparse_prior
from umauc_lightning.analyst.additive.offsets import intercept
from umauc_lightning.analyst.additive.priors import Priors

_MOST_STEPS, _LONGEST_STEP, _TOLERANCE = 12, 1.5, 0.1  # The last two are sizes of the log odds.
SIZE_DOUBT = 0.4  # Of the size that the groups teach, as a share of it.
_BREAKDOWN_MISFITS = np.array([0.02, 0.1, 0.3, 1.0])  # In logits.
_WRONG_DIRECTIONS = 0.02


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
        rows = rows[are_originals(basis.rows, rows, 2 * evidence.group[rows] + labels[rows])]
        weights = evidence.row_weights[rows]
        weights = weights if evidence.counts else weights * weights.sum() / (weights @ weights or 1.0)
        return cls(rows, basis.at(rows), labels[rows], weights)

    def __getitem__(self, which: np.ndarray | slice) -> "Labelled":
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

    Attributes:
        axes: (R,) true for those of the column that it is by.
        precision: (K,) of its levels' logits.
    """

    def __init__(self, breakdown: Breakdown, basis: Basis, evidence: Evidence) -> None:
        self.levels, self.x = evidence.levels(breakdown), basis.sample
        level, self.weights = self.levels.of_row[basis.sampled], self.levels.weights[basis.sampled] + 1e-12
        masses = np.bincount(level, self.weights, self.levels.count)
        places, shape = (level, np.arange(len(level))), (len(masses), len(level))
        self.averaging = sparse.csr_array((self.weights / masses[level], places), shape)
        means = self.averaging @ self.x
        between = np.bincount(basis.column, np.square(centred(means, masses)).sum(0))
        self.axes = basis.column == np.argmax(
            between / (np.bincount(basis.column, basis.covariance.diagonal()) + 1e-12)
        )
        self.logits, noise = self.levels.logits()
        self.precision = self._with_misfit(means[:, self.axes], np.where(masses > 0, noise, 1e12))

    def _with_misfit(self, means: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """A number's curve is smooth, and its rates may zigzag. Forcing them would distort the other columns."""
        precisions, logs = 1 / np.add.outer(_BREAKDOWN_MISFITS**2, noise), -3 * np.log(_BREAKDOWN_MISFITS)
        for index, precision in enumerate(precisions):
            x, y = centred(means, precision), centred(self.logits, precision)
            covariance = np.eye(len(y)) + x @ x.T
            logs[index] -= 0.5 * (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1])
            logs[index] += 0.5 * (np.log(precision).sum() - np.log(precision.sum()))
        return normalised(logs) @ precisions

    def observed(self, coefficients: np.ndarray) -> Observed:
        """Each level's log odds, linearised. The intercept is free, as sources may disagree on the overall rate."""
        logits = self.x @ coefficients
        chances = expit(logits + intercept(logits, self.weights, self.levels.overall))
        predicted = (self.averaging @ chances).clip(1e-12, 1 - 1e-12)
        slopes = (self.averaging * (chances * (1 - chances))) @ self.x / (predicted * (1 - predicted))[:, None]
        return Observed.regression(slopes, slopes @ coefficients + self.logits - logit(predicted), self.precision)


def learn_from_individuals(
    taught: Gaussian, labelled: Labelled, published: Sequence[Published], basis: Basis, priors: Priors
) -> Gaussian:
    """w = a draw from ``taught`` + each column's effect that groups cannot show + its mean times an error of size.

    With labels, both additions have heavy tails, so that strong evidence can overrule the groups. A breakdown alone
    gets neither tails nor a say in the size: it would distort the whole score to meet the rates of one column.
    The update is Laplace's.
    """
    count, has_labels = len(taught.mean), len(labelled.y) > 0
    sources: Sequence[Labelled | Published] = [labelled, *published] if has_labels else published
    if not sources:
        return taught + Gaussian.centred(np.full(count, priors.unseen**2))
    taught += Gaussian.centred(priors.broken_down**2 * np.any([0 * taught.mean, *(one.axes for one in published)], 0))
    additions = np.column_stack([np.eye(count), has_labels * taught.mean])
    sizes, blocks = np.r_[np.full(count, priors.unseen), SIZE_DOUBT], [*basis.blocks, np.array([count])]
    point, reach, sparsity = taught.mean, _LONGEST_STEP, has_labels * priors.sparsity
    for _ in range(_MOST_STEPS):
        first, *others = (source.observed(point) for source in sources)
        observed = sum(others, first)
        news = observed.beyond(taught)
        news = Observed(additions.T @ news.precision @ additions, additions.T @ news.moment)
        belief = (taught + sparse_prior(news, blocks, sizes, sparsity).mapped(additions)).given(observed)
        length = basis.size(belief.mean - point)
        if length < _TOLERANCE:
            break
        point = point + (belief.mean - point) * min(1, reach / length)
        reach *= 0.8  # Full steps can swing ever wider.
    return belief


def learn_from_direction(belief: Gaussian, along: np.ndarray, priors: Priors) -> Gaussian:
    """Truncate to along·w > a size that an expert would notice, and match the moments. A few experts are wrong."""
    spread = belief.covariance @ along
    deviation = np.sqrt(along @ spread + 1e-12)
    z = (along @ belief.mean - priors.direction_size) / deviation
    ratio = np.exp(-0.5 * z**2 - np.logaddexp(log_ndtr(z), np.log(_WRONG_DIRECTIONS))) / np.sqrt(2 * np.pi)
    spread = spread / deviation
    return Gaussian(belief.mean + ratio * spread, belief.covariance - ratio * (ratio + z) * np.outer(spread, spread))
