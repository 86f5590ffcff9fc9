"""The order of the groups: reading it, and joining it to the data."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers import join as joining
from umauc_lightning.readers.grouped import Grouped
from umauc_lightning.readers.layout import TOTAL, Hints
from umauc_lightning.readers.numbers import contradicts_decimal_flag
from umauc_lightning.readers.rates import RANK_WORDS, is_measure, named_total, read_rates, require_plausible
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.table_files import read_table
from umauc_lightning.readers.text import as_text, column_key, fold

log = logging.getLogger(__name__)
_NUMBER = re.compile(r"[1-9]\d*(\.\d+)?(e\d+)?")


@dataclass(frozen=True)
class Order:
    """The file, and the flags of `umauc fit` that say how to read it."""

    path: Path
    most_positive: str = "highest"
    by: str | None = None
    of: str | None = None
    group: str | None = None
    where: Sequence[str] = ()
    as_is: bool = False

    def __post_init__(self) -> None:
        if self.of and self.most_positive != "highest":
            raise InputError(f"--of gives rates, so it goes with --most-positive highest, not {self.most_positive}.")
        if self.by and self.most_positive in ("first", "last"):
            raise InputError(
                f"--most-positive {self.most_positive} goes by row order. With --by, say highest or lowest."
            )


@dataclass(frozen=True)
class Ranking:
    """For each group of the data, its value: higher for a higher rate, and NaN if it is not ranked.

    Attributes:
        shown: for each group, its entry as the file has it; "" if the file lacks the group.
        absent: ranked groups that the data lacks.
        table: the order, with the conventions that it was read by.
        totals: for each group, its entry in the column that ``--of`` names. ``values`` are then shares.
    """

    values: np.ndarray
    shown: list[str]
    absent: list[str]
    table: Table
    totals: np.ndarray | None = None

    @property
    def needs_decimal_flag(self) -> bool:
        """Whether the user's decimal mark holds here, and some cell has a mark for it to settle."""
        has_marks = any(re.search(r"\d[.,]\d{3}\b", entry) for entry in self.shown)
        return self.table.conventions.decimal is not None and has_marks


def read_ranking(order: Order, groups: Sequence[str], sizes: np.ndarray, data: Grouped, given: Conventions) -> Ranking:
    """Join ``order`` to the ``groups`` of ``data``, which have ``sizes`` rows."""
    table = _read_order(order, groups, given)
    own_columns = list(table.frame.columns)
    table = joining.chosen_rows(joining.with_packed_parts(table), order.where)
    of_is_a_number = order.of and _NUMBER.fullmatch(order.of) and not table.has(order.of)
    totals_column = None if of_is_a_number else order.of
    measures = [str(table.column(name).name) for name in (order.by, totals_column) if name]
    if order.group:
        join = joining.join_on(table, [str(table.column(name).name) for name in table.split(order.group)], groups)
    else:
        join = joining.best_join(table, groups, data.key, measures)
    if not (used := join.group >= 0).any():
        return Ranking(np.full(len(groups), np.nan), [""] * len(groups), list(join.names.unique()), table)
    joining.announce(table, join, groups)
    joining.require_one_row_each(table, join, measures, data.key, data.tables[0] if data.key else table)
    no_group = ~used & np.array([not name or bool(TOTAL.fullmatch(name)) for name in join.names])
    if no_group.any():
        log.warning("%s names no group, and is skipped.", table.culprits(join.names, no_group))

    others = [name for name in own_columns if name not in join.columns + measures and not joining.is_index(table, name)]
    totals = read_rates(table, measures[-1], used, are_shares=True) if totals_column else None
    if order.most_positive in ("first", "last"):
        values, entries = _places(table, order, others)
    else:
        name = measures[0] if order.by else _default_measure(table, others)
        values, entries = _values(table, order, name, totals, used, sizes[join.group])
    row = np.full(len(groups), -1)  # For each group. With none, it gets the last entry, which is appended below.
    row[join.group[used]] = np.flatnonzero(used)
    return Ranking(
        values=np.append(values, np.nan)[row],
        shown=[entries[index] if index >= 0 else "" for index in row],
        absent=list(join.names[~used & ~no_group].unique()),
        table=table,
        totals=None if totals is None else np.append(totals, np.nan)[row],
    )


