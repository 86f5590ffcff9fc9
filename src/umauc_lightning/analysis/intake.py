"""The files of `umauc fit`: read the data and the order, and join them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from torch import Tensor

from umauc_lightning.data.encoders import as_images
from umauc_lightning.data.sample import Groups, Sample
from umauc_lightning.diagnostics.verdict import FEWEST_ROWS_TO_CHECK
from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.grouped import Grouped, read_grouped
from umauc_lightning.readers.image_files import choose_format, read_images
from umauc_lightning.readers.ranking import Ranking, mismatch, read_ranking
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.text import fold_distinct


@dataclass(frozen=True)
class Request:
    """The files, and the flags of `umauc fit` that say how to read them.

    Attributes:
        expected: more names of columns, which help to find the header.
    """

    data: Sequence[Path]
    order: Path
    most_positive: str
    group: str | None = None
    by: str | None = None
    id_column: str | None = None
    expected: Sequence[str] = ()
    drop_unmatched: bool = False
    conventions: Conventions = field(default_factory=Conventions)
    image_size: int | None = None
    colour: bool = False


def take_in(request: Request) -> Sample:
    expected = [*filter(None, [request.id_column]), *request.expected]
    data = read_grouped(request.data, request.group, request.conventions, expected, request.order)
    has_key_columns = bool(data.tables) and not data.from_arrays  # An array's groups and ids are other arrays.
    group, _, names = fold_distinct(data.group)
    ranking = read_ranking(
        request.order, request.most_positive, request.by, names, request.conventions, request.drop_unmatched
    )
    is_ranked = np.isfinite(ranking.standing)[group]
    warnings = _check_match(ranking, names, is_ranked, request)
    if not is_ranked.all():
        data, group = data.subset(is_ranked), group[is_ranked]
    groups = Groups.ordered(group, names, ranking.shown, ranking.standing)
    _check_groups(groups, request.order)
    return Sample(
        rows=_rows(data, request),
        groups=groups,
        group_column=request.group if has_key_columns else None,
        id_column=request.id_column if has_key_columns else None,
        warnings=warnings,
    )


def _check_match(ranking: Ranking, names: list[str], is_ranked: np.ndarray, request: Request) -> list[str]:
    if (problem := mismatch(ranking, names, request.order)) is None:
        return []
    if not is_ranked.any():
        raise InputError(
            f"No group is on both sides.\n{problem}\nThe order's first column must name them as the data does."
        )
    if not request.drop_unmatched:
        raise InputError(f"Some groups are on one side only.\n{problem}\nMend the names, or pass --drop-unmatched.")
    dropped = int((~is_ranked).sum())
    return [f"Groups on one side only were dropped, with {dropped:,} rows. {' '.join(problem.splitlines())}"]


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


def _rows(data: Grouped, request: Request) -> Tensor | list[Table]:
    if data.image_files:
        form = choose_format(data.image_files, request.image_size, request.colour)
        return as_images(read_images(data.image_files, form))
    return data.tables or as_images(data.images)
