"""For tables in natural groups: an additive model that takes the group as the unit of evidence."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit, softmax

from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.closed_form import ClosedFormLearner, Solved, solve_umauc
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.core.bags import Bags
from umauc_lightning.core.logit_shift import intercept, logit_shift
from umauc_lightning.core.ridge import Axes, centred, ridge_regression

# All the constants were tuned together, on held-out training rows of ten real tables. See docs/natural-groups.md.
_SPREADS = 0.3 * np.exp(np.linspace(-2.4, 1.8, 8))  # s, of a coefficient.
_LOG_PRIOR = -0.5 * (np.log(_SPREADS / 0.3) / 0.6) ** 2
_GROUP_EFFECTS = np.array([0.02, 0.05, 0.1, 0.15, 0.22, 0.33, 0.5, 0.75, 1.1])  # τ, in logits.
_MISFIT = 0.2  # In logits: what even a huge group misses the model by, since the model is only additive.
_LOGITS_PER_SCORE, _NOISE_PER_ROW = 0.7, 2.5  # With only the order: what stands for a logit, and for its variance.
_BINOMIAL_SHARE = 0.4  # Chance in who was sampled moves a group's mean row along with its rate, so is not all noise.
_PSEUDO_ROWS, _PSEUDO_ROWS_FOR_NOISE = 2, 10
_WIDE_OFFSETS = 1.5
_STRETCH_RIDGE, _JOINT_SHARE = 2.25, 0.25
_EQUAL_BLEND_AT, _MOST_UMAUC = 0.25, 3.0
_GROUPS_FOR_RIDGE_1, _HIGHEST_LEAST_RIDGE = 64, 0.3
_TYPICAL_DEVIATION = 1.3  # Of the log odds, over the rows of a table.


@dataclass(frozen=True)
class Regression:
    """``group_effect`` is τ: how far, in logits, the groups lie from what their rows predict."""

    coefficients: np.ndarray
    errors: np.ndarray
    group_effect: float


@dataclass(frozen=True)
class GroupRegressionLearner(ClosedFormLearner):
    """Regresses the groups' logits on their mean rows, and blends in Um-AUC as far as that fails to explain them."""

    knowledge: Knowledge = field(default_factory=Knowledge)

    def solve(self, bags: Bags) -> Solved:
        basis, members = self.settings.basis(bags), self.settings.members(bags)
        z, used = members.normal_scores(bags.bag.numpy()), members.largest(basis.most_rows)
        means = basis.means(members.averaging()[used])
        if self.knowledge.rates is None:
            found = regress(means, _LOGITS_PER_SCORE * z[used], _NOISE_PER_ROW / members.sizes[used], basis.blocks)
        else:
            found = self._regress_rates(basis, self.knowledge.behind_the_rates(members), used, means)
        # Many groups give the regression its detail, and Um-AUC need only steady it. With few, the detail is Um-AUC's.
        least_ridge = min((len(z) / _GROUPS_FOR_RIDGE_1) ** 2, _HIGHEST_LEAST_RIDGE)
        umauc = solve_umauc(basis, members, z, size_power=0.25, least_ridge=least_ridge)[0]
        size = basis.deviation(found.coefficients)
        share = min(_MOST_UMAUC, (found.group_effect / _EQUAL_BLEND_AT) ** 2)
        blend = found.coefficients / size + share * umauc / basis.deviation(umauc)
        # Groups put the size of individuals' differences too high or too low by a factor of two or so, and too high
        # where much else sets them apart. So the estimate counts as much as the typical size does.
        deviation = np.sqrt(_TYPICAL_DEVIATION * size / (1 + found.group_effect))
        coefficients = blend * deviation / basis.deviation(blend)
        return Solved.of(basis, coefficients, found.errors * deviation / size, in_log_odds=True)

    def _regress_rates(self, basis: Basis, members: Membership, used: np.ndarray, means: np.ndarray) -> Regression:
        """A rate is a mean of probabilities, so the rows whose outcome is in doubt move it most.

        One Gauss-Newton step allows for that. It leaves the groups' own offsets out of the doubt, or it diverges.
        """
        assert self.knowledge.rates is not None
        rates, sizes = self.knowledge.rates[members.present], members.sizes
        overall = members.overall(rates)
        smoothed, steady = ((rates * sizes + n * overall) / (sizes + n) for n in (_PSEUDO_ROWS, _PSEUDO_ROWS_FOR_NOISE))
        share = 1.0 if self.settings.vector_widths else _BINOMIAL_SHARE  # Tuned apart, on two sets of sentences.
        noise = (share / (sizes * steady * (1 - steady)))[used]
        first = regress(means, logit(smoothed[used]), noise, basis.blocks).coefficients
        logits = basis.scores(first)
        logits += intercept(logits, members.weights, overall)
        offsets = logit_shift(logits, members.group, members.counts, smoothed, _WIDE_OFFSETS)
        means = basis.means(members.averaging(tilt=expit(logits) * expit(-logits) + 1e-12)[used])
        return regress(means, means @ first + offsets[used], noise, basis.blocks)


def regress(means: np.ndarray, logits: np.ndarray, noise: np.ndarray, blocks: list[np.ndarray]) -> Regression:
    """logit_g = b + μ_g·w + u_g + noise, with w ~ N(0, s²I) and u_g ~ N(0, τ²), averaged over s and τ by evidence.

    That prior spreads the credit over whatever tells groups apart. So each column then gets a shape, from its own
    regression and the joint one, and a second regression stretches the shapes, which lets a strong column lead.

    Args:
        means: (G, D). logits, noise: (G,), the second as variances. blocks: each column's share of the D.
    """
    noise = noise + _MISFIT**2
    joint, spread, group_effect = _average_by_evidence(means, logits, noise)
    precision = 1 / (noise + group_effect**2)
    rows, target = centred(means, precision), centred(logits, precision)
    shapes = [ridge_regression(rows[:, block], target, spread**-2) + joint[block] for block in blocks]
    typical = np.mean([np.linalg.norm(shape) for shape in shapes]) + 1e-12
    by_column = np.stack([rows[:, block] @ shape for block, shape in zip(blocks, shapes, strict=True)], 1) / typical
    stretches = ridge_regression(by_column, target, _STRETCH_RIDGE / spread**2) / typical
    coefficients = _JOINT_SHARE * joint
    for block, shape, stretch in zip(blocks, shapes, stretches, strict=True):
        coefficients[block] += (1 - _JOINT_SHARE) * stretch * shape
    return Regression(coefficients, Axes.of(rows).errors(spread), group_effect)


def _average_by_evidence(means: np.ndarray, logits: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The posterior means of w, s and τ."""
    span = Axes.of(centred(means, 1 / noise)).vectors
    reduced, solutions, evidence = means @ span, [], []
    for group_effect in _GROUP_EFFECTS:
        precision = 1 / (noise + group_effect**2)
        rows, target = centred(reduced, precision), centred(logits, precision)
        axes, moment = Axes.of(rows), rows.T @ target
        of_nothing = 0.5 * (np.log(precision).sum() - np.log(precision.sum()) - target @ target)
        evidence.append([of_nothing + axes.log_evidence(moment, spread) for spread in _SPREADS] + _LOG_PRIOR)
        solutions.append([axes.solve(moment, spread**-2) for spread in _SPREADS])
    posterior = softmax(evidence)
    mean = np.tensordot(posterior, solutions, 2)
    return span @ mean, float(posterior.sum(0) @ _SPREADS), float(posterior.sum(1) @ _GROUP_EFFECTS)
