"""The estimator's arguments, checked and turned into what the command gets from its files."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d

from umauc_lightning.analyst.inputs.sample import Groups, KnownDirection, Sample
from umauc_lightning.errors import InputError, listing, require_integer
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.table import Conventions, Table, as_table, require_known_codes
from umauc_lightning.tables.text import cell_text, flat_text, fold_distinct


def as_sample(X: Any, y: Any, are_rates: bool, id_column: str | None, conventions: Conventions, **given: Any) -> Sample:
    """``X`` is validated. ``given`` are the other arguments of `UmAUCRanker.fit`."""
    groups = as_groups(X, y, given["groups"], are_rates)
    rows: np.ndarray | ImagePaths | list[Table]
    if np.ndim(X) == 2:
        rows = [replace(as_table(X), conventions=conventions)]
        require_known_codes(conventions, rows)
    elif id_column is not None or conventions != Conventions():
        raise InputError("id_column, missing, decimal and dates are for tables, and X holds images.")
    else:
        rows = ImagePaths.among(X) or X
    at_position = dict(enumerate(rows[0].frame if isinstance(rows, list) else ()))
    return Sample(
        rows=rows,
        groups=groups,
        id_column=id_column,
        labels=_as_labels(given["labels"], len(groups.of_row)),
        weights=as_numbers("weights", given["weights"], len(groups.of_row)),
        weight_column=str(getattr(given["weights"], "name", None) or "") or None,
        breakdowns=_as_breakdowns(given["breakdowns"], at_position),
        directions=_as_directions(given["directions"], at_position),
    )


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        require_integer("random_state", int(random_state), 0)
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def require_aligned(X: Any, **arguments: Any) -> None:
    """Refuses a Series that has the index of ``X`` in another order, as after sorting only one of them."""
    if not (isinstance(X, pd.DataFrame | pd.Series) and X.index.is_unique):
        return
    for name, values in arguments.items():
        if isinstance(values, pd.Series) and not values.index.equals(X.index) and X.index.isin(values.index).all():
            raise InputError(
                f"{name} has the index of X in another order. Pass {name}.loc[X.index] to match rows by their index, "
                f"or {name}.to_numpy() to match them by position."
            )


def as_groups(X: Any, y: Any, names: Any = None, are_rates: bool = False) -> Groups:
    """Without ``names``, each value of ``y`` is a group, and is its name."""
    values, written = _order_values(X, y)
    if are_rates and (isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and y.dtype.ordered):
        raise InputError("With rates=True, y must be numbers from 0 to 1, not ordered categories.")
    if are_rates and (values.min() < 0 or values.max() > 1):
        raise InputError(
            f"With rates=True, y is the share of positives in each row's group, from 0 to 1; got {values.min():g} to "
            f"{values.max():g}. Divide counts by their totals, and percentages by 100."
        )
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
    groups = Groups.ordered(of_row, group_names, entries, values[first_row], values[first_row] if are_rates else None)
    return replace(groups, header=None if names is None else str(getattr(names, "name", None) or ""))


def as_column(name: str, values: Any, rows: int) -> pd.Series | None:
    if values is None:
        return None
    if np.shape(values) not in ((rows,), (rows, 1)):
        raise InputError(f"{name} must hold a value for each of the {rows:,} rows; got shape {np.shape(values)}.")
    return pd.Series(values) if np.ndim(values) == 1 else pd.DataFrame(values).iloc[:, 0]


def as_numbers(name: str, values: Any, rows: int, meant: str = "numbers") -> np.ndarray | None:
    """(N,) floats, with NaN for None and pandas' missing values."""
    if (column := as_column(name, values, rows)) is None:
        return None
    cells = column.to_numpy()
    try:
        return np.where(pd.isna(cells), np.nan, cells).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be {meant}: {error}.") from None


def _as_labels(labels: Any, rows: int) -> np.ndarray | None:
    values = as_numbers("labels", labels, rows, "1, 0, or NaN where unknown")
    if values is not None and len(others := np.setdiff1d(values[~np.isnan(values)], [0, 1])):
        raise InputError(f"labels must be 1, 0, or NaN where unknown; got {listing(map(cell_text, others))}.")
    return values


def _as_breakdowns(breakdowns: Any, at_position: dict[int, str]) -> dict[str, dict[str, float]]:
    try:
        return {
            at_position.get(column, str(column)): {_level(level): float(rate) for level, rate in rates.items()}
            for column, rates in ({} if breakdowns is None else breakdowns).items()
        }
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            "breakdowns must give a rate for each level of a column, as in {'sex': {'f': 0.38, 'm': 0.46}}."
        ) from None


def _as_directions(directions: Any, at_position: dict[int, str]) -> list[KnownDirection]:
    expected = "directions must give 1 or -1 for a column or its levels, as in {'bmi': 1, 'smoker': {'yes': 1}}"
    if not hasattr(directions := {} if directions is None else directions, "items"):
        raise InputError(f"{expected}; got {directions!r}.")
    found = []
    for column, given in directions.items():
        signs = [(_level(level), sign) for level, sign in given.items()] if hasattr(given, "items") else [(None, given)]
        for level, sign in signs:
            if not isinstance(sign, Real) or abs(float(sign)) != 1:
                raise InputError(f"{expected}; got {given!r} for {column!r}.")
            found.append(KnownDirection(at_position.get(column, str(column)), level, int(float(sign))))
    return found


def _level(level: Any) -> str:
    """As a file would write it. A pair of numbers is a range."""
    if isinstance(level, pd.Interval | tuple):
        ends = (level.left, level.right) if isinstance(level, pd.Interval) else level
        opening, closing = (str(level)[0], str(level)[-1]) if isinstance(level, pd.Interval) else "[]"
        return opening + ", ".join(map(cell_text, ends)) + closing
    return cell_text(level)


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
    text = flat_text(names)
    if len(unnamed := np.flatnonzero(text == "")):
        raise InputError(f"groups has no name for {len(unnamed):,} of the rows; the first is at position {unnamed[0]}.")
    of_row, _, spellings = fold_distinct(text)
    return of_row, spellings
