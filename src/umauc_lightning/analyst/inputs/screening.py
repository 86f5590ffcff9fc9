"""Columns that would wreck the ranking or add nothing to it, and groups that are really several."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.sample import SAMPLED_FOR, Groups
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.features import MOST_LEVELS, Feature
from umauc_lightning.model.people import FEWEST_PEOPLE, People
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.tables.columns import Column, is_prose
from umauc_lightning.tables.text import NO_NUMBER, as_text, fold_distinct, word_list, words

UNIFORM = "it has the same value in every row"
_GIVES_GROUP_AWAY = "so it gives the group away"
_GIVES_AWAY, _SHIFTED = 0.8, 0.4  # Shares of a column's variance that lie between groups.
_BINS = 6
_FEWEST_ROWS_TO_JUDGE, _MOST_ROWS_TO_JUDGE = 20, 100_000
_MOST_TEXTS_TO_JUDGE, _WORDS_OF_A_PHRASE = 10_000, 3
_MORE_THAN_A_TOPIC = 0.3  # Of the variance of texts. Groups that each have their own subject stay below it.

WEIGHT = "it looks like a survey weight, which describes the sample and not the individual"
_OF_A_SAMPLE = "it says how `umauc sample` chose the row"
_DESIGN = "by its name it is part of a survey's design, which describes the sample and not the individual"

# All are matched against a header's words, joined. The short names are those of the ACS, IPUMS, NHANES, NHIS, BRFSS,
# MEPS, GSS, ESS, PISA and Statistics Canada.
_SURVEY_WEIGHT = re.compile(
    r".*(person|household|hh|survey|svy|sampl(e|ing)|rep|replicate|design|raked?|raking|strat|stratification|base"
    r"|boot|bootstrap|jackknife|jk|brr|calibrated|analysis|sectional|longitudinal|panel|population|final)"
    r"(weights?|wg?h?t)|(weights?|wg?t)(rep|replicate|final|person|household|sample|survey)"
    r"|p?wgtp|(per|asec|fam|saq|sl)wtf?|repwtp|wt(int|mec|saf|dr|ss|fa|ia|finl|sm|sp)\w*|\w*llcpwt|fnlwgt|bsw"
    r"|(an|d|p|psp|f)we?i?ght|wfstu\w+|hochrechnung\w*|gewichtung\w*|ponder(ation|ador|acion)\w*|fexp"
    r"|factor(de)?exp\w*|peso(amostral|muestral)|expansionfactor"
)
_ANY_WEIGHT = re.compile(r"\w*(weights?|wg?h?t|gewicht)|(weight|wg?t)\w*|peso|poids")
_DESIGN_NAME = re.compile(
    r"(sdmv|var|v|p|pseudo|masked|variance|survey|sampl(e|ing)|design|hh|household|cb)?"
    r"(psu|ssu|upm|strat(um|a)?|stra?|serial)(id|no|num|number|code|p)?"
    r"|(survey|sampl(e|ing)|design)cluster(id)?|(primary|secondary)samplingunit|ststr|fpc|seqn|seqno|pernum|sporder"
    r"|hhx|fmx|fpx|duid|dupersid"
)
_DESIGN_BESIDE_OTHERS = re.compile(r"(cluster|conglomerado|grappe|estrato|strate|replicate)(id|no|number)?")
_MOST_CELLS, _FEWEST_REPLICATES = 2_000, 8
_BODIES_VARY, _HEAVIEST_BODY = 0.33, 400  # A coefficient of variation, and a median in kilograms or pounds.

_REGIONS = words(
    """state st statefp statefip statecode statename stateabb stusps stabbr province prov region territory country
    nation county district canton prefecture oblast governorate municipality land bundesland kanton kreis
    landkreis estado uf provincia departamento entidad comunidad pais pays etat departement regione regio provincie
    lan fylke wojewodztwo kraj il provinsi область регион край 省 省份 州 都道府県 県 시도"""
)
_PLACES = _REGIONS | words("parish borough city town township village commune municipio gemeinde ward tract")
_NO_PLACES = words(
    """sex gender male female men women boy boys girl girls m f yes no y n true false race ethnicity language religion
    urban rural metro nonmetro public private type group category sector status mode wave year round month season"""
)
_QUALIFIERS = words("name code id abbr abbrev abbreviation fips of residence home us de nom nombre codigo")
_MOST_ROWS_TO_SIFT, _MOST_GROUPS_TO_SIFT = 5_000, 500
_FEWEST_ROWS_IN_A_PART, _LEAST_SHARE_OF_A_PART = 5, 0.2
# The least share of the groups with one value: of a region among places, of a region, and of any other column.
_SOME, _MOST, _NEARLY_ALL = 0.2, 0.6, 0.75
_EVEN_SIZES, _DOUBLE = 0.3, 1.7  # A coefficient of variation, and a ratio to the usual size.


def objection_to(column: Column, group: np.ndarray, people: People, keeps_context: bool) -> str | None:
    """A reason to leave it out. A column that describes groups is context to the posterior, but misleads a network."""
    if np.array_equal(column.values[1:], column.values[:-1], equal_nan=True):
        return UNIFORM
    if (column.kind == "text" or not keeps_context) and describes_groups(column.values, bool(column.levels), group):
        return f"it is constant within groups, or shifts as a whole from one to the next, {_GIVES_GROUP_AWAY}"
    if column.kind != "category":
        return None
    if predictability(group, given=column.values) >= _GIVES_AWAY:
        return f"each of its values belongs to one group, or nearly, {_GIVES_GROUP_AWAY}"
    is_filled = np.array([bool(level) for level in column.levels])
    if is_filled.sum() < FEWEST_PEOPLE or people.count(column.values)[is_filled].max() >= FEWEST_PEOPLE:
        return None
    hint = f" (if it is free text, pass --text {column.name!r})" if any(" " in level for level in column.levels) else ""
    return ". It ".join([f"none of its values is shared by {FEWEST_PEOPLE} people{hint}", *column.notes])


def describes_groups(values: np.ndarray, is_category: bool, group: np.ndarray) -> bool:
    """Whether a column is constant within groups, or nearly, or shifts as a group's figure with some noise does."""
    if is_category:
        return predictability(values, given=group) >= _GIVES_AWAY
    sampled = np.random.default_rng(0).random(len(group), np.float32) < _MOST_ROWS_TO_JUDGE / len(group)
    some = pd.Series(values[sampled])
    tamed = some.clip(*some.quantile([0.01, 0.99], interpolation="nearest"))  # One row of sums must not decide.
    between = max(between_share(tamed, group[sampled]), between_share(some.rank(), group[sampled]))
    return between >= _GIVES_AWAY or (between >= _SHIFTED and _shifts_with_the_order(values, group))


