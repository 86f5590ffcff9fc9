"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, 57 kg, (3)."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umauc_lightning.errors import AmbiguityError
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import NO_NUMBER, SAYS_MISSING, TEXT, as_text, fold, says_missing

_THOUSANDS = {".": ",", ",": "."}
_WHOLE = r"(\d+|[1-9]\d{0,2}((THOUSANDS\d\d)*THOUSANDS\d{3}|[ ']\d{3})+)"  # Pairs too, as in India: 12,34,567.
_NUMBER = rf"(?i)[-+]?(({_WHOLE}(MARK\d*)?|MARK\d+)(e[-+]?\d+)?|inf)"
_PATTERNS = {
    mark: _NUMBER.replace("MARK", f"[{mark}]").replace("THOUSANDS", f"[{other}]") for mark, other in _THOUSANDS.items()
}
# Listed, since most words beside a number make a category of it: Ward 3, 12B, 2 bedrooms.
_CURRENCY = "usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|krw|kr|zł|kč|rs"
_MEASURE = (
    "kg|(?-i:g)|mg|lb|km|cm|mm|mi|ft|ml|m2|m²|°c|°f|‰|mmhg|bpm|kwh|kcal|mg/dl|mmol/l|kg/m2|year|yr|month|day|hour|min"
)
_UNIT = rf"(?i)^-?(?:(?P<before>{_CURRENCY})\.? ?)?[-\d.,' ]*\d(?: ?(?P<after>{_CURRENCY}|{_MEASURE})s?\.?)?$"
UNIT_ALONE = re.compile(rf"(?i)[(\[]?(in )?({_CURRENCY}|{_MEASURE}|[%$€£m])s?([/ ^].*|²)?[)\]]?")
_SAMPLE_ROWS, _SAMPLE_CELLS = 2_000, 200_000


@dataclass(frozen=True)
class Numbers:
    """(N,) arrays: the values, with NaN for missing or unreadable; which are unreadable; which had a % sign.

    Attributes:
        blanked: how many cells held one of the user's codes for missing.
        day_order: for dates, ``"dmy"`` or ``"mdy"`` if the cells showed it.
    """

    values: np.ndarray
    unreadable: np.ndarray
    percent: np.ndarray
    unit: str = ""
    blanked: int = 0
    day_order: str | None = None
    note: str = ""


def is_missing(text: pd.Series, table: Table, spellings: frozenset[str] | None = None) -> np.ndarray:
    """Without ``spellings``, all that hold in a column of numbers or dates, where even ``none`` means nothing else."""
    wanted = [*(NO_NUMBER if spellings is None else spellings), *map(fold, table.conventions.codes(text.name))]
    lower = pc.utf8_lower(pa.array(text))
    listed = np.asarray(pc.is_in(lower, pa.array(wanted, pa.large_string())))
    return listed | np.asarray(pc.match_substring_regex(lower, f"^({SAYS_MISSING})$")) if spellings is None else listed


def is_readable(text: pd.Series) -> np.ndarray:
    """Which cells are numbers in one notation or the other."""
    with suppress(pa.ArrowInvalid):  # Numbers as programs write them are many times faster to tell.
        return ~np.isnan(_to_floats(text))
    bare = _strip_decoration(text)[0]
    return _matches(bare, ".") | _matches(bare, ",")


def with_decimal_mark(table: Table, names: list[str]) -> Table:
    """``table``, with its decimal mark settled from the cells that can be read in only one way."""
    marks = {} if table.conventions.decimal or table.conventions.seen_decimal else _evidence(_sample(table, names))
    return table.written(seen_decimal=marks.popitem()[0]) if len(marks) == 1 else table


def contradicts_decimal_flag(table: Table, names: list[str]) -> bool:
    """Whether the file as a whole has the other decimal mark, and not only a stray cell of it."""
    flag, cells = table.conventions.decimal, _sample(table, names)
    marks = _evidence(cells)
    undecided = int((_matches(cells, ".") & _matches(cells, ",") & cells.str.contains("[.,]")).sum())
    return flag is not None and marks.get(_THOUSANDS[flag], 0) > marks.get(flag, 0) + undecided / 2


def read_numbers(column: pd.Series, table: Table, usual_mark: str | None = None) -> Numbers:
    """12% is read as 0.12. ``usual_mark`` is the decimal mark to take where nothing in the table settles it."""
    numbers = _parse(column, table, usual_mark)
    spellings = table.conventions.codes(column.name)
    labelled = [code for code, label in table.labels.get(column.name, {}).items() if says_missing(label)]
    if not spellings and not labelled:
        return numbers
    # By value as well as by spelling, so that -99 also stands for -99.0.
    codes = pd.to_numeric(pd.Series([*(code.replace(",", ".") for code in spellings), *labelled]), errors="coerce")
    coded = np.isin(numbers.values, codes)
    blanked = int((coded | is_missing(as_text(column), table, frozenset())).sum())
    return replace(numbers, values=np.where(coded, np.nan, numbers.values), blanked=blanked)


