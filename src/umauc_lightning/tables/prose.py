"""Columns of free text."""

import re
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.numbers import is_missing
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import MISSING, words

_NAMES_PROSE = words("text comment comments review message description complaint note notes feedback body title")
_NAMES_PROSE |= words("subject tweet narrative")
_NAMES_SOMEONE = words("name address street email url path file")
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\W\d]\S*")
_FEWEST_WORDS, _FEWEST_WORDS_IF_SO_NAMED = 5, 2
_MOST_STOCK_ANSWERS, _LEAST_DISTINCT_SHARE = 20, 0.2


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
