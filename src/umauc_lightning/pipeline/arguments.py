"""The estimator's arguments, checked and turned into what the command gets from its files."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from umauc_lightning.data.sample import Groups
from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.table import Conventions
from umauc_lightning.readers.text import as_text, cell_text, fold_distinct


def as_groups(X: Any, y: Any, names: Any = None) -> Groups:
    """Without ``names``, each value of ``y`` is a group, and is its name."""
    values, written = _order_values(X, y)
    if names is None:
        _, first_row, of_row = np.unique(values, return_index=True, return_inverse=True)
        group_names = [cell_text(value) for value in written[first_row]]
    else:
        of_row, group_names = _named_groups(names, len(values))
        first_row = np.unique(of_row, return_index=True)[1]
        if len(uneven := np.unique(of_row[values != values[first_row][of_row]])):
            culprits = listing(group_names[index] for index in uneven)
            raise InputError(f"y must be equal within each of the groups, and has several values in {culprits}.")
    label = f"{y.name} " if isinstance(y, pd.Series) and y.name is not None else ""
    entries = [label + cell_text(value) for value in written[first_row]]
    return Groups.ordered(of_row, group_names, entries, values[first_row])


def as_list(setting: Any) -> list[Any]:
    """A setting that takes several values may be given one, or None."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, Iterable) and not isinstance(setting, str) else [setting]


def as_conventions(decimal: str | None, dates: str | None, missing: Any) -> Conventions:
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ','; got {decimal!r}.")
    if dates not in (None, "dmy", "mdy"):
        raise InputError(f"dates must be 'dmy' or 'mdy'; got {dates!r}.")
    return Conventions(decimal=decimal, dates=dates, missing=tuple(map(cell_text, as_list(missing))))


def _order_values(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """(N,) floats that are higher for a higher rate, and (N,) ``y`` as the user wrote it."""
    if y is None:
        raise InputError("UmAUCRanker requires y to be passed, but the target y is None.")
    is_ordinal = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and y.dtype.ordered
    written = np.asarray(y, dtype=object) if is_ordinal else column_or_1d(y, warn=True)
    check_consistent_length(X, written)
    try:
        values = np.asarray(pd.Series(y).cat.codes.replace(-1, np.nan) if is_ordinal else written).astype(float)
    except (TypeError, ValueError):
        raise InputError(
            "y must be numbers, higher where the row's group has a higher rate; not group names. Pass those as groups."
        ) from None
    if not np.isfinite(values).all():
        raise InputError("y contains NaN or infinity; every row needs the rate or the rank of its group.")
    if len(np.unique(values)) < 2:
        raise InputError(f"y has one value in all {len(values)} sample(s); ranking needs groups of at least two ranks.")
    return values, written


def _named_groups(names: Any, rows: int) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and each group's name. As in a file, letter case and spacing don't tell names apart."""
    shape = np.shape(names)
    if shape not in ((rows,), (rows, 1)):
        found = f"shape {shape}" if shape else repr(names)
        raise InputError(f"groups must hold a name for each of the {rows:,} rows; got {found}.")
    text = as_text(pd.Series(np.asarray(names, dtype=object).ravel(), dtype=object))
    if len(unnamed := np.flatnonzero(text == "")):
        raise InputError(f"groups has no name for {len(unnamed):,} of the rows; the first is at position {unnamed[0]}.")
    of_row, _, spellings = fold_distinct(text)
    return of_row, spellings
