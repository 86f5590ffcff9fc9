"""Subgroups' rates, with 90% intervals and with the bounds that the known rates force.

A cell is the people of one subgroup in one group. Its rate is the mean of their probabilities, and its error, to first
order, the sum of independent parts:

- the posterior's doubt about the coefficients;
- an effect of the subgroup itself, which is largest where the model's columns cannot tell who is in it;
- an effect of the cell, and the luck of its people;
- the group's own effect.

Where the rows are the very people whose rate is known, the errors of a group's cells must cancel. That removes the
last part, shrinks the others, and gives the bounds of Duncan and Davis (1953).
"""

import warnings

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.special import expit

from umauc_lightning.analyst.additive import logit_shift
from umauc_lightning.analyst.answers.subgroups import as_levels
from umauc_lightning.analyst.inputs.evidence import require_weights
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.additive import Posterior
from umauc_lightning.model.trained import Model

EVERYONE = "everyone"
FIGURES = ["rate", "low", "high", "least", "most"]
_Z = 1.645
_ROUNDING = 1e-9
_MOST_ROWS_TO_REGRESS = 5_000
# Deviations, in log odds, of what the posterior leaves out.
_SUBGROUP_EFFECT = 0.2  # Of any subgroup. Labels outweigh it.
_UNSEEN_EFFECT = 0.7  # Of one that has nothing to do with the model's columns.
_CELL_EFFECT, _CELL_SHARE_OF_GROUP_EFFECT = 0.15, 0.4  # Of a subgroup in one group.


def require_estimates(model: Model) -> Posterior:
    if model.posterior is None:
        raise InputError(
            "This model holds no posterior, so it cannot say how sure an estimate is. An earlier release or a "
            "research run made it. Fit it again with `umauc fit` or UmAUCRanker."
        )
    if not model.log_odds:
        raise InputError(
            "This model knows only the order of the groups, which cannot give a rate. Fit it with the groups' rates "
            "(--of, or rates=True in Python), or with some true outcomes."
        )
    return model.posterior


