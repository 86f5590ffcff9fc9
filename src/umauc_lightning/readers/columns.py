"""What kind of values a column holds, and those values."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError
from umauc_lightning.readers.dates import FIRST_SHORT_YEAR, date_share, has_short_years, read_dates
from umauc_lightning.readers.numbers import (
    Numbers,
    is_missing,
    is_numeric,
    read_numbers,
    readable_share,
    with_decimal_mark,
)
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.text import MISSING, as_text, fold, fold_distinct

log = logging.getLogger(__name__)
Kind = Literal["number", "date", "category"]
_SAMPLE = 2_000
# With this share readable, the rest are slips to point out, and no reason to take the column as categories.
_MOSTLY = 0.8
_SYNONYMS = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Column:
    """``values`` are floats with NaN for missing, or for a category, indices into ``levels``, where "" is missing."""

    name: str
    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    percent: bool = False


def read_columns(
    parts: Sequence[Table], names: list[str], categorical: Collection[str] = ()
) -> tuple[list[Column], Conventions]:
    """The columns of ``parts`` one after another, each part read by its own conventions; and those of the first."""

    def whole(name: str) -> pd.Series:
        return pd.concat([part.frame[name] for part in parts])

    kinds = {name: "category" if name in categorical else _infer_kind(whole(name), parts[0]) for name in names}
    parts = [with_decimal_mark(part, [name for name in names if kinds[name] == "number"]) for part in parts]
    columns = []
    for name, kind in kinds.items():
        if kind == "category":
            column = Column(name, kind, *read_categories(whole(name), parts[0]))
        else:
            column, parts = _read(parts, name, kind)
        columns.append(column)
    return columns, parts[0].conventions


def _read(parts: Sequence[Table], name: str, kind: Kind) -> tuple[Column, list[Table]]:
    """The column, and ``parts`` with the order of day and month that it showed."""
    pieces = [(read_numbers if kind == "number" else read_dates)(part.frame[name], part) for part in parts]
    for numbers, part in zip(pieces, parts, strict=True):
        advice = f"Mend that, or pass --missing VALUE if it means missing, or --categorical {name!r}."
        require_readable(numbers, part.frame[name], part, kind, advice)
    if kind == "date" and any(has_short_years(part.frame[name]) for part in parts):
        log.warning("Column %r: two-digit years are read as %d to %d.", name, FIRST_SHORT_YEAR, FIRST_SHORT_YEAR + 99)
    values = np.concatenate([numbers.values for numbers in pieces])
    column = Column(name, kind, values, percent=any(numbers.percent.any() for numbers in pieces))
    return column, [
        part.written(dates=part.conventions.dates or numbers.day_order)
        for numbers, part in zip(pieces, parts, strict=True)
    ]


def read_categories(column: pd.Series, table: Table) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's index, and the sorted levels that it points into."""
    codes, keys, _ = fold_distinct(column)
    missing = MISSING | {fold(spelling) for spelling in table.conventions.missing}
    bare = ["" if key in missing else key.removesuffix(".") for key in keys]
    names = np.array([_SYNONYMS.get(key, key) for key in bare], dtype=object)
    merged, levels = pd.factorize(names, sort=True)
    return merged[codes], tuple(levels)


def require_readable(numbers: Numbers, column: pd.Series, table: Table, kind: str, advice: str) -> None:
    if numbers.unreadable.any():
        raise InputError(f"{table.culprits(column, numbers.unreadable)} cannot be read as a {kind}. {advice}")
    plain = ~numbers.percent & (np.nan_to_num(numbers.values) != 0)
    if numbers.percent.any() and plain.any():
        raise InputError(
            f"{table.culprits(column, plain)} has no % sign, where other cells do. Write them all one way."
        )


def _infer_kind(column: pd.Series, table: Table) -> Kind:
    if is_numeric(column):
        return "number"
    if column.dtype.kind == "M":
        return "date"
    if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    text = as_text(column)
    text = text[~is_missing(text, table)]
    sample = text.iloc[:: max(1, len(text) // _SAMPLE)]
    if sample.empty or sample.str.fullmatch(r"0\d+").any():  # Leading zeros mark a code, such as 06037.
        return "category"
    if readable_share(sample) >= _MOSTLY:
        return "number"
    return "date" if date_share(sample) >= _MOSTLY else "category"
