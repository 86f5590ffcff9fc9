"""For tables: Um-AUC with an additive model, which needs no gradient loop."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from umauc_lightning.analyst.learners.base import Learner, Trial
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.core.bags import Bags, Split
from umauc_lightning.core.ridge import Axes
from umauc_lightning.training.fit import Fitted

_RIDGE_FACTORS = 2.0 ** np.arange(10)


@dataclass(frozen=True)
class Solved(Fitted):
    """An additive model with what it was solved from.

    Attributes:
        coefficients: (D,) of the ``basis``.
        errors: (draws, D) how far off they may be.
        in_log_odds: whether the scores' scale is that of log odds.
    """

    basis: Basis
    coefficients: np.ndarray
    errors: np.ndarray
    in_log_odds: bool

    @classmethod
    def of(cls, basis: Basis, coefficients: np.ndarray, errors: np.ndarray, in_log_odds: bool) -> "Solved":
        return cls(
            scorer=basis.scorer(coefficients),
            history=[],
            epoch=0,
            estimated_priors=None,
            device="cpu",
            basis=basis,
            coefficients=coefficients,
            errors=errors,
            in_log_odds=in_log_odds,
        )


class ClosedFormLearner(Learner):
    network = "an additive model"
    is_additive = True

    def train(self, bags: Bags, split: Split | None) -> Trial:
        return Trial(self.solve(bags if split is None else split.training), recipe=None)

    def refit(self, bags: Bags, trial: Trial) -> Fitted:
        return self.solve(bags)

    def solve(self, bags: Bags) -> Solved:
        basis, members = self.settings.basis(bags), self.settings.members(bags)
        coefficients, errors = solve_umauc(basis, members, members.normal_scores(bags.bag.numpy()))
        deviation = basis.deviation(coefficients)
        return Solved.of(basis, coefficients / deviation, errors / deviation, in_log_odds=False)


def solve_umauc(
    basis: Basis, members: Membership, z: np.ndarray, size_power: float = 0.5, least_ridge: float = 0.1
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients w ∝ (Σ + λI)⁻¹ Σ_g n_g^power·z_g·μ_g, and draws of their errors.

    For a linear score, Um-AUC's square loss is a ridge regression of the groups' rank scores z on their rows.
    Σ is the rows' covariance, and μ_g a group's mean. A power below 1 keeps a few large groups from deciding.
    The ridge λ is the likeliest under that regression, so it grows where rows are few.
    """
    pull = members.sizes**size_power
    pull = pull * (z - np.average(z, weights=pull))
    pull /= np.sqrt(pull**2 @ (1 / members.sizes))  # The moment's noise is then that of one row.
    per_row = (pull / members.sizes)[members.group] * members.counts
    # Pulls sum to 0, so the moment is the difference of two means.
    sides = np.stack([per_row.clip(min=0), -per_row.clip(max=0)])
    higher, lower = basis.means(sparse.csc_matrix((sides / sides.sum(1, keepdims=True)).astype(np.float32)))
    rows = members.sizes.sum()
    moment = (higher - lower) * sides[0].sum() * np.sqrt(rows)
    axes = Axes(basis.covariance.energies * rows, basis.covariance.vectors)
    spread = max((rows * least_ridge * _RIDGE_FACTORS) ** -0.5, key=lambda spread: axes.log_evidence(moment, spread))
    return axes.solve(moment, spread**-2), axes.errors(spread)
