"""Matching a published breakdown's levels or ranges to the rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.knowledge import Breakdown
from umauc_lightning.analyst.inputs.ranges import read_range
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.features import far_values, is_code
from umauc_lightning.tables.columns import Column, read_categories
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import NO_NUMBER, fold

_TOTALS = {"total", "all", "overall"}
_USUALLY_UNCOVERED = 0.05


def match_breakdown(column: Column, rates: Mapping[str, float], table: Table) -> tuple[Breakdown, list[str]]:
    """The breakdown, with only the levels that have rows; and warnings. ``table`` says how missing is spelt."""
    about = f"The breakdown by {column.name!r}"
    levels = [level for level in rates if fold(level) not in _TOTALS or fold(level) in column.levels]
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
        distinct, rows = np.unique(known, return_counts=True)
        codes = [value for value in far_values(distinct, rows, rows) if is_code(value)]
        unlisted = [code for code in codes if not any(f"{code:.12g}" in level for level in ranges)]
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


def _by_level(column: Column, levels: list[str], table: Table, about: str) -> np.ndarray:
    codes, names = read_categories(pd.Series(levels, name=column.name), table)
    if len(names) < len(levels):
        twice = [level for level, code in zip(levels, codes, strict=True) if code == np.bincount(codes).argmax()]
        raise InputError(f"{about} has one level twice: {listing(twice)}.")
    index = {names[code]: position for position, code in enumerate(codes)}
    return np.array([index.get(level, -1) for level in column.levels])[column.values]


def _by_range(values: np.ndarray, levels: list[str], about: str) -> np.ndarray:
    """A shared end belongs to the higher range, and 24.5 lies in 18-24 if the next range starts at 25."""
    ranges = [read_range(fold(level)) for level in levels]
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
