"""What the analyst knows beyond the order: checked, and matched to the rows."""

import re
from collections.abc import Collection, Mapping
from math import inf, nextafter

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from umauc_lightning.analyst.additive import Breakdown, Direction, Evidence
from umauc_lightning.analyst.inputs.counts import is_table_of_counts
from umauc_lightning.analyst.inputs.sample import KnownDirection, Sample
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.features import far_values, is_code
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.tables.columns import Column, read_categories, read_columns
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import EVERYONE, NO_NUMBER, fold
from umauc_lightning.wording import percent

_USUALLY_UNCOVERED = 0.05
_NO_WEIGHT = 1e-9  # Stands for 0, relative to the largest, so that no mean is of nothing.
_MOST_ROWS_TO_JUDGE = 50_000
_BY_CHANCE = 0.001
_THE_SAME = 0.9999  # A correlation.

_NUMBER = r"-?(?:\d+(?:\.\d+)?|inf)"

_CLEAR = 3.0  # Standard errors.
_GAP, _RELATIVE_GAP = 0.05, 0.25  # Sources differ a little as a rule; either of these is more than that.


def gather_evidence(
    sample: Sample, categorical: Collection[str] = (), numeric: Collection[str] = ()
) -> tuple[Evidence, list[str]]:
    """With warnings. A column that is named here is read as it is for training, even if it is left out of that."""

    def read(name: str, what: str) -> tuple[Column, Table]:
        if not isinstance(sample.rows, list):
            raise InputError(f"A {what} is by a column, and images have none.")
        (column,), _ = read_columns(sample.rows, [str(sample.rows[0].column(name).name)], categorical, numeric)
        if column.kind == "text":
            raise InputError(f"A {what} is by numbers or levels, and the column {column.name!r} is free text.")
        return column, sample.rows[0]

    breakdowns, warnings = [], []
    for name, rates in sample.breakdowns.items():
        column, table = read(name, "breakdown")
        breakdown, found = match_breakdown(column, rates, table)
        breakdowns.append(breakdown)
        warnings += found
    directions = [_match_direction(one, *read(one.column, "direction")) for one in sample.directions]
    groups = sample.groups
    evidence = Evidence(
        group=groups.of_row,
        order=-groups.bag_of_group,
        rates=groups.rates,
        totals=groups.totals,
        weights=_checked_weights(sample),
        labels=_checked_labels(sample.labels),
        breakdowns=tuple(breakdowns),
        directions=_without_repeats(directions),
        counts=is_table_of_counts(sample),
        labels_are_chosen=sample.labels_are_chosen,
    )
    return evidence, warnings


def _checked_labels(labels: np.ndarray | None) -> np.ndarray | None:
    if labels is None:
        return None
    if not len(known := labels[~np.isnan(labels)]):
        raise InputError("No row has a label.")
    if not np.ptp(known):
        outcome = "positive" if known[0] else "negative"
        raise InputError(f"All {len(known):,} labels are {outcome}. Learning from labels needs both outcomes.")
    return labels


def require_weights(weights: np.ndarray) -> np.ndarray:
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        found = "is missing" if np.isnan(weights[bad[0]]) else f"is {weights[bad[0]]:g}"
        raise InputError(
            f"Weights must be numbers from 0 up, and {len(bad):,} are not: that of row {bad[0] + 1:,} {found}."
        )
    if not weights.any():
        raise InputError("Every weight is 0.")
    return weights


def _checked_weights(sample: Sample) -> np.ndarray | None:
    if (weights := sample.weights) is None:
        return None
    if len(weightless := np.flatnonzero(np.bincount(sample.groups.of_row, require_weights(weights)) == 0)):
        raise InputError(f"Every weight is 0 in {listing(sample.groups.names[index] for index in weightless)}.")
    return np.maximum(weights, _NO_WEIGHT * weights.max())


