"""An order's column of rates: its marks and bounds, and the values that are not what they seem."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError
from umauc_lightning.readers.columns import CODE_WORDS, require_readable
from umauc_lightning.readers.numbers import is_readable, read_numbers, with_decimal_mark
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import TEXT, as_text, fold, words

log = logging.getLogger(__name__)
# What a column's name says of its values.
RANK_WORDS = words("rank ranking place position order rang tier standing priority")
_RATE_WORDS = words("% rate rates share pct percent percentage per proportion prevalence incidence ratio")
_RATE_WORDS |= words("mortality quote anteil taux tasa")
_PER_SO_MANY = re.compile(r"(?i)(/ ?10*|(?<!\d)100)([ ,._]?000|k)")  # Deaths/100,000, cases_100k.
_NAMED_TOTAL = re.compile(
    r"(?:(?<![a-z])per|(?<!\d)/)[ _]?(10{0,2}(?:[ ,.'_]?000)+|10{1,2}|1(?= ?k\b))"
    r"(?:( ?k)\b|(?![ ,.'_^e]*\d|[ _]?(?:thousand|million|lakh)))"
)
PERCENT_WORDS = words("% pct percent percentage")
_SIGNED_WORDS = words("change growth diff difference margin net profit swing z balance surplus gain effect residual")
_SIGNED_WORDS |= words("return lead gap trend log logit anomaly")
_SCALE_WORDS = words("score index points mean median average income price rent wage salary cost gdp density")
_COUNT_WORDS = words("count counts n total votes candidatevotes totalvotes cases deaths population persons")
_COUNT_WORDS |= words("people positives patients students anzahl stimmen")
MEASURE_WORDS = RANK_WORDS | _RATE_WORDS | _SCALE_WORDS | _COUNT_WORDS
_VALUE = r"[-+−]?[$€£]?\d*[.,]?\d(?:[\d.,' \u00a0\u202f]*\d)?(?: ?%)?"
# A bound or brackets; the value; then an interval, a margin or footnote marks, but no k or m that multiplies it.
_MARKED = re.compile(
    rf"(?:[<>≤≥~≈*#=]=?|[LG][ET])? ?[(\[]?({_VALUE})[)\]]?"
    r" ?(?:[(\[].*[)\]]|(?:±|\+/-).*|(?<= )\d/|(?!([kKM]|[bm]n|mi[lo]|(?<=\d)[mB])$)[A-Za-z]{1,3}|[*†‡§#!^+¹²³⁰-⁹]*)"
)
_RANGE = re.compile(r"(\d+(?:\.\d+|,\d\d?)?)%? ?[-–] ?(\d+(?:\.\d+|,\d\d?)?)(%?)")
_SUPPRESSED = re.compile(r"[^\w]+|[(\[]?[A-Za-z]{1,2}[)\]]?|: ?[a-z]+|(?i:[ns] ?< ?\d+|(not|no|data|too) [a-z ]+)")
_AS_IS = "If the values are meant as they stand, pass --as-is."
_CODE = re.compile(r"-?(9+[5-9]?|8+|7+|66+|55+|33+|22+)(\.9+)?|-[1-9]")


def _is_rate(column: pd.Series) -> bool:
    is_named_so = _RATE_WORDS & words(column.name) or _PER_SO_MANY.search(str(column.name))
    return bool(is_named_so or as_text(column).str.contains("%").any())


def named_total(name: str) -> int | None:
    """What a header says that its rates are out of: 100 for ``Percent``, 100,000 for ``Deaths per 100k``."""
    if found := _NAMED_TOTAL.search(fold(name)):
        return int(re.sub(r"\D", "", found[1])) * (1000 if found[2] else 1)
    return 100 if PERCENT_WORDS & words(re.sub(r"\d ?%", "", name)) else None  # As in "Rate (95% CI)".


def _is_money(column: pd.Series) -> bool:
    return bool(as_text(column).str.contains("[$€£]").any())


def bare_rates(column: pd.Series, are_shares: bool = False) -> pd.Series:
    """Each cell without its marks: a bound counts as its value, a range as its middle, and a suppressed one as "".

    Around a rate, round brackets mark a small sample. Around anything else they stay, and so make it negative.
    """
    text, is_signed = as_text(column), bool(_SIGNED_WORDS & words(column.name))
    brackets_stay = not are_shares and (is_signed or not _is_rate(column))
    has_footnotes = not is_signed and text.str.contains(r"\d[.,]\d").any()  # Then (2) stands in for a value.
    mark = "," if text.str.contains(r"\d,\d\d?\b").any() else "."
    if text.str.fullmatch(r"[1-9]\d[.,]?\d*").any():  # Beside 31.4, the bound <5% is 5.
        text = text.str.replace(r"^([<>≤≥].*)%$", r"\1", regex=True)

    def bare(cell: str) -> str:
        if has_footnotes and re.fullmatch(r"[(\[]\d[)\]]", cell):
            return ""
        if span := _RANGE.fullmatch(cell):
            low, high = (float(end.replace(",", ".")) for end in span.group(1, 2))
            return f"{(low + high) / 2:.4f}{span[3]}".replace(".", mark)
        if (marked := _MARKED.fullmatch(cell)) and not (brackets_stay and cell.startswith("(")):
            return marked[1]
        return "" if _SUPPRESSED.fullmatch(cell) else cell

    return text.map(bare).astype(TEXT)


def is_measure(column: pd.Series) -> bool:
    """Whether it holds numbers that are no codes or years."""
    cells, named = bare_rates(column.head(200)), words(column.name)
    is_named_as_code = (CODE_WORDS | {"year"}) & named and not _RATE_WORDS & named
    is_padded = cells.str.fullmatch(r"0\d+").any() and not (RANK_WORDS | _RATE_WORDS) & named
    is_code = is_padded or (is_named_as_code and cells.str.fullmatch(r"\d{3,}|").all())
    return not is_code and bool(is_readable(cells).any())


def read_rates(table: Table, name: str, used: np.ndarray, are_shares: bool = False) -> np.ndarray:
    """(N,) values, with NaN where there is none. Only the ``used`` rows can stop the command."""
    column, text = table.column(name), as_text(table.column(name))
    bare = column if column.dtype.kind in "iuf" else bare_rates(column, are_shares)
    codes = table.conventions.codes(name)
    table = with_decimal_mark(table, list(table.frame.columns))
    numbers = read_numbers(bare, table.written(missing=tuple(code for code in codes if not _is_number(code))))
    values = np.where(text.isin([code for code in codes if not _is_number(code)]), np.nan, numbers.values)
    for code in filter(_is_number, codes):
        value = float(code.replace(",", "."))
        # A code of the data, such as 7, may be a true rate or rank here, unless it lies beyond all the others.
        others = values[np.isfinite(values) & ~np.isin(values, [float(c) for c in codes if _CODE.fullmatch(c)])]
        if code not in table.conventions.missing or not (others < value).any() or not (others > value).any():
            values = np.where(values == value, np.nan, values)
    wrong = (numbers.unreadable | np.isinf(values)) & used
    advice = "Mend that, pass --missing VALUE if it means unknown, or name the column of rates or ranks with --by."
    checked = replace(numbers, values=np.where(used, values, np.nan), unreadable=wrong, percent=numbers.percent & used)
    require_readable(checked, column, table, "number", advice)
    if (marked := used & np.isfinite(values) & (as_text(bare) != text).to_numpy(bool)).any():
        log.warning("%s: read without the marks.", table.culprits(column, marked))
    return np.where(used, values, np.nan)


def _is_number(code: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d+)?", code))


def codes_for_missing(values: np.ndarray) -> list[float]:
    """Values such as 999 or -99 that lie far beyond all the others."""
    distinct = np.unique(values[np.isfinite(values)])
    suspects = [value for value in np.r_[distinct[:6], distinct[6:][-6:]] if _CODE.fullmatch(f"{value:.12g}")]
    for count in range(len(suspects), 0, -1):  # The largest set of suspects that stands apart from the rest.
        codes = sorted(suspects, key=lambda value: (value > 0, -abs(value)))[:count]
        rest = distinct[~np.isin(distinct, codes)]
        above = 3 * np.abs(rest).max(initial=0)
        if len(rest) > 1 and all(abs(code) > above or code < 0 <= rest[0] for code in codes):
            return sorted(map(float, codes))
    return []


def require_plausible(table: Table, name: str, values: np.ndarray, sizes: np.ndarray, are_counts: bool) -> None:
    """Stop at a code for missing, a negative among shares, or counts. ``sizes`` are the data's rows in each group."""
    if np.isfinite(values).any():
        _require_true_values(table, table.column(name), values, are_counts)
        if not are_counts:
            _require_no_counts(table, table.column(name), values, sizes)


