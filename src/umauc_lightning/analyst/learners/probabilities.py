"""From a learner's score to the final model: log odds, where rates, labels or breakdowns give them a scale."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit

from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.learners.base import Learner
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.closed_form import ClosedFormLearner, Solved
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.analyst.learners.outcomes import FOLDS, CrossValidation, correct, labelled_rows
from umauc_lightning.core.bags import Bags
from umauc_lightning.core.logit_shift import intercept, logit_shift
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.training.fit import Fitted

_SLOPES, _SLOPE_SPREAD = (0.02, 10.0), 3.0  # On a standardised score.
_MOST_ROWS_FOR_A_SLOPE = 50_000
_MOST_ROWS_TO_CROSS_FIT = 10_000  # Among more, one row hardly moves the model.
_WIDE_OFFSETS, _NARROWEST_OFFSETS = 1.5, 0.3  # In logits.
_STANDS_OUT = 3.0  # Standard errors.
_MOST_VARIANCE_STEPS, _SETTLED = 30, 0.02


@dataclass(frozen=True)
class Final:
    """The model that the user gets.

    Attributes:
        scores: (N,) of the training rows.
        basis, errors: for an additive model in closed form, (draws, D) errors of its coefficients.
        offsets: (G,) what each group's known rate adds to the log odds of its rows.
    """

    scorer: Scorer
    scores: np.ndarray
    basis: Basis | None = None
    errors: np.ndarray | None = None
    offsets: np.ndarray | None = None
    cross_validation: CrossValidation | None = None


def finish(fitted: Fitted, bags: Bags, learner: Learner, knowledge: Knowledge) -> Final:
    """``learner`` gave ``fitted`` from ``bags``, which are all the rows, in their own order."""
    settings = learner.settings
    solved = fitted if isinstance(fitted, Solved) else None
    scorer, basis, errors = fitted.scorer, solved.basis if solved else None, solved.errors if solved else None
    scores = scorer.score(bags.features).double().numpy()
    if not knowledge.gives_probabilities:
        return Final(scorer=scorer, scores=scores, basis=basis, errors=errors)
    members, slope, checked = settings.members(bags), 1.0, None
    if not (solved and solved.in_log_odds):
        slope /= scores.std() or 1.0
        if knowledge.rates is not None:
            slope *= _mixture_slope(slope * scores, members, knowledge.rates)
    if knowledge.concerns_individuals:
        basis = basis or (None if bags.features.kind == "images" else settings.basis(bags))
        learnt = slope * solved.coefficients if solved else 0.0
        rows = labelled_rows(knowledge.labels, bags.unit.numpy(), settings.seed)
        centred = slope * (_cross_fitted(scores, rows, bags, learner) - scores.mean())
        found = correct(centred, learnt, basis, knowledge, members.weights, rows)
        slope, checked, errors = slope * found.slope, found.cross_validation, found.errors if solved else None
        scorer = _rescaled(scorer, slope, found.intercept - slope * scores.mean())
        scorer = scorer if basis is None else basis.scorer(found.coefficients, plus=scorer)
        scores = scorer.score(bags.features).double().numpy()
    else:
        scorer, scores = _rescaled(scorer, slope, 0.0), slope * scores
        errors = None if errors is None else slope * errors
    scorer = _rescaled(scorer, 1.0, _shift_to_the_overall_rate(scores, members, knowledge))
    scores = scorer.score(bags.features).double().numpy()  # To the last digit, since ties matter to percentiles.
    members = knowledge.behind_the_rates(members)
    return Final(
        scorer=scorer,
        scores=scores,
        basis=basis if solved else None,
        errors=errors,
        offsets=None if knowledge.rates is None else _group_offsets(scores, members, knowledge.rates),
        cross_validation=checked,
    )


def _cross_fitted(scores: np.ndarray, rows: np.ndarray, bags: Bags, learner: Learner) -> np.ndarray:
    """The (N,) ``scores``, with each of the labelled ``rows`` scored by a model that never saw it.

    A row's outcome is part of its group's rate, so a model of a small table has half learnt it already.
    """
    if not isinstance(learner, ClosedFormLearner) or len(bags) > _MOST_ROWS_TO_CROSS_FIT:
        return scores
    scores = scores.copy()
    for fold in map(torch.from_numpy, np.array_split(rows, FOLDS)):
        others = ~torch.isin(bags.unit, bags.unit[fold])
        if len(fold) and len(bags.bag[others].unique()) > 1:
            scores[fold.numpy()] = learner.solve(bags.subset(others)).scorer.score(bags.features, fold).numpy()
    return scores


def _mixture_slope(scores: np.ndarray, members: Membership, rates: np.ndarray) -> float:
    """The slope under which the rows' groups are likeliest, if groups differ only in their rates r.

    A row with probability p is then in group g with a chance proportional to p·r_g/r̄ + (1 − p)(1 − r_g)/(1 − r̄).
    """
    rows = np.random.default_rng(0).permutation(len(scores))[:_MOST_ROWS_FOR_A_SLOPE]
    scores, rate, weights = scores[rows], rates[members.group[rows]], members.weights[rows] / members.weights.mean()
    overall = float(np.clip(np.average(rate, weights=weights), 1e-9, 1 - 1e-9))

    def loss(slope: float) -> float:
        chances = expit(slope * scores + intercept(slope * scores, weights, overall))
        likelihood = chances * rate / overall + (1 - chances) * (1 - rate) / (1 - overall)
        return 0.5 * (slope / _SLOPE_SPREAD) ** 2 - weights @ np.log(likelihood + 1e-3)

    return float(minimize_scalar(loss, bounds=_SLOPES, method="bounded", options={"xatol": 0.01}).x)


def _shift_to_the_overall_rate(logits: np.ndarray, members: Membership, knowledge: Knowledge) -> float:
    """Published rates outrank labels, which may not be a random sample."""
    if knowledge.rates is not None:
        return intercept(logits, members.weights, members.overall(knowledge.rates))
    shifts = []
    for breakdown in knowledge.breakdowns:
        covered = breakdown.of_row >= 0
        rate = np.average(breakdown.rates[breakdown.of_row[covered]], weights=members.weights[covered])
        shifts.append(intercept(logits[covered], members.weights[covered], rate))
    return float(np.median(shifts)) if shifts else 0.0


def _group_offsets(logits: np.ndarray, members: Membership, rates: np.ndarray) -> np.ndarray:
    """A small group's rate is partly chance, so its offset is shrunk by how much the groups really differ.

    A group that clearly stands out further is shrunk less.
    """

    def fitted(variance: float) -> tuple[np.ndarray, np.ndarray]:
        """The offsets under a prior of this variance, and the precision that each group's own rate gives."""
        offsets = logit_shift(logits, members.group, members.counts, rates, np.sqrt(variance))
        chances = expit(logits + offsets[members.group])
        return offsets, members.sizes * members.mean(chances * (1 - chances))

    variance = _WIDE_OFFSETS**2
    offsets, precision = fitted(variance)
    beyond_chance = offsets**2 - _STANDS_OUT**2 / (precision + 1 / variance)
    for _ in range(_MOST_VARIANCE_STEPS):  # MacKay's fixed point, for the variance of the highest evidence.
        freedom = np.sum(precision / (precision + 1 / variance))
        before, variance = variance, max(offsets @ offsets / (freedom or 1.0), _NARROWEST_OFFSETS**2)
        if abs(variance - before) < _SETTLED * before:
            break
        offsets, precision = fitted(variance)
    spreads = np.sqrt(np.maximum(beyond_chance, variance))
    return logit_shift(logits, members.group, members.counts, rates, spreads)


@torch.no_grad()
def _rescaled(scorer: Scorer, slope: float, shift: float) -> Scorer:
    scorer = copy.deepcopy(scorer)
    scorer.heads.weight *= slope
    scorer.heads.bias.mul_(slope).add_(shift)
    return scorer
