"""What kind of values a column holds, and those values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.numbers import date_share, is_missing, is_readable, read_values, with_decimal_mark
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.text import MISSING, NO_NUMBER, as_text, fold, fold_distinct, says_missing, words

Kind = Literal["number", "date", "category", "text"]
CODE_WORDS = {"id", "code", "fips", "geoid", "zip", "zipcode", "postcode", "plz", "no", "nr", "key", "type", "ags"}
_AMOUNT_WORDS = words("age count num children amount qty quantity total score size")
_SAMPLE = 2_000
# With this share readable, the rest are slips to point out, and no reason to take the column as categories.
_MOSTLY = 0.8
_FEW = 10  # Distinct values: up to this many, numbers among words are more likely the levels of a scale.
_KIND_OF_TYPE: dict[str, Kind] = {"i": "number", "u": "number", "f": "number", "M": "date", "b": "category"}
_SYNONYMS = {"true": "yes", "false": "no"}
_NAMES_PROSE = words("text comment comments review message description complaint note notes feedback body title")
_NAMES_PROSE |= words("subject tweet narrative")
_NAMES_SOMEONE = words("name address street email url path file")
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\W\d]\S*")
_FEWEST_WORDS, _FEWEST_WORDS_IF_SO_NAMED = 5, 2
_MOST_STOCK_ANSWERS, _LEAST_DISTINCT_SHARE = 20, 0.2
_NO_RESULT = re.compile("pending|inconclusive|indeterminate|no result|untested|not (tested|checked|assessed)")
_MAY_BE_AN_OUTCOME = {"refused", "refusal", "declined", "suppressed", "skipped", "withheld"}  # As of a loan.
_FEWEST_TO_NAME = 10  # The warnings are stored, and a rare outcome may be someone's diagnosis.


@dataclass(frozen=True)
class Column:
    """``values`` are floats with NaN for missing, or for a category or text, indices into ``levels``.

    The level "" is missing.

    Attributes:
        unit: ``percent``, a unit that the cells name, or "".
        notes: what reading it took for granted, each to follow "The column".
    """

    name: str
    kind: Kind
    values: np.ndarray
    levels: tuple[str, ...] = ()
    unit: str = ""
    notes: tuple[str, ...] = ()


def read_columns(
    parts: Sequence[Table],
    names: list[str],
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
    prose: Collection[str] = (),
) -> tuple[list[Column], Conventions]:
    """The columns of ``parts`` one after another, each part read by its own conventions; and those of the first."""
    given: dict[str, Kind] = {**dict.fromkeys(numeric, "number"), **dict.fromkeys(categorical, "category")}
    given |= dict.fromkeys(prose, "text")
    kinds = {name: (given[name], "") if name in given else _infer_kind(parts, name) for name in names}
    parts = [with_decimal_mark(part, [name for name in names if kinds[name][0] == "number"]) for part in parts]
    columns = []
    for name, (kind, doubt) in kinds.items():
        notes = [doubt] if doubt else []
        if kind in ("category", "text"):
            text = pd.concat([part.text(name) for part in parts])
            values, levels = (read_prose if kind == "text" else read_categories)(text, parts[0])
            blanked = int(is_missing(text, parts[0], frozenset()).sum()) if parts[0].conventions.missing else 0
            unit = ""
        else:
            advice = f"Mend that, or pass --missing VALUE if it means missing, or --categorical {name!r}."
            pieces = [read_values(part.frame[name], part, kind, advice) for part in parts]
            values, levels = np.concatenate([piece.values for piece in pieces]), ()
            blanked = sum(piece.blanked for piece in pieces)
            unit = "percent" if any(piece.percent.any() for piece in pieces) else max(piece.unit for piece in pieces)
            notes += {piece.note for piece in pieces} - {""}
            shown = [part.conventions.seen_dates or piece.day_order for part, piece in zip(parts, pieces, strict=True)]
            parts = [part.written(seen_dates=order) for part, order in zip(parts, shown, strict=True)]
        if blanked:
            notes.append(f"has a code for missing in {blanked:,} cells, which count as empty")
        columns.append(Column(name, kind, values, levels, unit, tuple(notes)))
    return columns, parts[0].conventions


def read_categories(column: pd.Series, table: Table) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's index, and the sorted levels that it points into."""
    codes, keys, _ = fold_distinct(column)
    own = table.conventions.codes(column.name)
    labels = [label for code, label in table.labels.get(column.name, {}).items() if str(code).removesuffix(".0") in own]
    missing = MISSING | set(map(fold, [*own, *labels]))
    bare = ["" if key in missing else key.removesuffix(".") for key in keys]
    names = np.array([_SYNONYMS.get(key, key) for key in bare], dtype=object)
    merged, levels = pd.factorize(names, sort=True)
    return merged[codes], tuple(levels)


