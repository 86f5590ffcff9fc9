"""Dates as people write them, as days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd

from umauc_lightning.errors import AmbiguityError
from umauc_lightning.readers.numbers import Numbers, is_missing
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import as_text

_TIME = r"(,?[ T]\d{1,2}:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}|\d{{4}}-(0\d|1[0-2])"
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}|\d\d){_TIME}"
_NAMED = rf"([a-z]+,? )?({_DAY}[-. ]+{_MONTH}|{_MONTH}[- ]{_DAY}),?[- ](\d{{4}}|\d\d){_TIME}|{_MONTH}[- ]\d{{4}}"
_STATA = rf"(?i)^(\d{{1,2}})({_MONTH})(\d{{4}}|\d\d)(?:[: ](\d{{1,2}}:\d\d.*))?$"  # 28may2021, as SAS writes it too.
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_SHORT_YEAR = r"(?<=[-/. ])\d\d(?=$|,?[ T]\d{1,2}:\d\d)"
FIRST_SHORT_YEAR = 1940  # Fixed, where dateutil's moves with today's date.
_SAMPLE = 200
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def date_share(text: pd.Series) -> float:
    """The share of these cells that are shaped like dates."""
    return float(_spaced(text).str.fullmatch(f"({_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED})", case=False).mean())


def _spaced(text: pd.Series) -> pd.Series:
    return text.str.replace(_STATA, r"\1 \2 \4 \5", regex=True).str.strip()


def read_dates(column: pd.Series, table: Table) -> Numbers:
    none = np.zeros(len(column), dtype=bool)
    if column.dtype.kind == "M":
        return Numbers(_days(pd.to_datetime(column, utc=True)), none, none)
    text = as_text(column)
    codes, uniques = pd.factorize(text)
    distinct = _spaced(pd.Series(uniques)).astype(object)
    known = table.conventions.dates or table.conventions.seen_dates
    if known == "ymd":
        distinct, known = distinct.str.replace(r"^\d\d(?=[-/.]\d\d?[-/.]\d\d?\b)", _with_century, regex=True), None
    elif not known and _may_be_year_first(distinct):
        culprits = table.culprits(column, text != "")
        raise AmbiguityError(f"{culprits} could have the year first. Pass --dates dmy, --dates mdy or --dates ymd.")
    short = _has_short_year(distinct)
    distinct[short] = distinct[short].str.replace(_SHORT_YEAR, _with_century, regex=True)
    distinct = distinct.astype(text.dtype)
    parts, shown = distinct.str.extract(f"^{_YEAR_LAST}$"), None
    if (year_last := parts[0].notna()).any():
        parts = parts[year_last]
        first, second = parts[0].astype(int), parts[1].astype(int)
        shown = _order_shown(first, second)
        order = (table.conventions.dates and known) or shown or known or ("dmy" if (first == second).all() else None)
        if order is None:
            culprits = table.culprits(column, year_last.to_numpy()[codes])
            raise AmbiguityError(f"{culprits} could be day first or month first. Pass --dates dmy or --dates mdy.")
        day, month = (parts[0], parts[1]) if order == "dmy" else (parts[1], parts[0])
        distinct[year_last] = parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3].fillna("")
    shaped = distinct.where(distinct.str.fullmatch(f"({_YEAR_FIRST}|{_NAMED}|{_COMPACT})", case=False))
    days = _days(pd.to_datetime(shaped, format="ISO8601", errors="coerce", utc=True))
    # The general parser is slow, and would rescue a thirteenth month by swapping it with the day.
    left = (shaped.notna() & ~shaped.str.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)", na=False)).to_numpy(bool) & np.isnan(days)
    with warnings.catch_warnings(action="ignore"):
        days[left] = _days(pd.to_datetime(shaped[left], format="mixed", errors="coerce", utc=True))
    missing, blanked = is_missing(text, table), int(is_missing(text, table, frozenset()).sum())
    values = np.where(missing, np.nan, days[codes])
    return Numbers(values, np.isnan(values) & ~missing, none, blanked=blanked, day_order=shown)


def _may_be_year_first(text: pd.Series) -> bool:
    """25-03-14 may be, unless the first numbers run through the days of a month, and the last ones vary less."""
    parts = text.str.extract(f"^{_YEAR_LAST}$").dropna(subset=0)
    first, month, last = (parts[index].astype(int) for index in range(3))
    is_valid = (parts[0].str.len() == 2) & month.between(1, 12) & last.between(1, 31)
    return bool(len(parts) and is_valid.all() and not (28 <= first.max() <= 31 and first.nunique() > last.nunique()))


def has_short_years(column: pd.Series) -> bool:
    return bool(_has_short_year(_spaced(as_text(column.head(_SAMPLE))).astype(object)).any())


def _has_short_year(text: pd.Series) -> pd.Series:
    return text.str.fullmatch(f"({_YEAR_LAST}|{_NAMED})", case=False) & text.str.contains(_SHORT_YEAR)


def _with_century(year: re.Match[str]) -> str:
    return ("19" if int(year[0]) >= FIRST_SHORT_YEAR % 100 else "20") + year[0]


def _days(moments: pd.Series) -> np.ndarray:
    return ((moments.dt.as_unit("us") - _EPOCH).dt.total_seconds() / 86_400).to_numpy(float, copy=True, na_value=np.nan)


def _order_shown(first: pd.Series, second: pd.Series) -> str | None:
    votes = {"dmy": int((first > 12).sum()), "mdy": int((second > 12).sum())}
    return max(votes, key=lambda name: votes[name]) if any(votes.values()) else None
