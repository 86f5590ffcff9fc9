"""Learning from what is known of individuals: a few true outcomes, and published breakdowns.

Both correct a score that was learnt from the groups, in a logistic regression with that score as one more column.
One joint likelihood does worse, because thousands of biased rows outvote a few hundred true ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit, logit, softmax
from sklearn.model_selection import StratifiedKFold

from umauc_lightning.analyst.inputs.knowledge import Breakdown, Knowledge
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.core.logit_shift import intercept
from umauc_lightning.core.ridge import Axes, centred

FEWEST_OF_A_CLASS = 10  # With fewer, cross-validation says too little to judge by.
FOLDS = 5
_SPREADS = 0.2 * np.exp(np.linspace(-2, 2, 7))
_LOG_PRIOR = -0.5 * (np.log(_SPREADS / 0.2) / 0.8) ** 2
# The slope on the groups' score is usually near 1. The wide prior lets the labels discard or reverse that score.
_SLOPE, _SLOPE_SPREADS, _SLOPE_LOG_PRIOR = 0.9, (0.4, 2.0), (0.0, -2.0)
_HELD_SLOPE_SPREADS = (0.1, 0.1)  # A breakdown alone would flatten the score, to widen the gaps between its levels.
_INTERCEPT_SPREAD = 5.0
_LEAST_VARIANCE = 0.2  # Of a column that showed no effect, relative to the mean.
_BREAKDOWN_MISFIT = 0.03  # In logits.
_MOST_STEPS, _LONGEST_STEP, _CLOSE_ENOUGH, _TOLERANCE = 12, 1.0, 0.1, 0.02  # The last three in logits.
_REWEIGHTINGS = 4
_MOST_LABELS = 40_000


@dataclass(frozen=True)
class CrossValidation:
    """Scores of the labelled ``rows``, each from a model that was not shown the labels of its fold.

    ``groups_alone`` are the scores that the labels correct.
    """

    rows: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]
    model: np.ndarray
    labels_alone: np.ndarray | None
    groups_alone: np.ndarray


@dataclass(frozen=True)
class Correction:
    """The log odds are slope·score + intercept + basis·coefficients. ``errors`` are draws for the coefficients."""

    slope: float
    intercept: float
    coefficients: np.ndarray
    errors: np.ndarray
    cross_validation: CrossValidation | None


def correct(
    scores: np.ndarray,
    learnt: np.ndarray | float,
    basis: Basis | None,
    knowledge: Knowledge,
    weights: np.ndarray,
    rows: np.ndarray,
) -> Correction:
    """Images have no ``basis``.

    Args:
        scores: (N,) centred, and on about the scale of log odds.
        learnt: (D,) the coefficients that gave them, or 0 for a network.
        rows: the `labelled_rows`.
    """
    published = np.zeros((0, 3 + (0 if basis is None else len(basis.column))))
    if knowledge.breakdowns:
        assert basis is not None
        published = _linearised_breakdowns(scores, basis, knowledge.breakdowns, weights)
    labels = np.full(len(scores), np.nan) if knowledge.labels is None else knowledge.labels
    span, reduced, axes = np.zeros((0, 0)), np.zeros((len(rows), 0)), None
    if basis is not None:
        sample = rows[: basis.most_rows]
        information = np.sqrt(labels[rows].var() * len(rows) / len(sample)) if len(rows) else 1.0
        axes = Axes.of(np.vstack([published[:, 2:-1], information * basis.matrix(sample)]))
        chunks = np.array_split(rows, 1 + len(rows) // basis.most_rows)
        span, reduced = axes.vectors, np.vstack([basis.matrix(chunk) @ axes.vectors for chunk in chunks])
    regression = _Regression(
        x=np.column_stack([scores[rows], np.ones(len(rows)), reduced]),
        y=labels[rows],
        weight=weights[rows] * weights[rows].sum() / (weights[rows] @ weights[rows] or 1.0),
        published=_within(published, span),
        span=span,
        column=np.zeros(0, int) if basis is None else basis.column,
        learnt=learnt,
    )
    solution, spread = regression.solve(np.arange(len(rows)))
    return Correction(
        slope=float(solution[0]),
        intercept=float(solution[1]),
        coefficients=span @ solution[2:],
        errors=np.zeros((1, 0)) if axes is None else axes.errors(spread),
        cross_validation=_cross_validate(regression, rows),
    )


@dataclass(frozen=True)
class _Regression:
    """The labelled rows and the breakdowns, within the r axes of the basis that they say anything about.

    Attributes:
        x: (L, 2 + r) the score, 1 and the axes.
        published: (K, 3 + r) observations: the same and a target, scaled to a noise of 1.
        span: (D, r) the axes. ``column`` and ``learnt`` are (D,).
    """

    x: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    published: np.ndarray
    span: np.ndarray
    column: np.ndarray
    learnt: np.ndarray | float

    def solve(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """Twice: the second time each column's prior is as wide as its effect, so few labels go to what matters."""
        x, y, weight = self.x[rows], self.y[rows], self.weight[rows]
        solution, spread = _logistic(x, y, weight, self.published)
        if not (len(rows) and len(self.column)):
            return solution, spread
        sizes = np.bincount(self.column, (self.span @ solution[2:] + solution[0] * self.learnt) ** 2) + 1e-12
        variances = (sizes / sizes.mean() + _LEAST_VARIANCE) / (1 + _LEAST_VARIANCE)
        stretch = block_diag(np.eye(2), np.linalg.cholesky(self.span.T * variances[self.column] @ self.span))
        solution, spread = _logistic(x @ stretch, y, weight, self.published @ block_diag(stretch, 1))
        return stretch @ solution, spread

    def cross_validated(self, folds: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        scores = np.empty(len(self.y))
        for training, held_out in folds:
            solution = self.solve(training)[0]
            scores[held_out] = self.x[held_out] @ solution - solution[1]  # Its intercept leans against a fold's labels.
        return scores


def _cross_validate(regression: _Regression, rows: np.ndarray) -> CrossValidation | None:
    x, y = regression.x, regression.y
    if min(y.sum(), (1 - y).sum()) < FEWEST_OF_A_CLASS:
        return None
    folds = list(StratifiedKFold(FOLDS).split(x, y))
    alone = replace(regression, x=np.column_stack([0 * y, x[:, 1:]]), published=regression.published[:0], learnt=0.0)
    return CrossValidation(
        rows=rows,
        folds=folds,
        model=regression.cross_validated(folds),
        labels_alone=alone.cross_validated(folds) if len(regression.column) else None,
        groups_alone=x[:, 0],
    )


def labelled_rows(labels: np.ndarray | None, unit: np.ndarray, seed: int) -> np.ndarray:
    """In a random order, and without copies, which would leak from fold to fold. Of very many, a sample is enough."""
    if labels is None:
        return np.zeros(0, dtype=int)
    rows = np.flatnonzero(~np.isnan(labels))
    first = np.unique(2 * unit[rows] + labels[rows], return_index=True)[1]
    return np.random.default_rng(seed).permutation(rows[np.sort(first)])[:_MOST_LABELS]


def _linearised_breakdowns(
    scores: np.ndarray, basis: Basis, breakdowns: tuple[Breakdown, ...], weights: np.ndarray
) -> np.ndarray:
    """An observation for each level, by Gauss-Newton steps that match its mean probability to its rate.

    Each breakdown has its own intercept, so that sources which disagree on the overall rate don't distort the columns.
    """
    slope, coefficients = _SLOPE, np.zeros(len(basis.column))
    reach, last = _LONGEST_STEP, np.inf
    for _ in range(_MOST_STEPS):
        logits = slope * scores + basis.scores(coefficients)
        averagings, gains, misses, precisions = zip(*(_levels(one, logits, weights) for one in breakdowns), strict=True)
        averaging = sparse.vstack(averagings, format="csc")
        slopes = np.column_stack([averaging @ scores, np.zeros(averaging.shape[0]), basis.means(averaging)])
        slopes *= np.concatenate(gains)[:, None]
        levels = np.column_stack([slopes, slopes @ np.r_[slope, 0, coefficients] + np.concatenate(misses)])
        parts = np.split(levels, np.cumsum([len(gain) for gain in gains])[:-1])
        observations, span, solution = _solve_robustly(parts, precisions)
        moves = (solution[0] - slope) * scores + basis.scores(span @ solution[2:] - coefficients)
        if (length := moves.std()) < _CLOSE_ENOUGH:
            break
        reach, last = reach / 2 if length >= last else reach, length  # Full steps can swing ever wider.
        share = min(1.0, reach / length)
        slope += share * (solution[0] - slope)
        coefficients += share * (span @ solution[2:] - coefficients)
    return observations


def _solve_robustly(parts: list[np.ndarray], precisions: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The observations, their axes and the solution, with less weight on a breakdown that cannot be met.

    A number's curve is smooth, and its published rates may zigzag. Forcing them would distort the other columns.
    """
    span = Axes.of(np.vstack(list(map(centred, parts, precisions)))[:, 2:-1]).vectors
    for _ in range(_REWEIGHTINGS):
        scaled = list(map(centred, parts, precisions))
        solution = _posterior(_within(np.vstack(scaled), span), has_labels=False)[0]
        misses = [np.mean(np.square(part @ np.r_[solution[:2], span @ solution[2:], -1])) for part in scaled]
        if max(misses) <= 2:  # Chance gives 1 at most.
            break
        precisions = [precision / max(1.0, miss) for precision, miss in zip(precisions, misses, strict=True)]
    return np.vstack(scaled), span, solution


def _levels(
    breakdown: Breakdown, logits: np.ndarray, weights: np.ndarray
) -> tuple[sparse.csc_matrix, np.ndarray, np.ndarray, np.ndarray]:
    """For each level: how its logit follows the rows' (a mean, times a gain), how far it is off, and its precision."""
    covered = breakdown.of_row >= 0
    members = replace(Membership.of(breakdown.of_row[covered], weights[covered]), worth=breakdown.row_worth)
    overall = members.overall(breakdown.rates)
    rates = (breakdown.rates * members.sizes + overall) / (members.sizes + 1)
    chances = expit(logits[covered] + intercept(logits[covered], members.weights, overall)).clip(1e-6, 1 - 1e-6)
    predicted, doubt = members.mean(chances), chances * (1 - chances)
    middle, inner = (rates + predicted) / 2, members.averaging(tilt=doubt)
    averaging = sparse.csc_matrix((inner.data, inner.indices, np.r_[0, covered.cumsum()]))
    precision = 1 / (1 / (members.sizes * middle * (1 - middle)) + _BREAKDOWN_MISFIT**2)
    return averaging, members.mean(doubt) / (predicted * (1 - predicted)), logit(rates) - logit(predicted), precision


def _within(observations: np.ndarray, span: np.ndarray) -> np.ndarray:
    return np.column_stack([observations[:, :2], observations[:, 2:-1] @ span, observations[:, -1]])


def _logistic(x: np.ndarray, y: np.ndarray, weight: np.ndarray, published: np.ndarray) -> tuple[np.ndarray, float]:
    """Iteratively reweighted least squares."""
    logits = np.full(len(y), logit((y.sum() + 1) / (len(y) + 2)))
    for _ in range(_MOST_STEPS):
        chances = expit(logits)
        doubt = (chances * (1 - chances)).clip(min=1e-4)
        labelled = np.column_stack([x, logits + (y - chances) / doubt]) * np.sqrt(weight * doubt)[:, None]
        solution, spread = _posterior(np.vstack([published, labelled]), has_labels=len(y) > 0)
        logits, before = x @ solution, logits
        if np.abs(logits - before).sum() <= _TOLERANCE * len(y):
            break
    return solution, spread


def _posterior(observations: np.ndarray, has_labels: bool) -> tuple[np.ndarray, float]:
    """The mean of (slope, intercept, coefficients…), and of the coefficients' spread, over priors by their evidence."""
    x, prior_mean = observations[:, :-1], np.r_[_SLOPE, np.zeros(observations.shape[1] - 2)]
    gram, moment = x.T @ x, x.T @ (observations[:, -1] - x @ prior_mean)
    solutions, evidence = [], []
    for spread, slope_spread in product(_SPREADS, _SLOPE_SPREADS if has_labels else _HELD_SLOPE_SPREADS):
        scale = np.r_[slope_spread, _INTERCEPT_SPREAD, np.full(len(gram) - 2, spread)]
        factor = cho_factor(gram * np.outer(scale, scale) + np.eye(len(gram)), check_finite=False)
        step = scale * cho_solve(factor, scale * moment, check_finite=False)
        solutions.append(prior_mean + step)
        evidence.append(0.5 * moment @ step - np.log(factor[0].diagonal()).sum())
    posterior = softmax(np.add.outer(_LOG_PRIOR, _SLOPE_LOG_PRIOR) + np.reshape(evidence, (len(_SPREADS), -1)))
    return posterior.ravel() @ solutions, float(posterior.sum(1) @ _SPREADS)