def estimate_rates(
    model: Model,
    inputs: np.ndarray,
    subgroups: pd.Series | None,
    groups: pd.Series | None = None,
    weights: np.ndarray | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each subgroup, and one for each group and subgroup, from `Model.inputs` and the rows' names."""
    posterior = require_estimates(model)
    assert model.additive is not None
    if not len(inputs):
        raise InputError("There are no rows to estimate a rate for.")
    if weights is None and model.weights_are_counts:
        raise InputError("This model was fitted on counts. Give each row's with --weight, even if all are 1.")
    weights = np.ones(len(inputs)) if weights is None else require_weights(weights)
    subgroups = as_levels(pd.Series(EVERYONE, range(len(inputs))) if subgroups is None else subgroups)
    groups = None if groups is None else as_levels(groups, may_be_empty=True)
    level = subgroups.cat.codes.to_numpy(int)
    group = np.zeros(len(inputs), int) if groups is None else groups.cat.codes.to_numpy(int)
    if len(empty := subgroups.cat.categories[np.bincount(level, weights) == 0]):
        raise InputError(f"The subgroup {listing(empty)} is empty: all its weights are 0.")
    used = weights > 0
    inputs, level, group, weights = inputs[used], level[used], group[used], weights[used]
    scores = model.additive.score(inputs)
    rates, offsets, offset_errors = _what_is_known(model, groups, group, scores, weights)
    chances = _matched(scores + offsets[group], group, weights, rates)

    keys, cell = np.unique(group * len(subgroups.cat.categories) + level, return_inverse=True)
    of_group, of_level = np.divmod(keys, len(subgroups.cat.categories))

    def in_group(values: np.ndarray) -> np.ndarray:
        return _sums(of_group, values)[of_group]

    def net(variances: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Of independent errors, once each cell has given up its share of their sum in its group."""
        return (1 - shares) ** 2 * variances + shares**2 * (in_group(variances) - variances)

    # Errors are in cases. A slope is how many a cell gains for each unit of log odds.
    slope_of_row = weights * np.maximum(chances * (1 - chances), _ROUNDING)
    size, slope = np.bincount(cell, weights), np.bincount(cell, slope_of_row)
    luck = slope if model.weights_are_counts else np.bincount(cell, slope_of_row * weights)
    rate, share = rates[of_group], slope / in_group(slope)
    absorbed = np.where(np.isnan(rate), 0, share)
    loadings = _loadings(posterior, inputs, cell, slope_of_row)
    own_effect = _subgroup_deviations(model, inputs, level, weights, slope_of_row)[of_level]
    shared = np.c_[loadings - absorbed[:, None] * in_group(loadings), (1 - share) * slope * own_effect]
    if model.label_count and not model.knows_rates:  # Only the labels then give the overall rate.
        shared = np.c_[shared, slope / np.sqrt(model.label_count * slope.sum() / size.sum())]
    slack = _rounding(rates, np.bincount(group, weights))
    alone = net(luck, absorbed) + np.where(np.isnan(rate), offset_errors[of_group] * slope, slack * size / 3**0.5) ** 2
    if groups is not None:
        cell_effect = np.hypot(_CELL_EFFECT, _CELL_SHARE_OF_GROUP_EFFECT * posterior.group_spread)
        alone += net((cell_effect * slope) ** 2, share)
    cells = pd.DataFrame(
        {
            "people": size if model.weights_are_counts else np.bincount(cell),
            "size": size,
            "cases": np.bincount(cell, weights * chances),
            "least": np.fmax(0, size - (1 - rate + slack) * in_group(size)),
            "most": np.fmin(size, (rate + slack) * in_group(size)),
            "variance": alone,
        }
    )
    overall = _figures(cells.groupby(of_level).sum(), _sums(of_level, shared))
    overall.index = subgroups.cat.categories.rename(subgroups.name)
    names = pd.Index([""]) if groups is None else groups.cat.categories.rename(groups.name)
    within = _figures(cells, shared).set_axis(pd.MultiIndex.from_arrays([names[of_group], overall.index[of_level]]))
    return overall, within


def _what_is_known(
    model: Model, groups: pd.Series | None, group: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each group: its rate, if these are the people whose rate it is, or else NaN; its offset; and that's error."""
    assert model.posterior is not None
    known, spread, people = model.groups, model.posterior.group_spread, np.bincount(group, weights)
    if known is None or known.rates is None:
        return np.full(len(people), np.nan), np.zeros(len(people)), np.full(len(people), spread)
    stored = np.array([known.sizes, known.mean_scores, known.rates, known.offsets, model.posterior.offset_errors])
    if groups is None:  # Everyone is one group.
        stored = np.c_[[stored[0].sum(), *np.average(stored[1:3], axis=1, weights=stored[0]), 0, spread]]
    index = np.zeros(1, int) if groups is None else known.find(groups.cat.categories[: len(people)].to_series())
    sizes, mean_scores, rates, offsets, errors = stored[:, index]
    means, is_new = np.bincount(group, weights * scores) / np.maximum(people, _ROUNDING), index < 0
    is_whole = ~is_new & np.isclose(people, sizes, rtol=1e-6) & (np.abs(means - mean_scores) < 1e-3)
    if is_new.all():
        warnings.warn("None of these groups was seen in training, so no known rate counts.", stacklevel=4)
    offsets[is_new], errors[is_new] = 0, spread
    if is_new.any() and (is_whole | is_new | (people == 0)).all():  # The new groups are then probably whole too.
        offsets[is_new], errors[is_new] = _predicted_offsets(means[is_new], stored[1], stored[3], stored[4], spread)
    return np.where(is_whole, rates, np.nan), offsets, errors


def _rounding(rates: np.ndarray, people: np.ndarray) -> float:
    """How far published rates may be from the true ones: half of their last digit, unless they make whole cases."""
    rates, cases = rates[np.isfinite(rates)], (rates * people)[np.isfinite(rates)]
    if np.allclose(cases, cases.round(), rtol=0, atol=1e-6):
        return 0.0
    places = (one for one in range(2, 8) if np.allclose(rates, rates.round(one), rtol=0, atol=1e-12))
    return 0.5 * 10.0 ** -next(places, np.inf)


def _predicted_offsets(
    new_scores: np.ndarray, mean_scores: np.ndarray, offsets: np.ndarray, errors: np.ndarray, spread: float
) -> tuple[np.ndarray, float]:
    """And their error, from a ridge regression of the known groups' offsets on their mean scores."""
    precision = 1 / (spread**2 + errors**2)
    centre = np.average(mean_scores, weights=precision)
    slope = (precision * offsets) @ (mean_scores - centre) / (precision @ (mean_scores - centre) ** 2 + 1)
    after, before = (precision @ (left**2 + errors**2) for left in (offsets - slope * (mean_scores - centre), offsets))
    return slope * (new_scores - centre), spread * np.sqrt(after / before * (1 + 2 / len(offsets)))


def _matched(log_odds: np.ndarray, group: np.ndarray, weights: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Probabilities, shifted in each group that has a rate until they average it."""
    counted = weights * np.isfinite(rates)[group] / np.bincount(group, weights)[group] / _ROUNDING
    return expit(log_odds + logit_shift(log_odds, group, counted, np.nan_to_num(rates))[group])


def _sums(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.bincount` for rows of values too."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values


def _loadings(posterior: Posterior, inputs: np.ndarray, cell: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(cells, r): the cases that each of the posterior's independent normals adds."""
    totals, order = np.zeros((cell.max() + 1, posterior.factor.shape[1])), np.argsort(cell)
    for rows in (order[chunk] for chunk in posterior.layout.chunks(len(inputs))):
        first, last = cell[rows[[0, -1]]]
        effects = posterior.effects(inputs[rows], posterior.factor)
        totals[first : last + 1] += _sums(cell[rows] - first, slopes[rows, None] * effects)
    return totals


def _subgroup_deviations(
    model: Model, inputs: np.ndarray, level: np.ndarray, weights: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Of each subgroup's own effect. It is unseen as far as a regression on the model's functions cannot find it."""
    assert model.posterior is not None
    rows = np.random.default_rng(0).permutation(len(inputs))[:_MOST_ROWS_TO_REGRESS]
    effects = model.posterior.effects(inputs[rows], model.posterior.factor)
    basis = linalg.orth(effects - effects.mean(0), rcond=1e-5)
    count = np.bincount(level[rows], minlength=level.max() + 1)
    explained = np.zeros(len(count))
    explained[: level[rows].max() + 1] = (_sums(level[rows], basis) ** 2).sum(1)
    unseen = 1 - explained / np.maximum(count * (1 - count / len(rows)), _ROUNDING)
    unseen = np.clip(unseen * len(rows) / max(len(rows) - basis.shape[1], 1), 0, 1)
    inside = np.bincount(level, slopes) / weights.sum()
    taught = model.label_count * inside * (1 - inside / inside.sum())
    return np.sqrt(1 / (_SUBGROUP_EFFECT**-2 + taught) + (_UNSEEN_EFFECT * unseen) ** 2)


def _figures(cells: pd.DataFrame, shared: np.ndarray) -> pd.DataFrame:
    """The interval is normal in the arcsine of the place between the bounds, and reaches half a person further."""
    people, size, cases, least, most, variance = (
        cells[["people", "size", "cases", "least", "most", "variance"]].to_numpy().T
    )
    rate, least, most = cases / size, least / size, most / size
    error = np.sqrt(variance + np.einsum("cr,cr->c", shared, shared)) / size
    least, most = (least - _ROUNDING).clip(0, 1), (most + _ROUNDING).clip(0, 1)
    rate, room = rate.clip(least, most), most - least
    angle = np.arcsin(np.sqrt((rate - least) / room))
    reach, half = _Z * error / (room * np.sin(2 * angle) + _ROUNDING), 0.5 / people
    low = least + room * np.sin((angle - reach).clip(0, np.pi / 2)) ** 2 - half
    high = least + room * np.sin((angle + reach).clip(0, np.pi / 2)) ** 2 + half
    figures = dict(zip(FIGURES, (rate, low.clip(least), high.clip(None, most), least, most), strict=True))
    return pd.DataFrame({**figures, "people": people.round().astype(int)})
