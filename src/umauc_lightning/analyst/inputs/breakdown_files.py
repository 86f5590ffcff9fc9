"""A file of published rates by the levels or ranges of one column."""

from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.ranking import Order
from umauc_lightning.analyst.inputs.rates import as_shares, is_measure, read_rates, stated_totals
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.table_files import read_table


def read_breakdown(
    path: Path, data: Table, order: Order, conventions: Conventions, group_rates: np.ndarray | None
) -> tuple[str, dict[str, float]]:
    """The column of ``data`` that the file's header names first, and each level's rate. Empty rates are skipped."""
    table = read_table(path, conventions, Hints(columns=list(data.frame.columns)))
    name = next((name for name in table.frame.columns if data.has(name)), None) if table.has_header else None
    if name is None:
        raise InputError(f"{path}: its header must name the column that the rates are by: {listing(data.frame, 20)}.")
    levels = table.text(name)
    if (repeated := levels.duplicated()).any():
        raise InputError(f"{table.culprits(levels, repeated)} is there twice. A breakdown is by one column.")
    rates = _rates(table, [other for other in table.frame if other != name], order, group_rates)
    return str(data.column(name).name), pd.Series(rates, levels).dropna().to_dict()


def _rates(table: Table, others: list[str], order: Order, group_rates: np.ndarray | None) -> np.ndarray:
    """Shares; percentages; counts beside their totals; or numbers out of the order's ``--of``."""
    measures = [name for name in others if is_measure(table.frame[name])]
    chosen, totals = (table.named(flag) if flag else [] for flag in (order.by, order.of))
    if len(candidates := chosen or [name for name in measures if name not in totals]) != 1:
        wanted = "one column of rates, or counts and totals under the names that --by and --of give"
        raise InputError(f"{table.source} must have {wanted}; it has {listing(measures) or 'no numbers'}.")
    values = read_rates(table, name := candidates[0])
    of: float | str = min(stated_totals(table, name, with_captions=not totals), default=0)
    if not of and totals and (chosen or not order.by):
        of = totals[0]
    elif not of and order.of and order.of.isdigit() and group_rates is not None:
        # 0.4 may be a share, or 0.4 per 100. The groups' own rates tell which.
        is_no_share = (values > 1).any() or pd.Series(values).mean() > np.sqrt(int(order.of)) * group_rates.mean()
        of = int(order.of) if is_no_share else 1
    if of in (0, 1) and (values > 1).any():
        raise InputError(f"{table.culprits(table.frame[name], values > 1)} is no share. Write 0.38 or 38%.")
    return as_shares(table, name, values, of or 1)[0]
