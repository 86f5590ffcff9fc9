"""Names and cells as text, and when two of them count as the same."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from functools import lru_cache, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pd.StringDtype("pyarrow")
MISSING = frozenset({"", *"?-–—.", "--", "na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "<na>", "\\n"})
NO_NUMBER = MISSING | {"none", "missing", "unknown", "nil", "#div/0!", "#value!", "#num!", "#null!", "..", "n/d"}
_NO_ANSWER = (
    "refus(ed|al)|declined?|(prefer(red|s)?|(would )?rather|cho+se) not|(do|does|did|can|could)( ?not|n['’]?t) "
    "(know|answer|apply|respond|remember|recall|say|choose|want|wish)|dk|dkna|rf|ref|unsure|inap(p|plicable)?|"
    "not[ _](available|applicable|reported|stated|asked|answered|ascertained|known|sure|specified|recorded|collected|"
    "provided|given|determined|measured|in universe)|no[ _](data|answer|response|reply|information)|non-?response|"
    r"((valid|legitimate|logical|appropriate) )?skip(ped)?|(system )?missing|unknown|n/?a|niu|k\.a|suppressed|"
    "unreliable|withheld"
)
# Missing among numbers, but a level of its own on a short scale. A survey puts its code before, and more words after.
_CODE_BEFORE, _WORDS_AFTER = r"(\(?-?\d+[.:=)]? ?[-=]? ?)?[(\[<]?", r"([.*)\]>]*|( ?[/(,;:]| ?-\D| (to|or|by) ).*)"
SAYS_MISSING = rf"{_CODE_BEFORE}({_NO_ANSWER}){_WORDS_AFTER}|\(x\)|\*+|:|\.\.\."
# Latin letters, or a run of another script with its vowel signs, which \w leaves out.
_WORD = re.compile(r"%|[a-zß-öø-ɏ]+|[^\x00-ɏ\u2000-\u2bff\u3000-\u3003\u3008-\u3020\ufeff\s\d]+")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|overall|(ins)?gesamt|summe|totaal|totale):?", re.IGNORECASE)
EVERYONE = re.compile(rf"(?i)({TOTAL.pattern}|all(?! other)|both sexes)\b")  # How the level of a total starts.
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".xpt": "xport", ".sas7bdat": "sas7bdat"}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".gz", ".zip", *_WORKBOOKS, *STATISTICAL)


@lru_cache(1 << 17)
def fold(text: str) -> str:
    """Equal for spellings that differ only in letter case, spacing or Unicode form."""
    visible = unicodedata.normalize("NFKC", text).replace("\u200b", "").replace("\ufeff", "").replace("’", "'")
    return " ".join(visible.casefold().split())


def without_padding(text: str) -> str:
    """Equal for 007, and the 7 or 7.0 that a spreadsheet makes of it."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text)


def says_missing(text: str) -> bool:
    """Of a cell or a value label. ``None`` is a count of zero there."""
    return fold(text) in NO_NUMBER - {"none", "nil"} or bool(re.fullmatch(SAYS_MISSING, fold(text)))


def column_key(name: object) -> str:
    return re.sub(r"[ _]+", "_", fold(str(name)))


def table_name(name: str) -> str:
    """A file's name without the endings of its format."""
    return re.sub(rf"(?i)(?<=.)({'|'.join(map(re.escape, (*TABLE_SUFFIXES, '.npz')))})+$", "", name)


def word_list(name: object) -> list[str]:
    """Of a name in any script, in lower case and without accents: ``deces``, ``par``, ``k`` for ``DécèsPar100k``."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(name))))
    return _WORD.findall(unicodedata.normalize("NFC", spaced.casefold()))


def words(name: object) -> set[str]:
    return set(word_list(name))


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, bytes):  # As Parquet and SAS may hold text.
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, datetime | date):
        return value.isoformat()
    if isinstance(value, dict | list | set | np.ndarray | complex):
        raise TypeError(f"Each cell in an argument must be a string, a number or a date, not {type(value).__name__}.")
    return str(value).strip()


def as_text(column: pd.Series) -> pd.Series:
    """Any column as stripped text, with "" where it is empty."""
    if pd.api.types.infer_dtype(column) == "string":
        cells = pc.utf8_trim_whitespace(pa.array(column, pa.large_string()).fill_null(""))
    elif column.dtype == object:
        cells = pa.array([cell_text(value) for value in column], pa.large_string())
    else:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        cells = pa.array([cell_text(value) for value in distinct], pa.large_string()).take(codes)
    return pd.Series(pd.arrays.ArrowStringArray(cells), column.index, name=column.name)


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match whole, in any letter case. pandas would first parse the pattern in Python, which is slow."""
    return np.asarray(
        pc.match_substring_regex(pa.array(text, pa.large_string()), f"(?i)^({pattern})$").fill_null(False)
    )


def flat_text(values: object) -> pd.Series:
    """A column, a list or an (N, 1) array as text."""
    is_column = isinstance(values, pd.Series)
    return as_text(values if is_column else pd.Series(np.asarray(values, dtype=object).ravel(), dtype=object))


def joined(columns: Sequence[pd.Series]) -> pd.Series:
    """A key of several columns, as one name for each row."""
    return reduce(lambda left, right: left + ", " + right, columns).rename(",".join(str(c.name) for c in columns))


def fold_distinct(column: pd.Series) -> tuple[np.ndarray, list[str], list[str]]:
    """Each row's index into the distinct folded values, those values, and the first spelling of each."""
    codes, cells = pd.factorize(column if column.dtype == TEXT else as_text(column), use_na_sentinel=False)
    spellings = pd.Index(as_text(pd.Series(cells)))
    folded, is_odd = np.array(spellings.str.lower(), object), ~matches(spellings, "[!-~]+( [!-~]+)*")
    folded[is_odd] = list(map(fold, spellings[is_odd]))  # Plain ASCII needs no more than lower case.
    merged, keys = pd.factorize(folded)
    first = np.unique(merged, return_index=True)[1]
    return merged[codes], keys.tolist(), spellings[first].tolist()