def _shifts_with_the_order(values: np.ndarray, group: np.ndarray) -> bool:
    """Whether the column's distribution slides along the order, where it should only change its mix.

    If groups mix the same two classes, the table of groups against values has one canonical
    correlation ρ₁, however strong. A sliding distribution adds a second, ρ₂, of about ρ₁².
    """
    known = np.isfinite(values)
    if known.sum() < _FEWEST_ROWS_TO_JUDGE:
        return False
    place, level = (pd.Series(one[known]).rank(pct=True).to_numpy() for one in (group, values))
    counts = np.histogram2d(place, level, bins=_BINS, range=[(0, 1), (0, 1)])[0]
    scaled = counts / np.sqrt(np.outer(counts.sum(1), counts.sum(0)).clip(min=1))
    first, second = np.linalg.svd(scaled, compute_uv=False)[1:3]
    by_chance = 2.5 * np.sqrt(_BINS / known.sum())
    return bool(second > max(by_chance, first**2 / 3))


def doubts_about(column: Column) -> Iterator[str]:
    """Of a column that is used. Each follows "The column"."""
    yield from column.notes
    if column.kind != "category":
        return
    if is_prose(pd.Series(column.levels).take(column.values[:_MOST_TEXTS_TO_JUDGE]), column.name, _WORDS_OF_A_PHRASE):
        yield f"holds many rare phrases, as categories. If it is free text, pass --text {column.name!r}"
    if len(column.levels) > MOST_LEVELS:
        yield f"has {len(column.levels):,} categories; all but the {MOST_LEVELS} commonest count as one"


def is_forgivable(objection: str | None) -> bool:
    """Whether the column may be used where no other is left. A rare level would still not be."""
    return objection is not None and (objection == UNIFORM or objection.endswith(_GIVES_GROUP_AWAY))


def doubts_about_inputs(encoder: TableEncoder, features: np.ndarray, group: np.ndarray) -> Iterator[str]:
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        is_text = feature.kind == "text"
        if doubt := _doubt_about_text(features[:, span], group) if is_text else _doubt_about_far_values(feature):
            yield f"The column {feature.name!r} {doubt}."


def _doubt_about_far_values(feature: Feature) -> str | None:
    if feature.kind != "number" or not feature.far_values:
        return None
    values = [f"{value:.12g}" for value in feature.far_values]
    flags = " ".join(f"--missing {f'{feature.name}={value}'!r}" for value in values)
    return (
        f"has {', '.join(values)} far from its other values, as codes are. Each such value gets an effect of its "
        f"own. To count them as missing, pass {flags}"
    )


def _doubt_about_text(inputs: np.ndarray, group: np.ndarray) -> str | None:
    """From the (N, K) inputs of a text column."""
    sampled = np.random.default_rng(0).permutation(len(group))[:_MOST_TEXTS_TO_JUDGE]
    inputs, group = inputs[sampled], group[sampled]
    shares = [between_share(values, group) for values in inputs.T]
    if np.average(shares, weights=inputs.var(0) + 1e-12) < _MORE_THAN_A_TOPIC:
        return None
    return (
        "is worded very differently from group to group. If it names the group or its place, the score may only "
        "recognise that: see its words in the report"
    )


