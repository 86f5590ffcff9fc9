"""Tables of counts, in which a row stands for many people: the same few kinds of row recur, once in each group."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.sample import Sample
from umauc_lightning.errors import InputError
from umauc_lightning.tables.text import EVERYONE, words

_MOST_ROWS_TO_JUDGE, _FEWEST_COUNTED, _FEWEST_TO_ADD_UP, _NEARLY_ALL = 50_000, 2, 3, 0.9
_COUNT_WORDS = words("n count counts freq frequency people persons population pop residents number of total")


def is_table_of_counts(sample: Sample) -> bool:
    """Whether its weights are counts. It then refuses rows of totals, whose people would count twice."""
    if sample.weights is None or not isinstance(sample.rows, list):
        return False
    cells, group = _cells(sample)
    weights = sample.weights[: len(cells)]
    if np.bincount(group, weights).mean() < _FEWEST_COUNTED * np.bincount(group).mean():
        return False  # Weights that average 1 are a survey's.
    kinds = cells.loc[:, (cells.nunique() <= np.bincount(group).max()).to_numpy()]  # Not, say, each cell's mean income.
    if not any(_once_in_each_group(part, group) for part in (cells, kinds)):
        return False
    for name, column in kinds.items():
        if (level := _level_of_totals(column, group, weights)) is not None:
            raise InputError(
                f"The rows whose {name!r} is {level!r} are totals of the others, so their people would count twice. "
                "Remove them."
            )
    return True


def require_no_counts_unsaid(sample: Sample, stated: Collection[str]) -> None:
    """Without its weights, a table of counts would pass for a few people in each group."""
    if sample.weights is not None or not isinstance(sample.rows, list):
        return
    for name in (name for name in sample.rows[0].frame if name not in stated and set() < words(name) <= _COUNT_WORDS):
        cells, group = _cells(sample)
        if name in cells and _once_in_each_group(cells.drop(columns=name), group):
            raise InputError(
                f"This looks like a table of counts. If {name!r} says how many people a row stands for, pass "
                f"--weight {name!r}. If each row is one individual, pass --numeric {name!r}."
            )


def _cells(sample: Sample) -> tuple[pd.DataFrame, np.ndarray]:
    """Of the first rows: the columns that vary within groups, and each row's group."""
    assert isinstance(sample.rows, list)
    cells = pd.concat([part.frame[:_MOST_ROWS_TO_JUDGE] for part in sample.rows])[:_MOST_ROWS_TO_JUDGE]
    cells = cells.drop(columns=[*sample.spent_columns, sample.id_column], errors="ignore")
    group = sample.groups.of_row[: len(cells)]
    return cells.loc[:, (cells.groupby(group).nunique() > 1).any().to_numpy()], group


def _once_in_each_group(cells: pd.DataFrame, group: np.ndarray) -> bool:
    """Whether equal rows are common, but share a group far less often than they would by chance."""
    if cells.empty:
        return False
    kind = pd.util.hash_pandas_object(cells, index=False).to_numpy()
    shuffled = np.random.default_rng(0).permutation(group)
    found, by_chance = (pd.DataFrame({"group": one, "kind": kind}).duplicated().sum() for one in (group, shuffled))
    return 2 * len(set(kind)) <= len(kind) and 5 * found <= by_chance


def _level_of_totals(column: pd.Series, group: np.ndarray, weights: np.ndarray) -> str | None:
    """One that is the sum of the others in nearly every group; or that is the largest there, and is named as a total.

    The name decides where the parts overlap or some are suppressed.
    """
    people = pd.Series(weights).groupby([group, column.astype(str).to_numpy()]).sum().unstack(fill_value=0)
    for level, own in people.items():
        is_sum = np.isclose(2 * own, people.sum(axis=1), rtol=0.005) & (min(people.shape) >= _FEWEST_TO_ADD_UP)
        is_named = (own == people.max(axis=1)) & bool(EVERYONE.match(str(level)))
        if (is_sum | is_named).mean() >= _NEARLY_ALL:
            return str(level)
    return None
