"""The files of `umauc fit`: read the data and the order, and join them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from umauc_lightning.analyst.diagnostics.verdict import FEWEST_ROWS_TO_CHECK
from umauc_lightning.analyst.inputs.grouped import Grouped, read_grouped
from umauc_lightning.analyst.inputs.ranking import Order, Ranking, read_ranking
from umauc_lightning.analyst.inputs.sample import Groups, Sample
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.images import as_images
from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.keys import nearest
from umauc_lightning.tables.numbers import contradicts_decimal_flag
from umauc_lightning.tables.table import Conventions, Table, require_known_codes
from umauc_lightning.tables.text import fold_distinct

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The files, and the flags of `umauc fit` that say how to read them.

    Attributes:
        expected: more names of columns, which help to find the header.
    """

    data: Sequence[Path]
    order: Order
    group: str | None = None
    id_column: str | None = None
    expected: Sequence[str] = ()
    drop_unmatched: bool = False
    conventions: Conventions = field(default_factory=Conventions)


def take_in(request: Request) -> Sample:
    expected = [*filter(None, [request.id_column]), *request.expected]
    given = replace(request.conventions, shared=True)
    data = read_grouped(request.data, request.group, given, expected, request.order.path)
    if given.sheet and not any(table.conventions.sheet for table in data.tables):  # Then it can only be the order's.
        if request.order.sheet:
            raise InputError(f"--sheet {given.sheet!r} is for the data, which is no workbook.")
        request = replace(request, order=replace(request.order, sheet=given.sheet))
    has_columns = bool(data.tables) and not data.from_arrays  # An array's groups and ids are other arrays.
    data.tables = [table.written(missing=request.conventions.missing) for table in data.tables]  # For arrays too.
    group, names, ranking = _joined(data, request)
    if not any(ranking.shown) and any(name in data.tables[0].labels for name in data.key):
        group, names, ranking = _joined(data.by_codes(), request)
    require_known_codes(request.conventions, [*data.tables, ranking.table])
    is_ranked = np.isfinite(ranking.values)[group]
    warnings = _check_match(ranking, names, is_ranked, request)
    if data.key and not request.order.as_is:
        _check_places(data, group, names, ranking.table)
    if not is_ranked.all():
        data, group = data.subset(is_ranked), group[is_ranked]
    rates = ranking.values if request.order.of else None
    groups = Groups.ordered(group, names, ranking.shown, ranking.values, rates, ranking.totals)
    _check_groups(groups, request.order.path)
    rows: Tensor | ImagePaths | list[Table]
    if data.image_files:
        rows = ImagePaths(data.image_files)
    else:
        rows = [_freed_of_the_orders_mark(table, ranking) for table in data.tables] or as_images(data.images)
    return Sample(
        rows=rows,
        groups=groups,
        group_columns=data.key,
        id_column=request.id_column if has_columns else None,
        warnings=warnings,
    )


def _joined(data: Grouped, request: Request) -> tuple[np.ndarray, list[str], Ranking]:
    """Each row's group, the groups' names, and what the order says of them."""
    group, _, names = fold_distinct(data.group)
    return group, names, read_ranking(request.order, names, np.bincount(group), data, request.conventions)


def _freed_of_the_orders_mark(table: Table, ranking: Ranking) -> Table:
    """``--decimal`` may be meant for the order, and is then not forced on data that plainly has the other mark."""
    settles_the_order = any(re.search(r"\d[.,]\d{3}\b", entry) for entry in ranking.shown)
    if (
        ranking.table.conventions.decimal
        and settles_the_order
        and contradicts_decimal_flag(table, list(table.frame.columns))
    ):
        log.info("--decimal holds for %s alone: %s has the other mark.", ranking.table.source, table.source)
        return table.written(decimal=None)
    return table


def _check_match(ranking: Ranking, names: list[str], is_ranked: np.ndarray, request: Request) -> list[str]:
    path = request.order.path
    unlisted = [name for name, entry in zip(names, ranking.shown, strict=True) if not entry]
    unrated = [
        f"{name} ({entry})"
        for name, entry, value in zip(names, ranking.shown, ranking.values, strict=True)
        if entry and np.isnan(value)
    ]
    lines = [f"In the data but not in {path}: {listing(unlisted, 20)}."] if unlisted else []
    lines += [f"In {path} but not in the data: {listing(ranking.absent, 20)}."] if ranking.absent else []
    lines += [f"{path} has no rate or rank for {listing(unrated, 20)}."] if unrated else []
    lines += [
        f"Nearest to {name!r}: {listing(near)}." for name in unlisted[:5] if (near := nearest(name, ranking.absent))
    ]
    if not lines:
        return []
    problem = "\n".join(lines)
    if len(unlisted) == len(names):
        raise InputError(
            f"No group is on both sides.\n{problem}\nOne of the order's columns must name them as the data does. "
            f"It has {listing(ranking.table.frame, 20)}; --order-group chooses a column, and --order-sheet a sheet."
        )
    dropped = f"{int((~is_ranked).sum()):,}"
    if not request.drop_unmatched or not is_ranked.any():
        cost = f"would drop {dropped} of {len(is_ranked):,} rows" if not is_ranked.all() else "loses no row of the data"
        raise InputError(
            f"Some groups are on one side only.\n{problem}\nMend that, or pass --drop-unmatched, which {cost}."
        )
    return [f"Groups on one side only were dropped, with {dropped} rows. {' '.join(lines)}"]


def _check_places(data: Grouped, group: np.ndarray, names: list[str], order: Table) -> None:
    """Where both files give the state, a county must not take the rate of its namesake in another."""
    for name in order.frame:
        if len(data.tables[0].named(name)) != 1 or data.tables[0].column(name).name in data.key:
            continue
        ours = pd.concat([table.text(name) for table in data.tables]).str.lower().to_numpy()
        theirs = order.text(name).str.lower()
        agrees = pd.Series(ours == theirs.reindex(group, fill_value="").to_numpy()).groupby(group).mean()[theirs.index]
        # Only values that the data has too, so that another spelling is no other place.
        elsewhere = agrees.index[(agrees == 0) & theirs.isin(set(ours) - {""})].intersection(group[ours != ""])
        if len(elsewhere) and (agrees == 1).mean() > 0.5:
            raise InputError(
                f"The groups {listing(names[index] for index in elsewhere)} have another {name!r} in {order.source}. "
                f"If they are namesakes, pass --group {','.join([*data.key, name])!r}. If not, pass --as-is."
            )


def _check_groups(groups: Groups, order: Path) -> None:
    names, rows = listing(groups.names), len(groups.of_row)
    if len(groups.names) < 2:
        raise InputError(f"There is only one group, {names}; ranking needs at least two.")
    if not groups.bag_of_group.any():
        raise InputError(f"All the groups have an equal rank in {order} ({names}), so it gives no order.")
    if rows < FEWEST_ROWS_TO_CHECK:
        raise InputError(
            f"There are only {rows} rows; training and checking a model take at least {FEWEST_ROWS_TO_CHECK}."
        )
