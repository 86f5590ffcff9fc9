"""A file of published rates by the levels or ranges of one column."""

from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.ranking import Order
from umauc_lightning.readers.rates import PERCENT_WORDS, is_measure, read_rates
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.table_files import read_table
from umauc_lightning.readers.text import as_text, words


def read_breakdown(
    path: Path, data: Table, order: Order, conventions: Conventions, group_rates: np.ndarray | None
) -> tuple[str, dict[str, float]]:
    """The column of ``data`` that the file's header names first, and each level's rate. Empty rates are skipped."""
    table = read_table(path, conventions, Hints(columns=list(data.frame.columns)))
    name = next((name for name in table.frame.columns if data.has(name)), None) if table.has_header else None
    if name is None:
        raise InputError(
            f"{path}: its header must name the column that the rates are by, as in 'sex,rate'. It has "
            f"{listing(table.frame)}, and the data has {listing(data.frame, 20)}."
        )
    levels = table.text(name)
    if (repeated := levels.duplicated()).any():
        raise InputError(f"{table.culprits(levels, repeated)} is there twice. A breakdown is by one column.")
    rates = _rates(table, [other for other in table.frame.columns if other != name], order, group_rates)
    known = {level: float(rate) for level, rate in zip(levels, rates, strict=True) if not np.isnan(rate)}
    return str(data.column(name).name), known


def _rates(table: Table, others: list[str], order: Order, group_rates: np.ndarray | None) -> np.ndarray:
    """Shares; percentages; counts beside their totals; or numbers out of the order's ``--of``."""
    measures = [name for name in others if is_measure(table.frame[name])]
    totals = [name for name in measures if order.of and name in table.named(order.of)]
    chosen = [name for name in measures if order.by and name in table.named(order.by)]
    candidates = chosen or [name for name in measures if name not in totals]
    if len(candidates) != 1:
        raise InputError(
            f"{table.source} must have one column of rates, or counts and totals under the names that --by and --of "
            f"give; it has {listing(measures) or 'no numbers'}."
        )
    (name,), everything = candidates, np.ones(len(table.frame), dtype=bool)
    values, out_of = read_rates(table, name, everything), np.ones(len(table.frame))
    if name in table.percent or as_text(table.column(name)).str.contains("%").any():
        pass  # 12% was read as 0.12.
    elif PERCENT_WORDS & words(name):
        out_of *= 100
    elif totals and (chosen or not order.by):
        out_of = read_rates(table, totals[0], everything)
    elif order.of and order.of.isdigit() and group_rates is not None:
        # 0.4 may be a share, or 0.4 per 100. The groups' own rates tell which.
        mean = np.nanmean(values) if np.isfinite(values).any() else 0.0
        if (values > 1).any() or mean > np.sqrt(int(order.of)) * group_rates.mean():
            out_of *= int(order.of)
    if (outside := (values < 0) | (values > out_of)).any():
        raise InputError(
            f"{table.culprits(table.column(name), outside)} is no rate, or lies outside its total. Write 0.38 or 38%."
        )
    return values / np.where(out_of > 0, out_of, np.nan)
