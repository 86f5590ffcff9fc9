"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, 57 kg, (3). And dates, as days since 1970."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umauc_lightning.errors import AmbiguityError, InputError
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import NO_NUMBER, SAYS_MISSING, TEXT, as_text, fold, matches, says_missing

_THOUSANDS = {".": ",", ",": "."}
_WHOLE = r"(\d+|[1-9]\d{0,2}((THOUSANDS\d\d)*THOUSANDS\d{3}|[ ']\d{3})+)"  # Pairs too, as in India: 12,34,567.
_NUMBER = rf"[-+]?(({_WHOLE}(MARK\d*)?|MARK\d+)(e[-+]?\d+)?|inf)"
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
_TIME = r"(,?[ T]\d{1,2}:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}|\d{{4}}-(0\d|1[0-2])"
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}|\d\d){_TIME}"
_NAMED = rf"([a-z]+,? )?({_DAY}[-. ]+{_MONTH}|{_MONTH}[- ]{_DAY}),?[- ](\d{{4}}|\d\d){_TIME}|{_MONTH}[- ]\d{{4}}"
_STATA = rf"(\d{{1,2}})({_MONTH})(\d{{4}}|\d\d)(?:[: ](\d{{1,2}}:\d\d.*))?"  # 28may2021, as SAS writes it too.
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_SHORT_YEAR = r"(?<=[-/. ])\d\d(?=$|,?[ T]\d{1,2}:\d\d)"
_SHORT_YEARS = "has two-digit years, which are read as 1940 to 2039"  # Fixed, where dateutil's move with today's date.
_WHICH_FIRST = "could be day first or month first, or year first. Pass --dates dmy, --dates mdy or --dates ymd."
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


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
    listed = np.asarray(pc.is_in(pc.utf8_lower(pa.array(text)), pa.array(wanted, pa.large_string())))
    return listed | matches(text, SAYS_MISSING) if spellings is None else listed


def is_readable(text: pd.Series) -> np.ndarray:
    """Which cells are numbers in one notation or the other."""
    with suppress(pa.ArrowInvalid):  # Numbers as programs write them are many times faster to tell.
        return ~np.isnan(_to_floats(text))
    bare = _strip_decoration(text)[0]
    return matches(bare, _PATTERNS["."]) | matches(bare, _PATTERNS[","])


def with_decimal_mark(table: Table, names: list[str]) -> Table:
    """``table``, with its decimal mark settled from the cells that can be read in only one way."""
    marks = {} if table.conventions.decimal or table.conventions.seen_decimal else _evidence(_sample(table, names))
    return table.written(seen_decimal=marks.popitem()[0]) if len(marks) == 1 else table


def contradicts_decimal_flag(table: Table, names: list[str]) -> bool:
    """Whether the file as a whole has the other decimal mark, and not only a stray cell of it."""
    flag, cells = table.conventions.decimal, _sample(table, names)
    marks = _evidence(cells)
    undecided = int(
        (matches(cells, _PATTERNS["."]) & matches(cells, _PATTERNS[","]) & cells.str.contains("[.,]")).sum()
    )
    return flag is not None and marks.get(_THOUSANDS[flag], 0) > marks.get(flag, 0) + undecided / 2


def read_values(column: pd.Series, table: Table, kind: str, advice: str, usual_mark: str | None = None) -> Numbers:
    numbers = read_dates(column, table) if kind == "date" else read_numbers(column, table, usual_mark)
    require_readable(numbers, column, table, kind, advice)
    return numbers


