"""Dividing rows into the subgroups that ``by`` names."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.people import FEWEST_PEOPLE
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import Model
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import as_text, column_key, fold, fold_distinct, joined

MISSING = "(missing)"
_MOST_LEVELS_OF_A_NUMBER = 12


def named_columns(by: str | None, path: Path) -> list[str]:
    """The arrays to read for ``by`` from an .npz file. A table is read whole."""
    return by.partition("=")[0].split(",") if by and path.suffix.lower() == ".npz" else []


def read_subgroups(table: Table, by: str, model: Model) -> pd.Series:
    """A categorical Series, for ``race``, ``race,sex``, ``race=white`` or ``age=45,65``.

    An amount with many values is cut near its quartiles, unless the cuts are given, and dates into years or months.
    """
    name, _, stated = (by, "", "") if table.has(by) else by.partition("=")
    if len(names := table.split(name)) > 1 and not stated:
        return as_levels(joined([read_subgroups(table, one, model).astype(str) for one in names]))
    cells = table.column(name)
    levels = as_levels(table.text(name) if cells.name in table.labels else cells)
    if not stated and len(levels.cat.categories) <= _MOST_LEVELS_OF_A_NUMBER:
        return levels
    (column,), _ = read_columns([table], [str(cells.name)])
    if column.kind == "number" and stated:
        return _ranges(column.values, _cuts(stated, by), column.name)
    if stated:
        if not (is_it := as_text(levels).map(fold) == fold(stated)).any():
            raise InputError(f"The subgroup {by!r} is empty. The column has {listing(levels.cat.categories)}.")
        return as_levels(pd.Series(np.where(is_it, stated, "others"), name=cells.name))
    if column.kind == "date":
        days = pd.Series(pd.to_datetime(column.values, unit="D"), name=cells.name)
        return as_levels(days.dt.strftime("%Y" if days.dt.year.nunique() > 2 else "%Y-%m"))
    features = model.encoder.features if isinstance(model.encoder, TableEncoder) else []
    is_amount = any(one.kind == "number" and column_key(one.name) == column_key(cells.name) for one in features)
    # Other whole numbers may be codes, unless there are too many to show.
    is_amount |= len(cells) < FEWEST_PEOPLE * len(levels.cat.categories) or np.nansum(column.values % 1) > 0
    if column.kind == "number" and is_amount:
        return _ranges(column.values, _round_quartiles(column.values), column.name)
    return levels


def as_levels(values: pd.Series, may_be_empty: bool = False) -> pd.Series:
    """Texts that differ only in case or spacing are one level. Other values stay as they are."""
    if pd.api.types.is_bool_dtype(values):
        values = values.astype(pd.CategoricalDtype([False, True]))
    elif values.dtype == object or isinstance(values.dtype, pd.StringDtype):
        codes, _, spellings = fold_distinct(values)
        values = pd.Series(np.array([spelling or None for spelling in spellings], object)[codes], name=values.name)
    levels = values.astype("category").reset_index(drop=True)
    if levels.isna().any():
        levels = levels.cat.add_categories(MISSING).fillna(MISSING)
    if not may_be_empty and (empty := [level for level, count in levels.value_counts().items() if not count]):
        raise InputError(f"The subgroup {listing(empty)} is empty: no row is in it.")
    return levels


def _cuts(stated: str, by: str) -> list[float]:
    cuts = pd.to_numeric(pd.Series(stated.split(",")), errors="coerce")
    if cuts.isna().any():
        raise InputError(f"{by!r}: that column holds numbers, so give the values to cut it at, as in age=45,65.")
    return sorted(set(cuts))


def _round_quartiles(values: np.ndarray) -> list[float]:
    """Rounded, since an exact cut is one person's value."""
    distinct = np.unique(values[np.isfinite(values)])
    low, high = np.quantile(distinct, [0.25, 0.75])
    cuts = np.nanquantile(values, [0.25, 0.5, 0.75]).round(-math.floor(math.log10((high - low) / 4)))
    above = np.searchsorted(distinct, cuts)  # Cuts with no value between them would leave a range empty.
    kept = {place: cut for place, cut in zip(above, cuts, strict=True) if 0 < place < len(distinct)}
    return list(kept.values()) or [distinct[1]]


def _ranges(values: np.ndarray, cuts: list[float], name: str) -> pd.Series:
    ends = [f"{cut:.12g}" for cut in cuts]
    labels = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} and over"]
    return as_levels(pd.Series(pd.cut(values, [-np.inf, *cuts, np.inf], right=False, labels=labels), name=name))
