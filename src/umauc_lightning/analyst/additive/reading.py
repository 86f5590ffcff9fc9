"""What the posterior says of each column, and what would narrow it most."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import log_ndtr

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian, Observed
from umauc_lightning.analyst.additive.groups import Taught
from umauc_lightning.model.additive import Layout, Posterior

CLEAR = 1.645  # Standard deviations, which leave a sign a 5% chance of being wrong.
_LABELS, _WORTH_OF_A_LABEL = 100, 0.17  # The mean of p(1 − p).


@dataclass(frozen=True)
class Advice:
    """Knowing this, for labels of 100 random rows, would remove the share ``gain`` of the log odds' variance."""

    kind: Literal["rates", "labels", "breakdown", "direction"]
    column: int | None
    gain: float


def effect(posterior: Posterior, column: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a column adds to the log odds at its (n, width) ``inputs``, against its average; and the standard error."""
    layout, index = posterior.layout, column - posterior.layout.has_network
    level = index - len(layout.number_widths) - len(layout.vector_widths)
    if level >= 0:
        alone = Layout(level_counts=[layout.level_counts[level]])
    else:
        is_number = 0 <= index < len(layout.number_widths)
        alone = Layout(number_widths=[inputs.shape[1]]) if is_number else Layout(vector_widths=[inputs.shape[1]])
    block = layout.column == column
    functions = alone.functions(np.asarray(inputs, np.float32)) - posterior.centre[block]
    return functions @ posterior.mean[block], np.linalg.norm(functions @ posterior.factor[block], axis=1)


def clear_columns(belief: Gaussian, basis: Basis) -> np.ndarray:
    """For each column, whether the true effect clearly goes the way of the estimated one."""
    clear = np.zeros(len(basis.blocks), bool)
    for column, block in enumerate(basis.blocks):
        along = np.zeros(len(belief.mean))
        along[block] = basis.covariance[np.ix_(block, block)] @ belief.mean[block]
        clear[column] = belief.standing(along) > CLEAR
    return clear


def advise(belief: Gaussian, basis: Basis, evidence: Evidence, taught: Taught) -> list[Advice]:
    """The best of each kind, best first."""
    doubt, rows, layout = belief.covariance, basis.covariance, basis.layout
    unknown_offsets = taught.group_effect**2 if evidence.rates is None else 0.0
    total = np.sum(doubt * rows) + unknown_offsets + 1e-12
    labelled = belief.given(Observed(_LABELS * _WORTH_OF_A_LABEL * rows, 0 * belief.mean))
    options = [Advice("labels", None, float(np.sum((doubt - labelled.covariance) * rows) / total))]
    if evidence.rates is None:
        options.append(Advice("rates", None, float(unknown_offsets / total)))
    is_trait = (taught.traits > 0.5) | layout.has_network
    numbers = range(layout.has_network, layout.has_network + len(layout.number_widths))
    categories = range(len(basis.blocks) - len(layout.level_counts), len(basis.blocks))
    for column in (column for column in (*numbers, *categories) if is_trait[basis.blocks[column]].any()):
        # A breakdown shows the covariance of the log odds with the column's functions, and a direction one sign.
        shown = rows[basis.blocks[column]] / np.sqrt(rows.diagonal()[basis.blocks[column], None])
        spread = shown @ doubt
        removed = spread @ rows @ spread.T
        variances = spread @ shown.T + np.eye(len(shown)) / (_WORTH_OF_A_LABEL * evidence.groups.sizes.sum())
        options.append(Advice("breakdown", column, float(np.trace(np.linalg.solve(variances, removed)) / total)))
        if not evidence.directions and (column in numbers or len(shown) == 1):
            z = belief.standing(shown[-1])
            by_sign = np.exp(-(z**2) - log_ndtr(z) - log_ndtr(-z)) / (2 * np.pi)
            options.append(Advice("direction", column, float(by_sign * removed[-1, -1] / variances[-1, -1] / total)))
    best = {option.kind: option for option in sorted(options, key=lambda option: option.gain)}
    return sorted(best.values(), key=lambda option: -option.gain)