def _read_order(order: Order, groups: Sequence[str], given: Conventions) -> Table:
    """The flags for text and numbers may be meant for the data alone, so they hold here only if they fit this file."""
    named = [order.by, order.of, order.group, *(condition.partition("=")[0] for condition in order.where)]
    folded = set(map(fold, groups))
    own = Conventions(decimal=given.decimal, dates=given.dates, missing=given.missing)
    tables, errors = [], []
    for conventions in dict.fromkeys([replace(own, encoding=given.encoding, delimiter=given.delimiter), own]):
        try:
            tables.append(read_table(order.path, conventions, Hints(list(filter(None, named)), folded)))
        except InputError as error:
            errors.append(error)
    if not tables:
        raise errors[0]

    def groups_named(table: Table) -> int:
        return len(folded & {fold(str(cell)) for cell in table.frame.iloc[:, :5].stack()})

    table = max(tables, key=groups_named)
    return table.written(decimal=None) if contradicts_decimal_flag(table, list(table.frame.columns)) else table


def _places(table: Table, order: Order, others: list[str]) -> tuple[np.ndarray, list[str]]:
    """For a list, each row's value and its entry to echo."""
    place = np.arange(len(table.frame), dtype=float)
    entries = [f"number {row + 1} in the list" for row in range(len(place))]
    if others:  # It plays no part, but shows a list that is not sorted.
        entries = list(map(", ".join, zip(entries, _entries(table, others[0]), strict=True)))
    return -place if order.most_positive == "first" else place, entries


def _values(
    table: Table, order: Order, name: str, totals: np.ndarray | None, used: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """From the column ``name``, each row's value and its entry to echo."""
    if order.most_positive == "highest" and column_key(name) in RANK_WORDS:
        log.warning("Warning: if rank 1 has the highest rate, pass --most-positive lowest.")
    values, entries = read_rates(table, name, used, are_shares=order.of is not None), _entries(table, name)
    if not order.as_is:
        require_plausible(table, name, values, sizes, are_counts=order.of is not None)
    if order.of is None:
        return values if order.most_positive == "highest" else -values, entries
    if totals is None:
        in_percent = name in table.percent or as_text(table.column(name)).str.contains("%").any()  # Then 12% is 0.12.
        if not (in_percent or order.as_is):
            _require_the_headers_total(table, name, order.of)
        totals = np.full(len(values), 1.0 if in_percent else float(order.of))
    else:
        entries = [f"{entry} of {total:.12g}" for entry, total in zip(entries, totals, strict=True)]
    if (outside := (values < 0) | (values > totals)).any():
        raise InputError(f"{table.culprits(table.column(name), outside)} is not between 0 and --of {order.of}.")
    return values / np.where(totals > 0, totals, np.nan), entries


def _require_the_headers_total(table: Table, name: str, of: str) -> None:
    if (named := named_total(name)) in (None, float(of)):
        return
    problem = f"{table.source}: by its name, {name!r} is out of {named:,}, but --of is {of}."
    if (named, float(of)) != (100, 1):  # Shares often stand under a name such as pct.
        raise InputError(f"{problem} Pass --of {named}, or --as-is if the name misleads.")
    log.warning("Warning: %s If 0.5 means half a percent, pass --of 100.", problem)


def _default_measure(table: Table, names: list[str]) -> str:
    """The column after the groups, or else the only one of numbers that are no codes."""
    if not names:
        raise InputError(f"{table.source} is a plain list, with no rates or ranks. Pass --most-positive first or last.")
    measures = [name for name in names if is_measure(table.frame[name])] if len(names) > 1 else names
    follows_the_groups = measures[:1] == names[:1] and names[0] != table.frame.columns[0]
    if len(measures) != 1 and not follows_the_groups:
        raise InputError(f"{table.source}: name the column of rates or ranks with --by: {listing(measures or names)}.")
    if rest := [name for name in names if name != measures[0]]:
        log.warning("The order goes by %r. To use %s, pass --by.", measures[0], listing(rest))
    return measures[0]


def _entries(table: Table, name: str) -> list[str]:
    shortened = as_text(table.column(name)).str.replace(r"^(-?\d*[.,]0*\d{6})\d+$", r"\1…", regex=True)
    return [f"{name} {text}" if table.has_header else text or "empty" for text in shortened]