def _require_true_values(table: Table, column: pd.Series, values: np.ndarray, are_counts: bool) -> None:
    named, rates, is_rate = words(column.name), values[np.isfinite(values)], _is_rate(column)
    in_brackets = (values < 0) & as_text(column).str.fullmatch(r"\([\d., ]+\)").to_numpy(bool)
    if in_brackets.any() and not _SIGNED_WORDS & named:
        raise InputError(
            f"{table.culprits(column, in_brackets)} could be negative, or a rate from a small sample. If negative, "
            "pass --as-is. If a rate, say what it is out of, as with --of 100."
        )
    is_short_scale = not is_rate and not (rates % 1).any() and rates.max() <= 10
    may_be_negative = is_short_scale or _is_money(column) or named & (_SIGNED_WORDS | {"score", "index"})
    codes = [code for code in codes_for_missing(values) if abs(code) >= 99 or (code < 0 and not may_be_negative)]
    if codes and not (are_counts and codes[0] > 0):
        flags = " ".join(f"--missing {code:.12g}" for code in codes)
        culprits = table.culprits(column, np.isin(values, codes))
        raise InputError(f"{culprits} looks like a code for missing. If so, pass {flags} --drop-unmatched. {_AS_IS}")
    is_stray = len(set(rates[rates < 0])) == 1 and (rates < 0).mean() <= 0.25 and rates.max() <= 100
    if rates.min() < 0 and (is_rate or is_stray) and not may_be_negative:
        raise InputError(
            f"{table.culprits(column, values < 0)} is negative, among shares. If it means unknown, pass "
            f"--missing {rates.min():.12g} --drop-unmatched. {_AS_IS}"
        )


