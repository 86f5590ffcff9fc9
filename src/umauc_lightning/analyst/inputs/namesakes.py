"""Groups that are really several: counties of one name in two states."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.headers import header_words, word_set
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.text import NO_NUMBER, fold_distinct

_REGIONS = word_set(
    """state st statefp statefip statecode statename stateabb stusps stabbr province prov region territory country
    nation county district canton prefecture oblast governorate municipality land bundesland kanton kreis
    landkreis estado uf provincia departamento entidad comunidad pais pays etat departement regione regio provincie
    lan fylke wojewodztwo kraj il provinsi область регион край 省 省份 州 都道府県 県 시도"""
)
_PLACES = _REGIONS | word_set("parish borough city town township village commune municipio gemeinde ward tract")
_TRAITS = word_set(
    """sex gender male female men women boy boys girl girls m f yes no y n true false race ethnicity language religion
    urban rural metro nonmetro public private type group category sector status mode wave year round month season"""
)
_QUALIFIERS = word_set("name code id abbr abbrev abbreviation fips of residence home us de nom nombre codigo")
_MOST_ROWS_TO_SIFT, _FEWEST_ROWS_IN_A_PART, _LEAST_SHARE_OF_A_PART = 5_000, 5, 0.2
# The least share of the groups with one value: of a region among places, of a region, and of any other column.
_SOME, _MOST, _NEARLY_ALL = 0.2, 0.6, 0.75
_EVEN_SIZES, _DOUBLE = 0.3, 1.7  # A coefficient of variation, and a ratio to the usual size.


def check_namesakes(cells: pd.DataFrame, groups: Groups, key: Sequence[str]) -> list[str]:
    """Looks for columns that have one value in most groups and several in a few. ``key`` names the groups' columns.

    Stops if such a column is a region: by its header; since those groups alone are of double size; or since it sorts
    the groups into sets, and is no known trait, as sex is where most schools are for one. The rest get a warning.
    """
    warnings, are_places = [], not _PLACES.isdisjoint(header_words(groups.header or " ".join(key)))
    for name in cells.columns:
        if cells[name].iloc[:_MOST_ROWS_TO_SIFT].nunique() > len(groups.names):
            continue
        split, is_whole = _split_groups(cells[name], groups)
        said = set(header_words(name))
        is_region = set() < said - _QUALIFIERS <= _REGIONS
        if not len(split) or is_whole.mean() < (_NEARLY_ALL if not is_region else _SOME if are_places else _MOST):
            continue
        usual = groups.sizes[is_whole]
        are_double = usual.std() < _EVEN_SIZES * usual.mean() and groups.sizes[split].min() > _DOUBLE * usual.mean()
        remedy = (
            f"pass --group {shlex.quote(','.join([name, *key]))}" if key else f"put the {name} in the groups' names"
        )
        problem = (
            f"The groups {listing(groups.names[index] for index in split)} each span several values of {name!r}, "
            f"where others have one. If they are namesakes, each needs a rate of its own: {remedy}. If each is "
            f"really one group, pass --groups-span {name!r}."
        )
        values = set(fold_distinct(cells[name])[1]) - NO_NUMBER
        is_text = not any(re.search(r"\d", value) for value in values)
        are_names = (is_text or said & {"code", "id", "fips"}) and _TRAITS.isdisjoint(said | values)
        makes_sets = (2 if are_places else 3) <= len(values) <= len(groups.names) / 2
        if is_region or are_double or (are_names and makes_sets):
            raise InputError(problem)
        if is_text:
            warnings.append(problem)
    return warnings


def _split_groups(column: pd.Series, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """Those with several sizable parts, and (G,) which have one value. None is split if chance explains those."""
    codes, levels, _ = fold_distinct(column)
    is_filled = ~np.isin(levels, list(NO_NUMBER))[codes]
    codes, group, count = codes[is_filled], groups.of_row[is_filled], len(groups.names)
    pairs, rows = np.unique(group * len(levels) + codes, return_counts=True)
    of_pair, sizes = pairs // len(levels), np.bincount(group, minlength=count)
    is_sizable = rows >= np.clip(_LEAST_SHARE_OF_A_PART * sizes[of_pair], 2, _FEWEST_ROWS_IN_A_PART)
    is_split = np.bincount(of_pair[is_sizable], minlength=count) > 1
    is_whole = np.bincount(of_pair, minlength=count) == 1
    # A rare trait leaves small groups with one value too, but no more often than by chance.
    by_chance = sum((share ** sizes[sizes > 0]).sum() for share in np.bincount(codes) / max(len(codes), 1))
    return np.flatnonzero(is_split & (is_whole.sum() >= 1.5 * by_chance + 1)), is_whole
