"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, (3)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umauc_lightning.errors import InputError
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import MISSING, as_text, fold

_THOUSANDS = {".": ",", ",": "."}
_WHOLE = r"(\d+|[1-9]\d{0,2}((THOUSANDS\d\d)*THOUSANDS\d{3}|[ ']\d{3})+)"  # Pairs too, as in India: 12,34,567.
_NUMBER = rf"(?i)[-+]?(({_WHOLE}(MARK\d*)?|MARK\d+)(e[-+]?\d+)?|inf)"
_PATTERNS = {
    mark: _NUMBER.replace("MARK", f"[{mark}]").replace("THOUSANDS", f"[{other}]") for mark, other in _THOUSANDS.items()
}
_NO_NUMBER = {"none", "missing", "unknown", "nil", "#div/0!", "#value!", "#num!", "#null!", "..", "n/d"}
_SAMPLE = 2_000


@dataclass(frozen=True)
class Numbers:
    """(N,) arrays: the values, with NaN for missing or unreadable; which are unreadable; which had a % sign.

    Attributes:
        day_order: for dates, ``"dmy"`` or ``"mdy"`` if the cells showed it.
    """

    values: np.ndarray
    unreadable: np.ndarray
    percent: np.ndarray
    day_order: str | None = None


def is_missing(text: pd.Series, table: Table) -> np.ndarray:
    """In a column of numbers or dates, where even ``none`` can mean nothing else."""
    spellings = MISSING | _NO_NUMBER | {fold(spelling) for spelling in table.conventions.missing}
    return text.str.lower().isin(spellings).to_numpy(bool)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def readable_share(text: pd.Series) -> float:
    """The share of these cells that are numbers in one notation or the other."""
    bare = _strip_decoration(text)[0]
    return float((_matches(bare, ".") | _matches(bare, ",")).mean())


def with_decimal_mark(table: Table, names: list[str]) -> Table:
    """``table``, with its decimal mark settled from the columns that can be read in only one way."""
    if table.conventions.decimal is not None:
        return table
    marks = set()
    for name in names:
        if not is_numeric(table.frame[name]):
            marks |= _evidence(_strip_decoration(as_text(table.frame[name].head(_SAMPLE)))[0])
    return table.written(decimal=marks.pop()) if len(marks) == 1 else table


def read_numbers(column: pd.Series, table: Table, usual_mark: str | None = None) -> Numbers:
    """12% is read as 0.12.

    Args:
        usual_mark: the decimal mark to fall back on where nothing in the table settles it.
    """
    numbers = _parse(column, table, usual_mark)
    if not table.conventions.missing:
        return numbers
    # By value as well as by spelling, so that -99 also stands for -99.0.
    spellings = [spelling.replace(",", ".") for spelling in table.conventions.missing]
    codes = pd.to_numeric(pd.Series(spellings), errors="coerce")
    return replace(numbers, values=np.where(np.isin(numbers.values, codes), np.nan, numbers.values))


def _parse(column: pd.Series, table: Table, usual_mark: str | None) -> Numbers:
    none = np.zeros(len(column), dtype=bool)
    if is_numeric(column) or column.dtype.kind == "b":
        return Numbers(column.to_numpy(float, na_value=np.nan), none, none)
    text = as_text(column)
    missing = is_missing(text, table)
    if table.conventions.decimal == ".":
        try:
            return Numbers(_to_floats(text.mask(missing)), none, none)
        except pa.ArrowInvalid:
            pass  # Not all plain: take the slower way.
    bare, percent = _strip_decoration(text)
    mark = _decimal_mark(column, bare, table, usual_mark)
    readable = _matches(bare, mark) & ~missing
    plain = bare.where(readable).str.replace(rf"[ '\{_THOUSANDS[mark]}]", "", regex=True).str.replace(",", ".")
    return Numbers(_to_floats(plain) / np.where(percent, 100, 1), ~readable & ~missing, percent & readable)


def _to_floats(text: pd.Series) -> np.ndarray:
    return pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)


def _strip_decoration(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    if not text.str.contains(r"[^-+.,\dA-Za-z]").any():
        return text, np.zeros(len(text), dtype=bool)
    for pattern, replacement in (("[\u00a0\u202f\u2009]", " "), ("’", "'"), ("[−–]", "-"), (" ?[$€£¥] ?|^'", "")):
        text = text.str.replace(pattern, replacement, regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    return text.str.removesuffix("%").str.strip(), text.str.endswith("%").to_numpy(bool)


def _matches(text: pd.Series, mark: str) -> np.ndarray:
    return pc.match_substring_regex(pa.array(text), f"^({_PATTERNS[mark]})$").to_numpy(zero_copy_only=False)


def _evidence(text: pd.Series) -> set[str]:
    """The marks that some cell insists on."""
    point, comma = _matches(text, "."), _matches(text, ",")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _decimal_mark(column: pd.Series, text: pd.Series, table: Table, usual_mark: str | None) -> str:
    evidence, conventions = _evidence(text), table.conventions
    if len(evidence) == 1:
        return evidence.pop()
    if evidence:  # Both occur: the cells of the rarer one are reported as unreadable.
        return max(".,", key=lambda mark: _matches(text, mark).sum())
    doubtful = text.str.contains("[.,]").to_numpy(bool) & _matches(text, ".")
    if conventions.decimal or not doubtful.any():
        return conventions.decimal or "."
    has_commas = text[doubtful].str.contains(",").any()
    if conventions.delimiter == "," or (conventions.delimiter is None and not has_commas):
        return "."
    if usual_mark:
        return usual_mark
    # No program writes decimals as 1.200 beside 850.
    like_thousands = text[doubtful].str.endswith("0").any() and text.str.fullmatch(r"-?[1-9]\d*").any()
    if conventions.delimiter != ";" and not has_commas and not like_thousands:
        return "."
    raise InputError(
        f"{table.culprits(column, doubtful)} could have a decimal mark or a thousands separator. "
        "Pass --decimal . or --decimal ,"
    )