def _match_direction(known: KnownDirection, column: Column, table: Table) -> Direction:
    """Its values are a number's ranks, or else whether a row has the level."""
    level, about = known.level, f"The direction of {column.name!r}"
    named = listing(filter(None, column.levels))
    values: np.ndarray
    if level is None and set(column.levels) - {""} == {"yes", "no"}:
        level = "yes"
    if level is None and column.kind == "category":
        raise InputError(f"{about} needs a level, as in --rises {f'{column.name}=LEVEL'!r}. It has {named}.")
    if level is None:
        is_known = np.isfinite(column.values) & ~np.isin(column.values, _codes_for_missing(column))
        values = np.zeros(len(is_known))
        values[is_known] = (rankdata(column.values[is_known]) - 0.5) / max(is_known.sum(), 1) - 0.5
    elif column.kind == "category":
        if not (values := _by_level(column, [level], table, about) == 0).any():
            raise InputError(f"{about} is for the level {level!r}, which no row has. It has {named}.")
    elif column.kind == "date" or (ends := _read_range(fold(level))) is None:
        raise InputError(f"{about} is for the level {level!r}, but it holds {column.kind}s. Name the column alone.")
    else:
        values = (ends[0] <= column.values) & (column.values <= ends[1])
    name = column.name if level is None else f"{column.name}={level}"
    if not np.ptp(values := values.astype(float)):
        raise InputError(f"The direction of {name!r} says nothing: all the rows are alike in that.")
    return Direction(name, values, known.sign)


def _without_repeats(directions: list[Direction]) -> tuple[Direction, ...]:
    """One that follows from another is dropped, as "men are lower" does from "women are higher"."""
    kept: list[Direction] = []
    for one in directions:
        agreement = [one.sign * other.sign * np.corrcoef(one.values, other.values)[0, 1] for other in kept]
        if min(agreement, default=0) < -_THE_SAME:
            names = listing([kept[int(np.argmin(agreement))].name, one.name])
            raise InputError(f"The directions of {names} contradict each other. Keep one.")
        if max(agreement, default=0) < _THE_SAME:
            kept.append(one)
    return tuple(kept)


def _codes_for_missing(column: Column) -> list[float]:
    distinct, rows = np.unique(column.values[np.isfinite(column.values)], return_counts=True)
    return [value for value in far_values(distinct, rows, rows) if is_code(value)]


def match_breakdown(column: Column, rates: Mapping[str, float], table: Table) -> tuple[Breakdown, list[str]]:
    """The breakdown, with only the levels that have rows; and warnings. ``table`` says how missing is spelt."""
    about = f"The breakdown by {column.name!r}"
    levels = [level for level in rates if not _is_total(level) or fold(level) in column.levels]
    if column.kind == "date":
        raise InputError(f"{about} is of dates. Add a column of their year or month, and break down by that.")
    if bad := [level for level in levels if not 0 <= rates[level] <= 1]:
        raise InputError(f"{about} gives {bad[0]!r} the rate {rates[bad[0]]:g}. A rate lies from 0 to 1.")
    if len(levels) < 2:
        raise InputError(f"{about} needs rates for at least two levels.")
    if column.kind == "category":
        of_row, held = _by_level(column, levels, table, about), listing(level for level in column.levels if level)
    else:
        known = column.values[np.isfinite(column.values)]
        levels.sort(key=lambda level: fold(level) in NO_NUMBER)  # A level for the missing values goes last.
        ranges = [level for level in levels if fold(level) not in NO_NUMBER] or levels
        of_row = _by_range(column.values, ranges, about)
        # An age of 999 is not among "65+", unless the breakdown lists it.
        unlisted = [code for code in _codes_for_missing(column) if not any(f"{code:.12g}" in level for level in ranges)]
        of_row[np.isin(column.values, unlisted)] = -1
        of_row[np.isnan(column.values)] = len(ranges) if len(ranges) < len(levels) else -1
        held = f"numbers from {known.min():g} to {known.max():g}" if len(known) else "no value"
    matched = np.unique(of_row[of_row >= 0])
    if len(matched) < 2:
        found = f"only {levels[matched[0]]!r} matches a row" if len(matched) else "none matches a row"
        raise InputError(f"{about} has the levels {listing(levels)}, and {found}. The column holds {held}.")
    values = np.array([rates[levels[index]] for index in matched])
    if values.max() == 0 or values.min() == 1:
        raise InputError(f"{about} has the rate {values[0]:g} at every level, which leaves nothing to rank.")
    warnings = []
    if unmatched := [levels[index] for index in np.setdiff1d(np.arange(len(levels)), matched)]:
        warnings.append(f"{about} has levels that match no row: {listing(unmatched)}.")
    if (uncovered := np.mean(of_row < 0)) > _USUALLY_UNCOVERED:
        warnings.append(f"{about} has no level for {uncovered:.0%} of the rows.")
    of_row = np.where(of_row < 0, -1, np.searchsorted(matched, of_row))
    levels = [levels[index] for index in matched]
    return Breakdown(column=column.name, levels=levels, rates=values, of_row=of_row), warnings


