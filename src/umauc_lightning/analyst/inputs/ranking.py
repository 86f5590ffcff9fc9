"""The order of the groups: reading it, and joining it to the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs import join as joining
from umauc_lightning.analyst.inputs import rates
from umauc_lightning.analyst.inputs.grouped import Grouped
from umauc_lightning.errors import InputError
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.numbers import contradicts_decimal_flag, with_decimal_mark
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.table_files import read_table
from umauc_lightning.tables.text import as_text, fold

_NUMBER = re.compile(r"[1-9]\d*(\.\d+)?(e\d+)?")
_RANK = re.compile(r"(?i)^(?!.*(%|perc|pct))(.*(?<![a-z])ran[kg](ing)?(?![a-z])|(place|position|order|standing)$)")
_SORTED = 0.9  # A rank correlation.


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
    sheet: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.of and self.most_positive != "highest":
            raise InputError(f"--of gives rates, so it goes with --most-positive highest, not {self.most_positive}.")
        if self.by and self.most_positive in ("first", "last"):
            raise InputError(f"--most-positive {self.most_positive} goes by row. With --by, say highest or lowest.")


@dataclass(frozen=True)
class Ranking:
    """For each group of the data, its value: higher for a higher rate, and NaN if it is not ranked.

    Attributes:
        shown: for each group, its entry as the file has it; "" if the file lacks the group.
        absent: ranked groups that the data lacks.
        table: the order's rows that matched, indexed by group, with the conventions that they were read by.
        totals: for each group, its entry in the column that ``--of`` names. ``values`` are then shares.
    """

    values: np.ndarray
    shown: list[str]
    absent: list[str]
    table: Table
    totals: np.ndarray | None = None


def read_ranking(order: Order, groups: Sequence[str], sizes: np.ndarray, data: Grouped, given: Conventions) -> Ranking:
    """Join ``order`` to the ``groups`` of ``data``, which have ``sizes`` rows."""
    totals_column = None if _NUMBER.fullmatch(order.of or "") else order.of
    written = _read_order(order, totals_column, groups, given, data)
    totals_column = order.of if order.of and written.has(order.of) else totals_column  # As a year, or a position.
    table = joining.chosen_rows(joining.with_packed_parts(joining.with_blocks_named(written)), order.where)
    joining.require_groups_in_rows(table, groups)
    measures = [str(table.column(name).name) for name in (order.by, totals_column) if name]
    if order.group:
        join = joining.join_on(table, [str(table.column(name).name) for name in table.split(order.group)], groups)
    else:
        join = joining.best_join(table, groups, data.key, measures)
    if not (used := join.group >= 0).any():
        return Ranking(np.full(len(groups), np.nan), [""] * len(groups), list(join.names.unique()), table)
    joining.announce(table, join, groups)
    joining.require_one_row_each(table, join, measures, data.key, data.tables[0] if data.key else table)
    others = [
        name for name in written.frame if name not in join.columns + measures and not joining.is_index(table, name)
    ]
    table = replace(written, frame=written.frame.loc[table.frame.index])  # An empty rate is not that of the row above.
    absent = joining.absent_groups(table, join, measures or others)
    table = replace(table, frame=table.frame[used])  # Other groups' rows cannot stop the command.
    if order.most_positive in ("first", "last"):
        rows = _places(table, order, np.flatnonzero(used) + 1, others)
    else:
        name = measures[0] if order.by else rates.default_measure(table, others)
        rows = _values(table, order, name, totals_column and measures[-1], sizes[join.group[used]])
        if _RANK.search(name) and not (order.as_is or order.of):
            _require_the_right_end(table, order, name, others)
    rows = rows.set_axis(join.group[used]).reindex(range(len(groups)))
    totals = rows["total"].to_numpy() if totals_column else None
    table = replace(table, frame=table.frame.set_axis(join.group[used]))
    return Ranking(rows["value"].to_numpy(float), list(rows["entry"].fillna("")), absent, table, totals)


def _read_order(order: Order, totals: str | None, groups: Sequence[str], given: Conventions, data: Grouped) -> Table:
    """The flags for text and numbers may be meant for the data alone, so they hold here only if they fit this file."""
    named = [order.by, totals, order.group, *(condition.partition("=")[0] for condition in order.where)]
    taken = next((table.conventions.sheet for table in data.tables if table.source == str(order.path)), None)
    hints = Hints(list(filter(None, named)), set(map(fold, groups)), other_sheet=taken)
    own = replace(given, sheet=order.sheet, encoding=order.encoding or given.encoding, shared=not order.encoding)
    try:  # A comma is found unaided, and may be this file's decimal mark.
        table = read_table(order.path, replace(own, delimiter=None) if own.delimiter == "," else own, hints)
    except InputError as error:
        raise InputError(re.sub(r"--(sheet|encoding)\b", r"--order-\1", str(error))) from error
    if order.sheet and not table.conventions.sheet:
        raise InputError(f"{order.path} is no workbook, so it has no sheet {order.sheet!r}.")
    columns = list(table.frame.columns)
    is_the_datas = given.decimal and contradicts_decimal_flag(table, columns)
    return with_decimal_mark(table.written(decimal=None) if is_the_datas else table, columns)


def _places(table: Table, order: Order, places: np.ndarray, others: list[str]) -> pd.DataFrame:
    """For a list, each row's value and its entry to echo."""
    values = -places if order.most_positive == "first" else places
    ranks = [pd.Series(rates.numbers_beside(table, name)) for name in others if _RANK.search(name)][:1]
    by_ranks = [abs(column.corr(pd.Series(places), method="spearman")) for column in ranks]  # From either end.
    if not order.as_is and any(found < _SORTED for found in (rates.agreement(table, values, others), *by_ranks)):
        problem = f"{table.source} is not sorted with its highest rate {order.most_positive}."
        raise InputError(f"{problem} Pass --most-positive highest or lowest, to go by its numbers; or else --as-is.")
    return pd.DataFrame({"value": values, "entry": [f"number {place} in the list" for place in places]})


def _values(table: Table, order: Order, name: str, totals: str | None, sizes: np.ndarray) -> pd.DataFrame:
    """From the column ``name``, each row's value, its entry to echo, and its total."""
    of = totals or (float(order.of) if order.of else None)
    values, entries = rates.read_rates(table, name, of), _entries(table, name)
    if not order.as_is and np.isfinite(values).any():
        rates.require_plausible(table, name, values, sizes, of)
    if of is None:
        return pd.DataFrame({"value": values if order.most_positive == "highest" else -values, "entry": entries})
    shares, out_of = rates.as_shares(table, name, values, of)
    entries += [f" of {total:.12g}" if totals else "" for total in out_of]
    return pd.DataFrame({"value": shares, "entry": entries, "total": out_of})


def _require_the_right_end(table: Table, order: Order, name: str, others: list[str]) -> None:
    """Rank 1 has the highest rate, unless the rates beside it show the opposite."""
    end = "highest" if rates.agreement(table, rates.numbers_beside(table, name), others) > _SORTED else "lowest"
    if order.most_positive != end:
        problem = f"{table.source}: {name!r} holds ranks, which --most-positive {order.most_positive} seems to reverse."
        raise InputError(f"{problem} Pass --most-positive {end}; or, if it is meant, --as-is.")


def _entries(table: Table, name: str) -> pd.Series:
    shortened = as_text(table.column(name)).str.replace(r"^(-?\d*[.,]0*\d{6})\d+$", r"\1…", regex=True)
    return f"{name} " + shortened if table.has_header else shortened.replace("", "empty")
