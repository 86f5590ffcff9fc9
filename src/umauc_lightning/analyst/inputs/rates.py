"""An order's column of rates: its marks and bounds, and the values that are not what they seem."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import CODE_WORDS
from umauc_lightning.tables.numbers import is_readable, read_numbers, require_readable
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import TEXT, as_text, cell_text, fold, words

log = logging.getLogger(__name__)
# What a column's name says of its values.
RANK_WORDS = words("rank ranking place position order rang tier standing priority")
_RATE_WORDS = words("% rate rates share pct percent percentage per proportion prevalence incidence ratio")
_RATE_WORDS |= words("mortality quote anteil taux tasa")
_SIGNED_WORDS = words("change growth diff difference margin net profit swing z balance surplus gain effect residual")
_SIGNED_WORDS |= words("return lead gap trend log logit anomaly")
_SCALE_WORDS = words("score index points mean median average income price rent wage salary cost gdp density")
_COUNT_WORDS = words("count counts n total votes candidatevotes totalvotes cases deaths population persons births")
_COUNT_WORDS |= words("people positives patients students anzahl stimmen number num numerator freq frequency events")
_COUNT_WORDS |= words("admissions diagnoses infections diagnosed infected cas casos nombre numero")
_SIZE_AND_PRECISION = words("n population pop size sample denominator ci lower upper low high se moe error lcl ucl")
_SIZE_AND_PRECISION |= words("limit bound confidence interval standard std margin of")
_TOTAL_WORDS = words("n population pop size sample denominator base total residents inhabitants adults persons people")
_TOTAL_WORDS |= words("enrolled enrollment students pupils patients households respondents tested screened examined")
MEASURE_WORDS = RANK_WORDS | _RATE_WORDS | _SCALE_WORDS | _COUNT_WORDS
_PER = r"((?<![a-z])(per|pour|por|pro|je)|(?<!\d)/)[ _]?"
_NO_MORE = r"(?![ ,.'_^e]*\d|[ _]?(thousand|million|lakh|k\b))"
_TOTALS = {  # 95% CI and 30 percent name no unit.
    1_000_000: rf"{_PER}(million|1([ ,.'_]?000){{2}}{_NO_MORE})",
    100_000: rf"(?<!\d)100 ?k(?![a-z])|({_PER}|_)100[ ,.'_]?000{_NO_MORE}",
    10_000: rf"{_PER}10( ?k\b|[ ,.'_]?000{_NO_MORE})",
    1_000: rf"‰|{_PER}(mille|thousand|1 ?k\b|1[ ,.'_]?000{_NO_MORE})",
    100: rf"(?<!\b\d\d ){_PER}(100{_NO_MORE}|cent(age)?s?(?![a-z]))|pct(?![a-z])|prozent|porcentaje|(?<!\d)(?<!\d )%",
}
_VALUE = r"[-+−]?[$€£]?\d*[.,]?\d(?:[\d.,' \u00a0\u202f]*\d)?(?: ?%)?"
# A bound or brackets; the value; then an interval, a margin or footnote marks, but no k or m that multiplies it.
_MARKED = re.compile(
    rf"(?:[<>≤≥~≈*#=]=?|[LG][ET])? ?[(\[]?({_VALUE})[)\]]?"
    r" ?(?:[(\[].*[)\]]|(?:±|\+/-).*|(?<= )\d/|(?!([kKM]|[bm]n|mi[lo]|(?<=\d)[mB])$)[A-Za-z]{1,3}|[*†‡§#!^+¹²³⁰-⁹]*)"
)
_RANGE = re.compile(r"(\d+(?:\.\d+|,\d\d?)?)%? ?[-–] ?(\d+(?:\.\d+|,\d\d?)?)(%?)")
_COUNT_AND_SHARE = re.compile(r"\d[\d,]* ?\([\d.,]+ ?%?\)")  # Either could be meant.
_SUPPRESSED = re.compile(r"[^\w]+|[(\[]?[A-Za-z]{1,2}[)\]]?|: ?[a-z]+|(?i:[ns] ?< ?\d+|(not|no|data|too) [a-z ]+)")
_AS_IS = "If the values are meant as they stand, pass --as-is."
_CODE = re.compile(r"-?(99+[5-9]?|888+|777+|666+|555+|333+|222+)(\.9+)?")
# As a column's lowest heading, whatever stands above it.
_PLAIN_COUNT = re.compile(r"(?i)n|number|count|(# |no\.? (of|with) )[^%/]*(?<!\d)|fälle|\w+s per year")
_DASH = "^[–—−‐―]$"


def named_total(name: str) -> int | None:
    """What a header says that its rates are out of: 100 for ``Percent``, 100,000 for ``Deaths per 100k``."""
    text = fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return next((total for total, pattern in _TOTALS.items() if re.search(pattern, text)), None)


def stated_totals(table: Table, name: str, with_captions: bool = True) -> set[int]:
    """What the file says that a column is out of: in its cells, its header, a column of units, or else a caption."""
    own = ["%" if _has_percent_signs(table.frame[name]) else str(table.frame[name].iloc[0])]
    constant = [str(cells.iloc[0]) for _, cells in table.frame.iloc[:, :30].items() if cells.nunique() == 1]
    places = (own, table.heading(name), constant, table.captions if with_captions else ())
    return next(filter(None, (set(filter(None, map(named_total, texts))) for texts in places)), set())


def _has_percent_signs(column: pd.Series) -> bool:
    """On the values themselves, which are then read as shares. One on a margin of error does not count."""
    return bool(bare_rates(column, are_shares=True).str.endswith("%").any())


def _is_rate(column: pd.Series) -> bool:
    return bool(_RATE_WORDS & words(column.name) or named_total(str(column.name)) or _has_percent_signs(column))


def bare_rates(column: pd.Series, are_shares: bool = False) -> pd.Series:
    """Each cell without its marks: a bound as its value, a range as its middle, and a suppressed one as "".

    Around a share, round brackets mark a small sample. Around anything else they stay, and so make it negative.
    """
    text = as_text(column)
    has_footnotes = text.str.contains(r"\d[.,]\d").any()  # Then (2) stands in for a value.
    mark = "," if text.str.contains(r"\d,\d\d?\b").any() else "."
    if text.str.fullmatch(r"[1-9]\d[.,]?\d*").any():  # Beside 31.4, the bound <5% is 5.
        text = text.str.replace(r"^([<>≤≥].*)%$", r"\1", regex=True)

    def bare(cell: str) -> str:
        if has_footnotes and re.fullmatch(r"[(\[]\d[)\]]", cell):
            return ""
        if span := _RANGE.fullmatch(cell):
            low, high = (float(end.replace(",", ".")) for end in span.group(1, 2))
            return f"{(low + high) / 2:.4f}{span[3]}".replace(".", mark)
        if _COUNT_AND_SHARE.fullmatch(cell) and ("%" in cell or words(column.name) & _COUNT_WORDS):
            return cell
        if (marked := _MARKED.fullmatch(cell)) and (are_shares or "%" in cell or cell[0] != "("):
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


def default_measure(table: Table, names: list[str]) -> str:
    """The only column of numbers that are no codes, sizes or margins; or the first, if no other is of its kind."""
    if not names:
        raise InputError(f"{table.source} is a plain list, with no rates or ranks. Pass --most-positive first or last.")
    measures = [name for name in names if is_measure(table.frame[name])] if len(names) > 1 else names
    rates = [name for name in measures if not set() < words(name) - _RATE_WORDS <= _SIZE_AND_PRECISION] or measures
    kinds = [kind for kind in (RANK_WORDS, _RATE_WORDS) if words(rates[:1]) & kind]
    has_rival = any(all(words(name) & kind for kind in kinds) for name in rates[1:])
    if len(rates) != 1 and (has_rival or rates[:1] != names[:1] or names[0] == table.frame.columns[0]):
        raise InputError(f"{table.source}: name the column of rates or ranks with --by: {listing(measures or names)}.")
    return rates[0]


def read_rates(table: Table, name: str, of: float | str | None = None) -> np.ndarray:
    """(N,) values, with NaN where there is none. ``of`` is their total, or the name of a column of totals."""
    column, text = table.column(name), as_text(table.column(name)).str.replace(_DASH, "-", regex=True)
    codes = [re.sub(_DASH, "-", mark) for mark in table.conventions.codes(name)]
    zeros = [re.sub(_DASH, "-", mark) for mark in table.conventions.zero]
    if (doubtful := text.str.lower().isin(["-", "nil"]) & ~text.isin([*codes, *zeros])).any():
        flags = "--zero {0!r}, or --missing {0!r} --drop-unmatched".format(text[doubtful].iloc[0])
        raise InputError(f"{table.culprits(column, doubtful)} could be zero or unknown. Pass {flags}.")
    numeric = [code for code in codes if re.fullmatch(r"-?\d+([.,]\d+)?", code)]
    bare = bare_rates(column, bool(of)).mask(text.isin({*codes} - {*numeric}), "").mask(text.isin(zeros), "0")
    numbers = read_numbers(column if column.dtype.kind in "iuf" else bare, table.written(missing=()))
    values = numbers.values
    for value, code in sorted(((float(code.replace(",", ".")), code) for code in numeric), key=lambda x: -abs(x[0])):
        # A code of the data, such as 7, may be a true rate or rank here, unless it lies beyond all the others.
        if code not in table.conventions.missing or not (values < value).any() or not (values > value).any():
            values = np.where(values == value, np.nan, values)
    advice = "Mend that, pass --missing VALUE if it means unknown, or name the column of rates or ranks with --by."
    require_readable(replace(numbers, values=values), column, table, "number", advice)
    if (marked := np.isfinite(values) & ((bare != text) & ~text.isin(zeros)).to_numpy(bool)).any():
        log.warning("%s: read without the marks; a bound as its range's middle.", table.culprits(column, marked))
    # LT50 runs from 0, and GE50 up to the whole; or, where that is unknown, as far as the other values go.
    is_percent = of == 100 or (not of and (text.str.match("[LG][ET]").any() or named_total(name) == 100))
    known, whole = values[np.isfinite(values)], 1 if of == 1 or numbers.percent.any() else 100 if is_percent else 0
    sides = [text.str.match(bound).to_numpy(bool) for bound in ("[<≤]|L[ET]", r"[>≥]|G[ET]|.*\+$")]
    return (values + np.select(sides, [known.min(initial=0), known.max(initial=whole)], values)) / 2


def as_shares(table: Table, name: str, values: np.ndarray, of: float | str) -> tuple[np.ndarray, np.ndarray]:
    """The ``values`` of the column ``name`` over their totals, and those totals."""
    totals = read_rates(table, of, of) if isinstance(of, str) else np.full(len(values), of)
    totals = np.ones(len(values)) if _has_percent_signs(table.frame[name]) else totals  # 12% was read as 0.12.
    if (outside := (values < 0) | (values > totals)).any():
        raise InputError(f"{table.culprits(table.frame[name], outside)} is not between 0 and --of {cell_text(of)}.")
    return values / np.where(totals > 0, totals, np.nan), totals


def require_plausible(table: Table, name: str, values: np.ndarray, sizes: np.ndarray, of: float | str | None) -> None:
    """Stop at a code for missing, another unit than the file states, or counts. ``sizes`` are those of the groups."""
    if not isinstance(of, str):
        _require_true_values(table, table.frame[name], values)
    if of is not None:
        _require_the_stated_unit(table, name, values, of)
    if of is None or not (isinstance(of, str) or of % 100 or (sizes == of).all()):  # Else they may be counts of that.
        _require_no_counts(table, table.frame[name], values, sizes, has_total=of is not None)


def _require_true_values(table: Table, column: pd.Series, values: np.ndarray) -> None:
    named, rates, text = words(column.name), values[np.isfinite(values)], as_text(column)
    if (bracketed := (values < 0) & text.str.fullmatch(r"\([\d., ]+\)")).any():
        doubt = "could be negative, or a small sample's rate. Pass --as-is if negative, or else its total: --of 100."
        raise InputError(f"{table.culprits(column, bracketed)} {doubt}")
    like_codes = np.array([bool(_CODE.fullmatch(f"{value:.12g}")) for value in rates])
    others, negatives = rates[~like_codes], rates[rates < 0]
    is_far = (abs(rates) > 3 * abs(others).max(initial=0)) | (rates < others.min(initial=0))
    odd = rates[like_codes & is_far & (len(set(others)) > 1)]
    is_short_scale = not (rates % 1).any() and rates.max() <= 10
    is_stray = not is_short_scale and len(set(negatives)) == 1 and len(negatives) <= len(rates) / 4
    is_signed = named & (_SIGNED_WORDS | {"score", "index"}) or text.str.contains("[$€£]").any()
    if len(odd := negatives if not len(odd) and not is_signed and (is_stray or _is_rate(column)) else odd):
        flags = " ".join(f"--missing {code:.12g}" for code in np.unique(odd)[:4])
        problem = f"{table.culprits(column, np.isin(values, odd))} is negative among shares, or far from the others."
        raise InputError(f"{problem} If it is a code for missing, pass {flags} --drop-unmatched. {_AS_IS}")


def _require_the_stated_unit(table: Table, name: str, values: np.ndarray, of: float | str) -> None:
    has_signs, column = _has_percent_signs(table.frame[name]), f"{table.source}: {name!r}"
    hides_formats = table.source.lower().endswith((".xls", ".xlsb", ".ods"))  # It may show 0.31 as 31%.
    if isinstance(of, str):
        if has_signs or (named_total(table.heading(name)[-1]) and not words(name) & {"n", "number", "count"}):
            raise InputError(f"{column} holds rates, and no counts to divide by {of!r}. Pass --of NUMBER. {_AS_IS}")
    elif (stated := stated_totals(table, name)) and of not in stated and not (has_signs and of == 1):
        raise InputError(f"{column} is out of {min(stated):,}, and not {of:.12g}. Pass --of {min(stated)}. {_AS_IS}")
    elif of > 1 and np.nanmax(values) <= 1 and not has_signs and (hides_formats or not stated):
        raise InputError(f"{column} has no value above 1. If 0.5 means a half, pass --of 1. {_AS_IS}")


def _require_no_counts(table: Table, column: pd.Series, values: np.ndarray, sizes: np.ndarray, has_total: bool) -> None:
    name, known, named = str(column.name), np.isfinite(values), words(column.name)
    counts = values[known]
    is_ranking, is_money = sorted(counts) == [*range(1, len(counts) + 1)], as_text(column).str.contains("[$€£]").any()
    is_named_otherwise = _is_rate(column) or named & (RANK_WORDS | _SIGNED_WORDS | _SCALE_WORDS)
    is_no_count = is_named_otherwise or stated_totals(table, name, with_captions=not named & _COUNT_WORDS)
    is_plain_count = _PLAIN_COUNT.fullmatch(table.heading(name)[-1])
    if (counts % 1).any() or counts.min() < 0 or is_ranking or is_money or (is_no_count and not is_plain_count):
        return
    is_named_so = is_plain_count or named & _COUNT_WORDS or table.frame.isin(["Number", "Count"]).all().any()
    is_large = not has_total and counts.max() > max(100, len(values))  # For a percentage or a rank.
    beside = [numbers_beside(table, other) for other in table.frame if other != name and words(other) & _TOTAL_WORDS]
    has_totals = any(_grow_with(values, totals, chance=0.1) for totals in beside if not (totals < values).any())
    if is_named_so or is_large or has_totals or _grow_with(values, sizes, chance=0.02):
        problem = f"{table.culprits(column, known)} look like counts, which grow with a group's size."
        raise InputError(f"{problem} Name their totals with --of COLUMN, or a column of rates with --by. {_AS_IS}")


def _grow_with(values: np.ndarray, sizes: np.ndarray, chance: float) -> bool:
    """Counts double where the size does, and rates stay the same. Whether the values are nearer to the first."""
    known = (values > 0) & (sizes > 0)
    if known.sum() < 4 or np.ptp(sizes[known]) < sizes[known].mean() / 2:
        return False
    from scipy.stats import linregress  # Slow to import, and most orders hold no whole numbers.

    line = linregress(np.log(sizes[known]), np.log(values[known]))
    return bool(line.slope > 0.5 and line.pvalue < chance)


def numbers_beside(table: Table, name: str) -> np.ndarray:
    """Of a column that only serves as a check, and so must not stop the command by itself."""
    return read_numbers(bare_rates(table.frame[name]), table, usual_mark=".").values


def agreement(table: Table, values: np.ndarray, names: list[str]) -> float:
    """The best rank correlation of ``values`` with a column of rates among ``names``; NaN if there is none."""
    other_words = _SIZE_AND_PRECISION | _COUNT_WORDS | RANK_WORDS | _SCALE_WORDS - {"score"} | CODE_WORDS
    other_words |= words("area lat lon latitude longitude age state region district zone group")
    rates = [name for name in names if _is_rate(table.frame[name]) or not words(name) & other_words]
    columns = pd.DataFrame({name: numbers_beside(table, name) for name in rates if is_measure(table.frame[name])})
    ranks = [name for name, cells in columns.items() if cells.is_unique and cells.sort_values().diff().median() == 1]
    telling = [name for name, cells in columns.items() if cells.nunique() > 1 and name not in ranks]
    return columns[telling].corrwith(pd.Series(values), method="spearman").max()
