"""A table in memory, with what is known of how it was written."""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.limits import require_columns
from umauc_lightning.tables.text import as_text, cell_text, column_key


@dataclass(frozen=True)
class Conventions:
    """How a file is written. A reader returns a copy that holds what the file showed of the rest.

    Attributes:
        decimal, dates: ``"."`` or ``","``, and ``"dmy"``, ``"mdy"`` or ``"ymd"``, as the user gave them.
        missing: more spellings of a missing value, each ``VALUE`` or ``COLUMN=VALUE``.
        sheet: the sheet to read, in a workbook.
        seen_decimal, seen_dates: what the file's plain columns showed, which settles its doubtful ones.
        zero: the marks that stand for zero among rates.
        shared: whether the flags were given for two files, so that one which cannot be this file's is the other's.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    seen_decimal: str | None = None
    seen_dates: str | None = None
    zero: tuple[str, ...] = ()
    shared: bool = False

    def codes(self, name: object) -> list[str]:
        """The user's spellings of a missing value that hold in the column ``name``."""
        parts = [code.rpartition("=") for code in self.missing]
        own = [value for column, _, value in parts if column and column_key(column) == column_key(name)]
        return [*self.missing, *own]


@dataclass
class Table:
    """Cells from text files stay text here. For a file, the frame's index holds line numbers.

    Columns that share a name are told apart as ``name (1)`` and ``name (2)``.

    Attributes:
        labels: by column, the value labels of a Stata, SPSS or SAS file.
        headings: by column, its cells in a header of several rows, from the top.
        captions: its title and its footnotes.
    """

    frame: pd.DataFrame
    source: str = "The table"
    conventions: Conventions = field(default_factory=Conventions)
    has_header: bool = True
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    headings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    captions: Sequence[str] = ()

    def __post_init__(self) -> None:
        require_columns(self.frame.shape[1], self.source)
        while (keys := pd.Index(map(column_key, self.frame.columns))).has_duplicates:
            numbers = (keys.to_series().groupby(level=0).cumcount() + 1).map(" ({})".format)
            names = self.frame.columns + numbers.where(keys.duplicated(keep=False), "").to_numpy()
            self.frame = self.frame.set_axis(names, axis=1)
        self._names = dict(zip(keys, self.frame.columns, strict=True))

    def written(self, **found: Any) -> "Table":
        """The same cells, with more known of their conventions."""
        table = copy(self)
        table.conventions = replace(self.conventions, **found)
        return table

    def heading(self, name: str) -> tuple[str, ...]:
        shared_name = re.sub(r" \(\d+\)$", "", name)
        return self.headings.get(name) or self.headings.get(shared_name) or (shared_name,)

    def _aliases(self, name: str) -> set[str]:
        return {column_key(" ".join(some)) for count in (1, 2, 3) for some in combinations(self.heading(name), count)}

    def named(self, name: str) -> list[str]:
        """The columns called ``name`` in any letter case, by some rows of the header, or with none by position."""
        key = column_key(name)
        found = [self._names[key] for key in (key, f"column_{name}") if key in self._names][:1]
        return found or [own for own in self._names.values() if key in self._aliases(str(own))]

    def has(self, name: str) -> bool:
        return bool(self.named(name))

    def split(self, flag: str) -> list[str]:
        """A flag may list several columns, unless the commas are part of one's name."""
        return [flag] if self.has(flag) else [name.strip() for name in flag.split(",")]

    def column(self, name: str) -> pd.Series:
        if not (found := self.named(name)):
            close = get_close_matches(column_key(name), self._names, n=1)
            hint = f" Did you mean {self._names[close[0]]!r}?" if close else ""
            raise InputError(f"{self.source} has no column {name!r}.{hint} Its columns are {listing(self.frame, 20)}.")
        if not all(self.frame[other].equals(self.frame[found[0]]) for other in found[1:]):
            raise InputError(f"{self.source} has {len(found)} columns called {name!r}. Name one: {listing(found)}.")
        return self.frame[found[0]]

    def text(self, name: str) -> pd.Series:
        """The column as text, with its value labels in place of their codes."""
        column = self.column(name)
        labels = {cell_text(code): label for code, label in self.labels.get(column.name, {}).items()}
        return as_text(column).map(lambda cell: labels.get(cell, cell)).pipe(as_text) if labels else as_text(column)

    def culprits(self, column: pd.Series, chosen: Any) -> str:
        """``people.csv, column 'age': 'ten' (row 4) and 2 more``, for the cells that a boolean mask picks."""
        cells = column[np.asarray(chosen, dtype=bool)]
        shown = ", ".join(f"{str(value)[:40]!r} (row {row})" for row, value in cells.head(3).items())
        more = f" and {len(cells) - 3:,} more" if len(cells) > 3 else ""
        return f"{self.source}, column {column.name!r}: {shown}{more}"


def require_known_codes(conventions: Conventions, tables: Sequence[Table]) -> None:
    """``--missing COLUMN=VALUE`` must name a column, unless it is what a cell says."""
    for code in conventions.missing:
        name = code.rpartition("=")[0]
        if name and not any(table.has(name) or table.frame.isin([code]).any(axis=None) for table in tables):
            raise InputError(f"--missing {code!r} names no column. There are {listing(tables[0].frame, 20)}.")


def as_table(x: Any) -> Table:
    """A data frame, or a 2-D array whose columns get the names ``column_1``, ``column_2`` and so on."""
    if isinstance(x, Table):
        return x
    if hasattr(x, "to_pandas"):
        x = x.to_pandas()
    if isinstance(x, pd.DataFrame) and not all(isinstance(name, int | np.integer) for name in x.columns):
        return Table(x.set_axis([str(name) for name in x.columns], axis=1))
    if np.ndim(x) != 2:
        raise InputError(f"Expected a data frame or a 2-D array, got shape {np.shape(x)}. Reshape your data.")
    frame = pd.DataFrame(x).infer_objects()
    return Table(frame.set_axis(positional_names(frame.shape[1]), axis=1), "The array", has_header=False)


def positional_names(count: int) -> list[str]:
    return [f"column_{index + 1}" for index in range(count)]


def as_list(setting: Any) -> list[Any]:
    """A setting that takes several values may be given one, or None."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, Iterable) and not isinstance(setting, str) else [setting]


def as_conventions(decimal: str | None, dates: str | None, missing: Any) -> Conventions:
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ','; got {decimal!r}.")
    if dates not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"dates must be 'dmy', 'mdy' or 'ymd'; got {dates!r}.")
    return Conventions(decimal=decimal, dates=dates, missing=tuple(map(cell_text, as_list(missing))))