def require_readable(numbers: Numbers, column: pd.Series, table: Table, kind: str, advice: str) -> None:
    if (wrong := numbers.unreadable | np.isinf(numbers.values)).any():
        flag, value = ("dates", table.conventions.dates) if kind == "date" else ("decimal", table.conventions.decimal)
        under = f" (given --{flag} {value})" if value else ""
        raise InputError(f"{table.culprits(column, wrong)} cannot be read as a {kind}{under}. {advice}")
    plain = ~numbers.percent & (np.nan_to_num(numbers.values) != 0)
    if numbers.percent.any() and plain.any():
        raise InputError(f"{table.culprits(column, plain)} has no % sign, where others do. Write them all one way.")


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
    text, known = (
        column if column.dtype == TEXT else as_text(column),
        table.conventions.decimal or table.conventions.seen_decimal,
    )
    if known == "." or not pc.any(pc.match_substring(pa.array(text), ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return Numbers(_to_floats(text), none, none)
        with suppress(pa.ArrowInvalid):
            return Numbers(_to_floats(text.mask(is_missing(text, table, NO_NUMBER))), none, none)
    missing = is_missing(text := as_text(text), table)
    bare, percent, unit = _strip_decoration(text.mask(missing, ""))
    mark = table.conventions.decimal or _decimal_mark(column, bare, table, usual_mark)
    readable = matches(bare, _PATTERNS[mark])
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
    if matches(text, r"([-+.,\de]*[+.,\de])?").all() or not text.str.contains(r"(?i)\d|inf").any():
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


def _evidence(text: pd.Series) -> dict[str, int]:
    """The marks that some cells insist on, and how many do."""
    point, comma = matches(text, _PATTERNS["."]), matches(text, _PATTERNS[","])
    return {mark: int(only.sum()) for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _decimal_mark(column: pd.Series, text: pd.Series, table: Table, usual_mark: str | None) -> str:
    if evidence := _evidence(text):  # If both occur, the cells of the rarer one are reported as unreadable.
        return max(evidence, key=lambda mark: evidence[mark])
    doubtful = text.str.contains("[.,]").to_numpy(bool) & matches(text, _PATTERNS["."])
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


def date_share(text: pd.Series) -> float:
    """The share of these cells that are shaped like dates."""
    return float(matches(text, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}|{_STATA}").mean())


def read_dates(column: pd.Series, table: Table) -> Numbers:
    none = np.zeros(len(column), dtype=bool)
    if column.dtype.kind == "M":
        return Numbers(_days(pd.to_datetime(column, utc=True)), none, none)
    text = as_text(column)
    codes, uniques = pd.factorize(text)
    spelt = pd.Series(uniques, dtype=object).str.replace(f"(?i)^{_STATA}$", r"\1 \2 \4 \5", regex=True).str.strip()
    shown = None
    if len(parts := spelt.str.extract(f"^{_YEAR_LAST}$").dropna(subset=0).fillna("")):
        shown = _order_shown(*(parts[index].astype(int) for index in range(3)))
        is_moot = (parts[0] == parts[1]).all() and (parts[2].str.len() == 4).all()
        if not (order := table.conventions.dates or shown or table.conventions.seen_dates or (is_moot and "dmy")):
            raise AmbiguityError(f"{table.culprits(column, np.isin(codes, parts.index))} {_WHICH_FIRST}")
        year, month, day = (parts[order.index(letter)].str.zfill(2) for letter in "ymd")
        spelt[parts.index] = year + "-" + month + "-" + day + parts[3]
    named = spelt[matches(spelt, _NAMED)].str.replace(_SHORT_YEAR, _with_century, regex=True)
    distinct = named.combine_first(spelt.str.replace(r"^\d\d(?=-\d\d-\d\d)", _with_century, regex=True)).astype(TEXT)
    shaped = distinct.where(matches(distinct, f"{_YEAR_FIRST}|{_NAMED}|{_COMPACT}"))
    days = _days(pd.to_datetime(shaped, format="ISO8601", errors="coerce", utc=True))
    # The general parser is slow, and would rescue a thirteenth month by swapping it with the day.
    left = (shaped.notna() & ~shaped.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)", na=False)).to_numpy(bool) & np.isnan(days)
    with warnings.catch_warnings(action="ignore"):
        days[left] = _days(pd.to_datetime(shaped[left], format="mixed", errors="coerce", utc=True))
    missing, note = is_missing(text, table), _SHORT_YEARS if (distinct != spelt).any() else ""
    values, blanked = np.where(missing, np.nan, days[codes]), int(is_missing(text, table, frozenset()).sum())
    return Numbers(values, np.isnan(values) & ~missing, none, blanked=blanked, day_order=shown, note=note)


def _order_shown(first: pd.Series, second: pd.Series, last: pd.Series) -> str | None:
    """25-03-14 may be year first, unless the first numbers run through a month's days, and the last ones vary less."""
    has_days_first = 28 <= first.max() <= 31 and first.nunique() > last.nunique()
    if (second <= 12).all() and last.between(1, 31).all() and not has_days_first:
        return None
    return "dmy" if (first > 12).sum() > (second > 12).sum() else "mdy" if (second > 12).any() else None


def _with_century(year: re.Match[str]) -> str:
    return ("19" if int(year[0]) >= 40 else "20") + year[0]


def _days(moments: pd.Series) -> np.ndarray:
    return ((moments.dt.as_unit("us") - _EPOCH).dt.total_seconds() / 86_400).to_numpy(float, copy=True, na_value=np.nan)
