"""Dates as people write them, as days since 1970."""

import re
import warnings

import numpy as np
import pandas as pd

from umauc_lightning.errors import AmbiguityError
from umauc_lightning.tables.numbers import Numbers, is_missing
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import TEXT, as_text

_TIME = r"(,?[ T]\d{1,2}:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}|\d{{4}}-(0\d|1[0-2])"
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}|\d\d){_TIME}"
_NAMED = rf"([a-z]+,? )?({_DAY}[-. ]+{_MONTH}|{_MONTH}[- ]{_DAY}),?[- ](\d{{4}}|\d\d){_TIME}|{_MONTH}[- ]\d{{4}}"
_STATA = rf"(?i)^(\d{{1,2}})({_MONTH})(\d{{4}}|\d\d)(?:[: ](\d{{1,2}}:\d\d.*))?$"  # 28may2021, as SAS writes it too.
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_SHORT_YEAR = r"(?<=[-/. ])\d\d(?=$|,?[ T]\d{1,2}:\d\d)"
_SHORT_YEARS = "has two-digit years, which are read as 1940 to 2039"  # Fixed, where dateutil's move with today's date.
_WHICH_FIRST = "could be day first or month first, or year first. Pass --dates dmy, --dates mdy or --dates ymd."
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
    spelt, shown = _spaced(pd.Series(uniques)).astype(object), None
    if len(parts := spelt.str.extract(f"^{_YEAR_LAST}$").dropna(subset=0).fillna("")):
        shown = _order_shown(*(parts[index].astype(int) for index in range(3)))
        is_moot = (parts[0] == parts[1]).all() and (parts[2].str.len() == 4).all()
        if not (order := table.conventions.dates or shown or table.conventions.seen_dates or (is_moot and "dmy")):
            raise AmbiguityError(f"{table.culprits(column, np.isin(codes, parts.index))} {_WHICH_FIRST}")
        year, month, day = (parts[order.index(letter)].str.zfill(2) for letter in "ymd")
        spelt[parts.index] = year + "-" + month + "-" + day + parts[3]
    named = spelt[spelt.str.fullmatch(_NAMED, case=False)].str.replace(_SHORT_YEAR, _with_century, regex=True)
    distinct = named.combine_first(spelt.str.replace(r"^\d\d(?=-\d\d-\d\d)", _with_century, regex=True)).astype(TEXT)
    shaped = distinct.where(distinct.str.fullmatch(f"({_YEAR_FIRST}|{_NAMED}|{_COMPACT})", case=False))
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