def _is_total(level: str) -> bool:
    """``All ages`` is one, and ``All over 65`` is not."""
    return bool(EVERYONE.match(fold(level))) and not re.search(r"\d", level)


def _by_level(column: Column, levels: list[str], table: Table, about: str) -> np.ndarray:
    codes, names = read_categories(pd.Series(levels, name=column.name), table)
    if len(names) < len(levels):
        twice = [level for level, code in zip(levels, codes, strict=True) if code == np.bincount(codes).argmax()]
        raise InputError(f"{about} has one level twice: {listing(twice)}.")
    index = {names[code]: position for position, code in enumerate(codes)}
    return np.array([index.get(level, -1) for level in column.levels])[column.values]


def _by_range(values: np.ndarray, levels: list[str], about: str) -> np.ndarray:
    """A shared end belongs to the higher range, and 24.5 lies in 18-24 if the next range starts at 25."""
    ranges = [_read_range(fold(level)) for level in levels]
    if bad := [level for level, ends in zip(levels, ranges, strict=True) if ends is None or ends[0] > ends[1]]:
        raise InputError(
            f"{about} has levels that are no number or range: {listing(bad)}. The column holds numbers, so write "
            "them as in 3, 18-24, under 18 or 65+."
        )
    lows, highs = np.array(ranges).T
    order = np.lexsort((highs, lows))
    lows, highs = lows[order], highs[order]
    if len(overlaps := np.flatnonzero((highs[:-1] > lows[1:]) | (lows[:-1] == lows[1:]))):
        pair = listing(levels[index] for index in order[overlaps[0] :][:2])
        raise InputError(f"{about} has ranges that overlap: {pair}.")
    highs[:-1] = np.where((lows[1:] - highs[:-1] <= 1) & (highs[:-1] % 1 == 0), lows[1:], highs[:-1])
    place = np.searchsorted(lows, values, side="right") - 1
    return np.where((place >= 0) & (values <= highs[place]), order[place], -1)


def _read_range(text: str) -> tuple[float, float] | None:
    """The lowest and the highest number that folded ``text`` covers, or None if it is no range."""
    text = re.sub(r"[$€£]|(?<=\d),(?=\d{3}\b)|^aged | ?(years?|yrs?)\b", "", text)
    if match := re.fullmatch(rf"[\[(]?({_NUMBER}) ?(?:-|–|—|to|, ) ?({_NUMBER})[\])]?", text):
        low, high = float(match[1]), float(match[2])
        return nextafter(low, inf) if text[0] == "(" else low, nextafter(high, -inf) if text[-1] == ")" else high
    value = float(found[0]) if (found := re.search(_NUMBER, text)) else 0
    forms = {
        "N": (value, value),
        r"(>=|≥) ?N|N ?(\+|(and|or|&) (over|above|older|more|up))": (value, inf),
        "(>|over|above|more than) ?N": (nextafter(value, inf), inf),
        "(<=|≤|up to) ?N|N (and|or|&) (under|below|younger|less)": (-inf, value),
        "(<|under|below|less than) ?N": (-inf, nextafter(value, -inf)),
    }
    return next((ends for form, ends in forms.items() if re.fullmatch(form.replace("N", _NUMBER), text)), None)