def between_share(values: np.ndarray | pd.Series, group: np.ndarray) -> float:
    """The share of the variance that lies between groups, corrected for chance."""
    values = np.asarray(values, dtype=float)
    known = np.isfinite(values)
    values, group = values[known], group[known]
    counts = np.bincount(group)
    freedom = len(values) - np.count_nonzero(counts)
    if freedom < _FEWEST_ROWS_TO_JUDGE / 2 or not np.ptp(values):
        return 0.0
    values = values / np.abs(values).max()
    residuals = values - (np.bincount(group, values) / np.maximum(counts, 1))[group]
    return float(1 - np.square(residuals).sum() / freedom / values.var(ddof=1))


def predictability(target: np.ndarray, given: np.ndarray) -> float:
    """Cohen's κ for whether two rows that share ``given`` also share ``target``."""
    if len(target) < _FEWEST_ROWS_TO_JUDGE:
        return 0.0

    def pairs(codes: np.ndarray) -> float:
        counts = np.bincount(codes if codes.max() < len(codes) else pd.factorize(codes)[0]).astype(float)
        return float(counts @ (counts - 1))

    chance = pairs(target) / (len(target) * (len(target) - 1))
    if chance == 1 or (sharing := pairs(given)) < _FEWEST_ROWS_TO_JUDGE:
        return 0.0
    return (pairs(given.astype(np.int64) * (target.max() + 1) + target) / sharing - chance) / (1 - chance)


def find_design_columns(cells: pd.DataFrame) -> dict[str, str]:
    """By name, the reason to leave each out."""
    stems = {name: "".join(word_list(name)) for name in cells.columns}
    found = {name: _DESIGN for name, stem in stems.items() if _DESIGN_NAME.fullmatch(stem)}
    weights = {name: _amounts(cells[name]) for name, stem in stems.items() if _is_some_weight(stem)}
    weights = {name: values for name, values in weights.items() if len(values) > 1 and values.min() >= 0}
    named = [name for name in weights if _SURVEY_WEIGHT.fullmatch(stems[name]) and not _is_even(weights[name], 30)]
    is_survey, family = bool(found or named), Counter(stems.values())
    for name, values in weights.items():
        # A plain "weight" is a body's or a parcel's, unless its values and the columns beside it say otherwise.
        is_beyond_bodies = values.median() > _HEAVIEST_BODY and not _is_even(values, 0, float("inf"))
        is_suspect = is_survey or family[stems[name]] >= _FEWEST_REPLICATES
        if name in named or (is_suspect and (is_beyond_bodies or abs(values.mean() - 1) < 0.1)):
            found[name] = WEIGHT
    if SAMPLED_FOR in cells:
        found |= {name: _OF_A_SAMPLE for name in (SAMPLED_FOR, "audit_stratum", "audit_weight") if name in cells}
    if is_survey:
        found |= {name: _DESIGN for name, stem in stems.items() if _DESIGN_BESIDE_OTHERS.fullmatch(stem)}
    return found


def _is_some_weight(stem: str) -> bool:
    return bool(_SURVEY_WEIGHT.fullmatch(stem) or _ANY_WEIGHT.fullmatch(stem))


def _amounts(column: pd.Series) -> pd.Series:
    text = as_text(column.iloc[:: max(1, len(column) // _MOST_CELLS)]).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").dropna().astype(float)


def _is_even(values: pd.Series, lightest: float, heaviest: float = _HEAVIEST_BODY) -> bool:
    """Whether they vary as little as bodies do. Quartiles are not moved by a code such as 9999."""
    low, middle, high = values.quantile([0.25, 0.5, 0.75])
    return bool(lightest < middle < heaviest and (high - low) / 1.35 < _BODIES_VARY * middle)


def check_namesakes(cells: pd.DataFrame, groups: Groups, key: Sequence[str]) -> list[str]:
    """Looks for columns that have one value in most groups and several in a few. ``key`` names the groups' columns.

    Stops if such a column is a region: by its header; since those groups alone are of double size; or since it sorts
    the groups into sets, and is no known trait, as sex is where most schools are for one. The rest get a warning.
    """
    warnings, are_places = [], not _PLACES.isdisjoint(words(groups.header or ""))
    sifted = np.arange(len(groups.names))[:: 1 + len(groups.names) // _MOST_GROUPS_TO_SIFT]
    some = cells.iloc[np.flatnonzero(np.isin(groups.of_row, sifted))[:_MOST_ROWS_TO_SIFT]]
    for name in cells.columns:
        if some[name].nunique() > len(sifted):
            continue
        split, is_whole = _split_groups(cells[name], groups)
        said = words(name)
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
        are_names = (is_text or said & {"code", "id", "fips"}) and _NO_PLACES.isdisjoint(said | values)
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
    shares, levels_with = np.unique(np.bincount(codes) / max(len(codes), 1), return_counts=True)
    lengths, groups_with = np.unique(sizes[sizes > 0], return_counts=True)
    by_chance = levels_with @ shares[:, None] ** lengths @ groups_with
    return np.flatnonzero(is_split & (is_whole.sum() >= 1.5 * by_chance + 1)), is_whole