def _parse(column: pd.Series, table: Table, usual_mark: str | None) -> Numbers:
    none = np.zeros(len(column), dtype=bool)
    if column.dtype.kind in "iufb":
        return Numbers(column.to_numpy(float, na_value=np.nan), none, none)
    text, known = as_text(column), table.conventions.decimal or table.conventions.seen_decimal
    if known == "." or not pc.any(pc.match_substring(pa.array(text), ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return Numbers(_to_floats(text), none, none)
        with suppress(pa.ArrowInvalid):
            return Numbers(_to_floats(text.mask(is_missing(text, table, NO_NUMBER))), none, none)
    missing = is_missing(text, table)
    bare, percent, unit = _strip_decoration(text.mask(missing, ""))
    mark = table.conventions.decimal or _decimal_mark(column, bare, table, usual_mark)
    readable = _matches(bare, mark)
    plain = bare.where(readable).str.replace(rf"[ '\{_THOUSANDS[mark]}]", "", regex=True).str.replace(",", ".")
    return Numbers(_to_floats(plain) / np.where(percent, 100, 1), ~readable & ~missing, percent & readable, unit)


def _to_floats(text: pd.Series) -> np.ndarray:
    return np.asarray(pc.cast(pa.array(text), pa.float64()))


def _sample(table: Table, names: list[str]) -> pd.Series:
    rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(names)))
    columns = [as_text(column.head(rows)) for column in map(table.column, names) if column.dtype.kind not in "iuf"]
    return _strip_decoration(pd.concat([pd.Series([], dtype=TEXT), *columns], ignore_index=True))[0]


def _strip_decoration(text: pd.Series) -> tuple[pd.Series, np.ndarray, str]:
    """The bare numbers, which of them had a % sign, and their unit. Cells in a second unit keep theirs."""
    if not text.str.contains(r"[^-+.,\deE]|-$").any():
        return text, np.zeros(len(text), dtype=bool), ""
    signs = r"(?:US|[RACS]|NZ|HK)?[$¢-¥₠-₿฿]"
    for pattern, replacement in (("[\u00a0\u202f\u2009]", " "), ("’", "'"), ("[−–]", "-"), (f" ?{signs} ?|^'", "")):
        text = text.str.replace(pattern, replacement, regex=True)
    text = text.str.replace(r"^\((.+)\)$|^([\d., ]*[.,]\d+)-$", r"-\1\2", regex=True)  # As accountants write losses.
    found = pc.extract_regex(pa.array(text), _UNIT)
    units = pc.utf8_lower(pc.binary_join_element_wise(*found.flatten(), pa.scalar("", pa.large_string())))
    unit = next((unit for unit in units.to_pandas().value_counts().index if unit), "")
    if unit:
        text = text.str.replace(rf"(?i) ?{unit}s?\.? ?", "", regex=True)
    return text.str.removesuffix("%").str.strip(), text.str.endswith("%").to_numpy(bool), unit


def _matches(text: pd.Series, mark: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(pa.array(text), f"^({_PATTERNS[mark]})$"))


def _evidence(text: pd.Series) -> dict[str, int]:
    """The marks that some cells insist on, and how many do."""
    point, comma = _matches(text, "."), _matches(text, ",")
    return {mark: int(only.sum()) for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _decimal_mark(column: pd.Series, text: pd.Series, table: Table, usual_mark: str | None) -> str:
    if evidence := _evidence(text):  # If both occur, the cells of the rarer one are reported as unreadable.
        return max(evidence, key=lambda mark: evidence[mark])
    doubtful = text.str.contains("[.,]").to_numpy(bool) & _matches(text, ".")
    if table.conventions.seen_decimal or not doubtful.any():
        return table.conventions.seen_decimal or "."
    delimiter, has_commas = table.conventions.delimiter, text[doubtful].str.contains(",").any()
    is_beside_whole = not has_commas and text.str.fullmatch(r"-?[1-9]\d*").any()  # As 1.250 is beside 850.
    if not is_beside_whole and (delimiter == "," or not (has_commas or delimiter == ";" or usual_mark == ",")):
        return "."
    if usual_mark:
        return usual_mark
    doubt = "could have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,"
    raise AmbiguityError(f"{table.culprits(column, doubtful)} {doubt}")
