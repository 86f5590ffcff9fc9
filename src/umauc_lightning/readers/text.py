"""Names and cells as text, and when two of them count as the same."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime
from difflib import get_close_matches

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing

TEXT = pd.StringDtype("pyarrow")
MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "<na>", "\\n"}
)


def fold(text: str) -> str:
    """Equal for spellings that differ only in letter case, spacing or Unicode form."""
    visible = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").replace("’", "'")
    return " ".join(visible.casefold().split())


def column_key(name: object) -> str:
    return re.sub(r"[ _]+", "_", fold(str(name)))


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, datetime | date):
        return value.isoformat()
    if isinstance(value, dict | list | set | np.ndarray | complex):
        raise TypeError(
            f"Each cell passed as an argument must be a string, a number or a date, not {type(value).__name__}."
        )
    return str(value).strip()


def as_text(column: pd.Series) -> pd.Series:
    """Any column as stripped text, with "" where it is empty."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype(TEXT).fillna("").str.strip()
    return pd.Series([cell_text(value) for value in column], column.index, TEXT, column.name)


def fold_distinct(column: pd.Series) -> tuple[np.ndarray, list[str], list[str]]:
    """Each row's index into the distinct folded values, those values, and the first spelling of each."""
    codes, spellings = pd.factorize(as_text(column))
    merged, keys = pd.factorize(np.array([fold(spelling) for spelling in spellings], dtype=object))
    first = np.unique(merged, return_index=True)[1]
    return merged[codes], list(keys), list(spellings[first])


def find_column(names: Iterable[str], wanted: str, source: object) -> str:
    """The column called ``wanted``, in any letter case. In a file with no header, its position will do."""
    by_key = {column_key(name): name for name in names}
    for key in (column_key(wanted), f"column_{wanted}"):
        if key in by_key:
            return by_key[key]
    close = get_close_matches(column_key(wanted), by_key, n=1)
    hint = f" Did you mean {by_key[close[0]]!r}?" if close else ""
    raise InputError(f"{source} has no column {wanted!r}.{hint} Its columns are {listing(by_key.values(), 20)}.")
