"""A table in memory, with what is known of how it was written."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.limits import require_columns
from umauc_lightning.readers.text import column_key, find_column


@dataclass(frozen=True)
class Conventions:
    """How a file is written. A reader returns a copy that holds what the file showed of the rest.

    Attributes:
        decimal: ``"."`` or ``","``.
        dates: ``"dmy"`` or ``"mdy"``.
        missing: more spellings of a missing value.
        sheet: the sheet to read, in a workbook.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None


@dataclass
class Table:
    """Cells from text files stay text here. For a file, the frame's index holds line numbers."""

    frame: pd.DataFrame
    source: str = "The table"
    conventions: Conventions = field(default_factory=Conventions)
    has_header: bool = True

    def __post_init__(self) -> None:
        require_columns(self.frame.shape[1], self.source)
        keys = pd.Index([column_key(name) for name in self.frame.columns])
        if keys.has_duplicates:
            raise InputError(f"{self.source} has two columns called {listing(self.frame.columns[keys.duplicated()])}.")

    def written(self, **found: Any) -> "Table":
        """The same cells, with more known of their conventions."""
        table = copy(self)
        table.conventions = replace(self.conventions, **found)
        return table

    def has(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.frame.columns)

    def column(self, name: str) -> pd.Series:
        return self.frame[find_column(self.frame.columns, name, self.source)]

    def culprits(self, column: pd.Series, chosen: Any) -> str:
        """``people.csv, column 'age': 'ten' (row 4) and 2 more``, for the cells that a boolean mask picks."""
        cells = column[np.asarray(chosen, dtype=bool)]
        shown = ", ".join(f"{str(value)[:40]!r} (row {row})" for row, value in cells.head(3).items())
        return f"{self.source}, column {column.name!r}: {shown}" + f" and {len(cells) - 3:,} more" * (len(cells) > 3)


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
