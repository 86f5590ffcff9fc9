"""The order of the groups: reading it, and matching it to the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from umauc_lightning.data.columns import require_readable
from umauc_lightning.data.layout import Hints
from umauc_lightning.data.numbers import learn_decimal_mark, read_numbers
from umauc_lightning.data.table import Conventions, Table
from umauc_lightning.data.table_files import TABLE_SUFFIXES, read_table
from umauc_lightning.data.text import as_text, fold
from umauc_lightning.errors import InputError, listing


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
    path: Path, most_positive: str, by: str | None, groups: Sequence[str], conventions: Conventions
) -> Ranking:
    positions = {fold(name): index for index, name in enumerate(groups)}
    table = read_table(path, conventions, Hints(columns=[by] if by else [], first_cells=positions))
    name_column = table.frame.columns[0]
    if name_column == "column_1" and table.has_header and table.frame.shape[1] > 1 and _is_row_counter(table):
        table.frame = table.frame.iloc[:, 1:]  # The nameless index that pandas and R write.
    names = as_text(table.frame.iloc[:, 0])
    if (blank := names == "").any():
        raise InputError(f"{table.culprits(names, blank)} has no group name.")
    keys = names.map(lambda name: _key(name, positions))
    if (twice := keys.duplicated(keep=False)).any():
        raise InputError(f"A group is ranked more than once. {table.culprits(names, twice)}.")
    values, texts = _standings(table, most_positive, by)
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
    if len(unranked) == len(groups):
        lines.append(f"The first column of {path} must hold the groups.")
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


def _is_row_counter(table: Table) -> bool:
    first = as_text(table.frame.iloc[:, 0])
    return bool(first.str.isdigit().all()) and not as_text(table.frame.iloc[:, 1]).str.match(r"[-\d.]").all()


def _standings(table: Table, most_positive: str, by: str | None) -> tuple[np.ndarray, list[str]]:
    count = len(table.frame)
    if most_positive in ("first", "last"):
        if by is not None:
            raise InputError(f"--most-positive {most_positive} goes by row order. With --by, say highest or lowest.")
        order = np.arange(count, dtype=float)
        return -order if most_positive == "first" else order, [f"number {row + 1} in the list" for row in range(count)]
    if by is None and table.frame.shape[1] < 2:
        raise InputError(f"{table.source} is a plain list, with no rates or ranks. Pass --most-positive first or last.")
    column = table.frame.iloc[:, 1] if by is None else table.column(by)
    learn_decimal_mark(table, list(table.frame.columns[1:]))
    numbers = read_numbers(column, table)
    require_readable(numbers, column, table, "number", "Mend that, or name the column of rates or ranks with --by.")
    if (empty := np.isnan(numbers.values)).any():
        raise InputError(f"{table.source} has no {column.name} for {listing(as_text(table.frame.iloc[:, 0])[empty])}.")
    label = f"{column.name} " * table.has_header
    return numbers.values * (1 if most_positive == "highest" else -1), [label + text for text in as_text(column)]