def _infer_kind(parts: Sequence[Table], name: str) -> tuple[Kind, str]:
    """The kind, and what to tell the user where it could have been another."""
    table, column = parts[0], pd.concat([part.frame[name] for part in parts])
    if labels := table.labels.get(name):  # Labels for some codes only, such as 99 for refused, leave it a number.
        present = column.dropna().unique()
        if all(code in labels for code in present) and not all(says_missing(labels[code]) for code in present):
            return "category", ""
    if column.dtype.kind in _KIND_OF_TYPE or isinstance(column.dtype, pd.CategoricalDtype):
        return _KIND_OF_TYPE.get(column.dtype.kind, "category"), ""
    sample = _sample(column, table)
    if len(sample) and sample.str.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?").all():
        return "number", ""
    if is_prose(sample, name) and date_share(sample) < _MOSTLY:
        return "text", ""
    if not sample.str.contains(r"\d").any():
        return "category", ""
    if sample.str.fullmatch(r"0\d+").any():
        return _kind_of_padded(sample, name)
    readable = is_readable(sample)
    many_numbers, others = sample[readable].nunique() > _FEW, sample[~readable].unique()
    words_left = [other for other in others if not says_missing(other)]  # These stop the command, if it is a number.
    has_few_words = len(words_left) <= 3 and not re.search(r"\d", "".join(words_left))
    has_own_word = sample[sample.isin(words_left)].duplicated().any()  # As 9 to 12 and "other". A slip is alone.
    is_scale = has_own_word or sample[readable].str.contains("[A-DF-Za-df-z]").any()
    if (many_numbers and has_few_words) or (readable.mean() >= _MOSTLY and (many_numbers or not is_scale)):
        return "number", "is read as numbers, and its words for no answer as missing" if len(others) else ""
    if date_share(sample[~is_missing(sample, table)] if words_left else sample) >= _MOSTLY:
        return "date", ""
    mixed = many_numbers and readable.mean() > 1 - _MOSTLY
    return "category", "is read as categories, since it has much text among its numbers" if mixed else ""