def stand_apart(features: np.ndarray, encoder: TableEncoder, evidence: Evidence) -> bool:
    """Whether the labelled rows are plainly no random sample, as those of `choose_rows` nearly always are.

    They then differ in the mean or the spread of some number, of how unusual they are, or of their groups' places.
    """
    assert evidence.labels is not None
    is_labelled, step = ~np.isnan(evidence.labels), 1 + len(features) // _MOST_ROWS_TO_JUDGE
    others = np.flatnonzero(~is_labelled[::step]) * step
    rows = features[judged := np.r_[np.flatnonzero(is_labelled)[:_MOST_ROWS_TO_JUDGE], others]]
    if len(others) < (count := len(rows) - len(others)):
        return False
    traits, oddness = [], np.zeros(len(rows))
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        if feature.kind == "category":
            codes = rows[:, span.start].astype(int)
            oddness -= np.log(np.bincount(codes)[codes])
        elif feature.kind != "text":
            traits.append(rows[:, span.start + 1])
            oddness += traits[-1] ** 2 / 2
    places = [rankdata(one) / len(rows) for one in (*traits, oddness, evidence.order[evidence.group[judged]])]
    measures = [*places, *(np.abs(one - 0.5) for one in places)]
    gaps = [abs(one[:count].mean() - one[count:].mean()) / (one.std() + 1e-9) for one in measures]
    return bool(max(gaps) / np.sqrt(1 / count + 1 / len(others)) > norm.isf(_BY_CHANCE / 2 / len(gaps)))


def disagreements(evidence: Evidence) -> list[str]:
    """Warnings where the sources contradict one another."""
    weights = evidence.row_weights
    sources = {} if evidence.rates is None else {"the groups' rates": evidence.rates[evidence.group]}
    for breakdown in evidence.breakdowns:
        sources[f"the rates by {breakdown.column!r}"] = np.r_[breakdown.rates, np.nan][breakdown.of_row]
    found = []
    # Part of the rows may well differ from the rest, so only sources that cover nearly all are compared.
    whole = [(name, _mean(rates, weights)) for name, rates in sources.items() if np.isnan(rates).mean() < _GAP]
    for name, rate in whole[1:]:
        if _differ(rate, whole[0][1]):
            found.append(
                f"Over all the rows, {name} come to {percent(rate)}, but {whole[0][0]} to {percent(whole[0][1])}. "
                "Are they of the same outcome and the same population?"
            )
    if evidence.labels is not None and not evidence.labels_are_chosen:
        for name, rates in sources.items():
            found += _against_labels(name, rates, evidence.labels, weights)
    return found


def _against_labels(name: str, rates: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> list[str]:
    both = ~np.isnan(rates + labels)
    if not both.any():
        return []
    rates, shares = rates[both], weights[both] / weights[both].sum()
    expected, seen = shares @ rates, shares @ labels[both]
    if abs(seen - expected) <= _CLEAR * np.sqrt(shares**2 @ (rates * (1 - rates))) or not _differ(seen, expected):
        return []
    return [
        f"The labels disagree with {name}: {percent(seen)} of the labelled rows are positive, where those give "
        f"{percent(expected)}. Are the labels a random sample, and of the same outcome? Probabilities follow the rates."
    ]


def _mean(rates: np.ndarray, weights: np.ndarray) -> float:
    known = ~np.isnan(rates)
    return float(np.average(rates[known], weights=weights[known]))


def _differ(one: float, other: float) -> bool:
    return abs(one - other) > min(_GAP, _RELATIVE_GAP * max(one, other))
