"""The order of the groups: reading it, and matching it to the data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.columns import require_readable
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.numbers import read_numbers, with_decimal_mark
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.table_files import TABLE_SUFFIXES, read_table
from umauc_lightning.readers.text import as_text, column_key, fold

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ranking:
    """For each group of the data, its standing: higher with more positives, and NaN if it is not ranked.

    Attributes:
        shown: for each group, its entry as the file has it, to echo back.
        absent: ranked groups that the data lacks.
    """

    standing: np.ndarray
    shown: list[str]
    absent: list[str]


def read_ranking(
    path: Path, most_positive: str, by: str | None, groups: Sequence[str], conventions: Conventions, drop_unrated: bool
) -> Ranking:
    positions = {fold(name): index for index, name in enumerate(groups)}
    hints = Hints(columns=[by] if by else [], first_cells=positions)
    table = read_table(path, replace(conventions, sheet=None), hints)
    _start_with_the_groups(table, positions)
    names = as_text(table.frame.iloc[:, 0])
    if (blank := names == "").any():
        raise InputError(f"{table.culprits(names, blank)} has no group name.")
    keys = names.map(lambda name: _key(name, positions))
    if (twice := keys.duplicated(keep=False)).any():
        raise InputError(f"A group is ranked more than once. {table.culprits(names, twice)}.")
    values, texts = _standings(table, most_positive, by)
    if (unrated := np.isnan(values)).any() and not drop_unrated:
        raise InputError(
            f"{path} has no rate or rank for {listing(names[unrated])}. Fill that in, or pass --drop-unmatched."
        )
    standing, shown = np.full(len(groups), np.nan), [""] * len(groups)
    for key, value, text in zip(keys, values, texts, strict=True):
        if key in positions:
            standing[positions[key]], shown[positions[key]] = value, text
    return Ranking(standing, shown, list(names[~keys.isin(positions)]))


def mismatch(ranking: Ranking, groups: Sequence[str], path: Path) -> str | None:
    """A description of the groups that are on one side only, if any is."""
    unranked = [name for name, value in zip(groups, ranking.standing, strict=True) if np.isnan(value)]
    lines = [f"In the data but not in {path}: {listing(unranked, 20)}."] if unranked else []
    lines += [f"In {path} but not in the data: {listing(ranking.absent, 20)}."] if ranking.absent else []
    unpadded = {name.lstrip("0"): name for name in ranking.absent}
    for name in unranked[:3]:
        if name.lstrip("0") in unpadded:
            lines.append(
                f"{name!r} and {unpadded[name.lstrip('0')]!r} differ in leading zeros, which spreadsheets drop."
            )
        elif close := get_close_matches(name, ranking.absent, n=1, cutoff=0.8):
            lines.append(f"Is {name!r} meant to be {close[0]!r}?")
    return "\n".join(lines) or None


def bags_from_standing(standing: np.ndarray) -> np.ndarray:
    """Number the distinct standings from the highest down. Tied groups make one bag."""
    return np.unique(-standing, return_inverse=True)[1]


def _key(name: str, known: dict[str, int]) -> str:
    """With a file for each bag, the order may name the files with their endings."""
    stem, dot, ending = fold(name).rpartition(".")
    return (
        stem if fold(name) not in known and dot + ending in (*TABLE_SUFFIXES, ".npz") and stem in known else fold(name)
    )


def _start_with_the_groups(table: Table, known: dict[str, int]) -> None:
    """Drop the nameless index that pandas and R write, and refuse a table whose groups stand further right."""
    frame = table.frame
    matches = [sum(_key(name, known) in known for name in set(as_text(frame[column]))) for column in frame.columns[:5]]
    is_nameless = table.has_header and frame.columns[0] == "column_1" and len(matches) > 1
    if is_nameless and as_text(frame.iloc[:, 0]).str.isdigit().all() and matches[1] >= max(1, matches[0]):
        if matches[1] == matches[0] and not as_text(frame.iloc[:, 0]).equals(as_text(frame.iloc[:, 1])):
            raise InputError(
                f"{table.source}: the groups could be its nameless first column, or {frame.columns[1]!r}. "
                "Name the first column if it holds them, or else remove it."
            )
        table.frame = frame.iloc[:, 1:]
    elif not matches[0] and 2 * max(matches) > len(frame):
        found = frame.columns[matches.index(max(matches))]
        raise InputError(f"{table.source}: the groups are in {found!r}. Make that its first column.")


def _standings(table: Table, most_positive: str, by: str | None) -> tuple[np.ndarray, list[str]]:
    """Each row's standing, and its entry to echo."""
    if most_positive in ("first", "last"):
        if by is not None:
            raise InputError(f"--most-positive {most_positive} goes by row order. With --by, say highest or lowest.")
        order = np.arange(len(table.frame), dtype=float)
        entries = [f"number {row + 1} in the list" for row in range(len(order))]
        if table.frame.shape[1] > 1:  # It plays no part, but shows a list that is not sorted.
            entries = list(map(", ".join, zip(entries, _entries(table.frame.iloc[:, 1], table), strict=True)))
        return -order if most_positive == "first" else order, entries
    if by is None and table.frame.shape[1] < 2:
        raise InputError(f"{table.source} is a plain list, with no rates or ranks. Pass --most-positive first or last.")
    column = table.frame.iloc[:, 1] if by is None else table.column(by)
    if by is None and table.frame.shape[1] > 2:
        log.warning("The order goes by %r. To use %s, pass --by.", column.name, listing(table.frame.columns[2:]))
    if most_positive == "highest" and column_key(column.name) in ("rank", "ranking", "place", "position"):
        log.warning("Warning: if rank 1 has the most positives, pass --most-positive lowest.")
    table = with_decimal_mark(table, list(table.frame.columns[1:]))
    numbers = read_numbers(column, table)
    numbers = replace(numbers, unreadable=numbers.unreadable | np.isinf(numbers.values))
    advice = "Mend that, pass --missing VALUE if it means unknown, or name the column of rates or ranks with --by."
    require_readable(numbers, column, table, "number", advice)
    return numbers.values * (1 if most_positive == "highest" else -1), _entries(column, table)


def _entries(column: pd.Series, table: Table) -> list[str]:
    shortened = as_text(column).str.replace(r"^(-?\d*[.,]0*\d{6})\d+$", r"\1…", regex=True)
    return [f"{column.name} " * table.has_header + text for text in shortened]