def _sample(column: pd.Series, table: Table) -> pd.Series:
    """Cells that are not missing, from all over the column."""
    for cells in (column.iloc[:: max(1, len(column) // _SAMPLE)], column):  # A sparse column is searched whole.
        text = as_text(cells)
        text = text[~is_missing(text, table, NO_NUMBER)]
        if 2 * len(text) >= len(cells):
            break
    return text.iloc[:: max(1, len(text) // _SAMPLE)]


def _kind_of_padded(sample: pd.Series, name: str) -> tuple[Kind, str]:
    """Leading zeros mark a code, such as 06037, unless they pad small amounts, such as 003 to 012 visits."""
    named = words(name)
    if not sample.str.fullmatch(r"\d{1,9}").all() or CODE_WORDS & named:
        return "category", ""
    values = sample.astype(int)
    is_plural = re.search(r"(?i)[a-z]{2}[^cisu]s$", name)  # Visits and rooms, but no class, status or NAICS.
    if (_AMOUNT_WORDS & named or is_plural) and values.max() < 3 * values.nunique() < 2 * len(values):
        return "number", f"is read as numbers, despite leading zeros. If they are codes, pass --categorical {name!r}"
    return "category", f"has leading zeros, so it is read as codes. If they are amounts, pass --numeric {name!r}"


def is_prose(cells: pd.Series, name: str, fewest_words: int = _FEWEST_WORDS) -> bool:
    """Whether a sample of a column's filled cells is free text, and no names, addresses or long stock answers."""
    named, distinct = words(name), cells.unique()
    if len(distinct) <= max(_MOST_STOCK_ANSWERS, _LEAST_DISTINCT_SHARE * len(cells)):
        return False
    if named & _NAMES_SOMEONE and not named & _NAMES_PROSE:
        return False
    typical = np.median([len(_WORD.findall(cell[:200])) for cell in distinct[:100]])
    return bool(typical >= (_FEWEST_WORDS_IF_SO_NAMED if named & _NAMES_PROSE else fewest_words))


def is_list_of_texts(x: Any) -> bool:
    """Whether ``x`` is a list or a column of strings, some of which may be missing, and not of image files."""
    if not (isinstance(x, list | tuple) or getattr(x, "ndim", None) == 1) or ImagePaths.among(x):
        return False
    return pd.api.types.infer_dtype(pd.Series(list(x), dtype=object), skipna=True) == "string"


def read_prose(column: pd.Series, table: Table) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's index, and the sorted texts that it points into."""
    codes, texts = pd.factorize(column.mask(is_missing(column, table, MISSING), ""), sort=True)
    return codes, tuple(texts)


class Outcomes(NamedTuple):
    """Which rows have an outcome; for those, whether it is positive; and what was taken for granted."""

    known: np.ndarray
    is_positive: np.ndarray
    warnings: list[str]


def read_outcomes(outcomes: pd.Series, positive: str, table: Table) -> Outcomes:
    """A word such as "pending" means unknown, unless it is ``positive`` or no negative would be left."""
    cells = (
        pd.concat([outcomes, pd.Series([positive], name=outcomes.name)]).str.lower().replace({"y": "yes", "n": "no"})
    )
    codes, levels = read_categories(cells.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True), table)
    codes, wanted = codes[:-1], levels[codes[-1]]
    present = [levels[code] for code in np.unique(codes) if levels[code]]
    if wanted not in present:
        raise InputError(f"No row of {table.source} has the outcome {positive!r}. It has {listing(present) or 'none'}.")
    if not (others := [level for level in present if level != wanted]):
        raise InputError(f"Every known outcome of {table.source} is positive; an AUC needs negatives too.")
    unknown = {level for level in others if _NO_RESULT.fullmatch(level) or says_missing(level)}
    unknown -= set() if {wanted, *others} >= {"yes", "no"} else _MAY_BE_AN_OUTCOME
    negatives = [level for level in others if level not in unknown] or others
    coded = [level for level in negatives if re.fullmatch(r"-[2-9]|-?9*[7-9]|77+|88+", level)]
    if coded and len(negatives) - len(coded) == 1:
        flags = " ".join(f"--missing {f'{outcomes.name}={code}'!r}" for code in coded)
        raise InputError(f"{table.source}: the outcomes {listing(coded)} look like codes for unknown. Pass {flags}.")
    known = np.isin(levels, [wanted, *negatives])[codes]
    rare = {levels[code] for code in np.flatnonzero(np.bincount(codes) < _FEWEST_TO_NAME)}
    left, kept = ({"(rare)" if one in rare else one for one in some} for some in (unknown - {*negatives}, negatives))
    warnings = [f"The outcomes {listing(sorted(left))} are taken to mean unknown."] if left else []
    if len(negatives) > 1 or negatives[0] in unknown:
        warnings.append(f"The outcomes {listing(sorted(kept))} count as negative, unless --missing names them.")
    return Outcomes(known, codes[known] == levels.index(wanted), warnings)
