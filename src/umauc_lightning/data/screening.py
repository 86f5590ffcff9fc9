"""Columns that would wreck the ranking, or add nothing to it."""

import re

import numpy as np
import pandas as pd

from umauc_lightning.data.columns import Column
from umauc_lightning.data.text import column_key

GROUP_LEVEL = 0.8
_ID_NAME = re.compile(r"(.*_)?(id|uuid|key|index|no|nr|number|ssn)|unnamed.*")
_FEWEST_ROWS_TO_JUDGE = 20


def is_uniform(column: Column) -> bool:
    return len(pd.unique(column.values)) < 2


def reason_to_leave_out(column: Column, group: np.ndarray) -> str | None:
    """``group`` is each row's group, numbered from 0."""
    if len(group) < _FEWEST_ROWS_TO_JUDGE:
        return None
    if _is_id_like(column):
        return "it looks like an id, with a different value in almost every row"
    if column.kind == "category":
        between = _predictability(column.values, group)
        if between < GROUP_LEVEL and _predictability(group, column.values) >= GROUP_LEVEL:
            return "each of its values belongs to one group, or nearly, so it gives the group away"
    else:
        between = max(_between_share(values, group) for values in (column.values, pd.Series(column.values).rank()))
    if between >= GROUP_LEVEL:
        return "it is constant or nearly constant within groups, so it gives the group away"
    return None


def is_missing_by_group(column: Column, group: np.ndarray) -> bool:
    return column.kind != "category" and _between_share(np.isnan(column.values), group) >= GROUP_LEVEL


def _is_id_like(column: Column) -> bool:
    if column.kind == "category":
        filled = len(column.values) - ("" in column.levels) * int((column.values == 0).sum())
        return len(column.levels) > max(_FEWEST_ROWS_TO_JUDGE / 2, 0.9 * filled)
    values = column.values[np.isfinite(column.values)]
    if column.kind == "date" or len(values) < _FEWEST_ROWS_TO_JUDGE or (values % 1).any():
        return False
    distinct = len(pd.unique(values))
    if _ID_NAME.fullmatch(column_key(column.name)):
        return distinct > 0.9 * len(values)
    return distinct == len(values) and np.ptp(values) < 3 * len(values)


def _between_share(values: np.ndarray | pd.Series, group: np.ndarray) -> float:
    """The share of the variance that lies between groups, corrected for chance."""
    values = np.asarray(values, dtype=float)
    known = np.isfinite(values)
    values, group = values[known], group[known]
    counts = np.bincount(group)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < _FEWEST_ROWS_TO_JUDGE / 2 or not np.ptp(values):
        return 0.0
    values = values / np.abs(values).max()
    residuals = values - (np.bincount(group, values) / np.maximum(counts, 1))[group]
    return float(1 - np.square(residuals).sum() / freedom / values.var(ddof=1))


def _predictability(target: np.ndarray, given: np.ndarray) -> float:
    """Cohen's κ for whether two rows that share ``given`` also share ``target``."""

    def pairs(codes: np.ndarray) -> float:
        counts = np.bincount(pd.factorize(codes)[0]).astype(float)
        return float(counts @ (counts - 1))

    chance = pairs(target) / (len(target) * (len(target) - 1))
    if chance == 1 or (sharing := pairs(given)) < _FEWEST_ROWS_TO_JUDGE:
        return 0.0
    return (pairs(given.astype(np.int64) * (target.max() + 1) + target) / sharing - chance) / (1 - chance)