def _require_no_counts(table: Table, column: pd.Series, values: np.ndarray, sizes: np.ndarray) -> None:
    named, known = words(column.name), np.isfinite(values)
    counts = values[known]
    is_named_otherwise = _is_rate(column) or named & (RANK_WORDS | _SIGNED_WORDS | _SCALE_WORDS)
    is_ranking = sorted(counts) == list(range(1, len(counts) + 1))
    if is_named_otherwise or is_ranking or _is_money(column) or (counts % 1).any() or counts.min() < 0:
        return
    is_large = counts.max() > max(100, len(values))  # For a percentage or a rank.
    if named & (_COUNT_WORDS | {"number", "num"}) or (is_large and _spread_like_counts(counts, sizes[known])):
        raise InputError(
            f"{table.culprits(column, known)} look like counts, which rank groups by their size as much as by their "
            f"rate. Name their totals with --of COLUMN, or a column of rates with --by. {_AS_IS}"
        )
    if is_large:
        log.warning("Warning: %r holds large whole numbers. If they are counts, pass --of.", column.name)


def _spread_like_counts(values: np.ndarray, sizes: np.ndarray) -> bool:
    """Into the thousands and severalfold apart, or in step with the groups' sizes."""
    can_tell = len(values) >= 5 and np.ptp(values) > 0 and np.ptp(sizes) > sizes.mean() / 2
    return values.max() > max(1_000, 3 * values.min()) or (can_tell and np.corrcoef(values, sizes)[0, 1] > 0.8)
