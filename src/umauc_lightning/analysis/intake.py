"""`umauc fit`, up to training: read the files, check them against each other, and say what was understood."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from umauc_lightning.data.encoders import as_images
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.errors import InputError, listing
from umauc_lightning.learners.preparation import Prepared, prepare_images, prepare_table
from umauc_lightning.readers.grouped import Grouped, read_grouped
from umauc_lightning.readers.image_files import choose_format, read_images
from umauc_lightning.readers.ranking import Ranking, bags_from_standing, mismatch, read_ranking
from umauc_lightning.readers.table import Conventions
from umauc_lightning.readers.text import as_text, fold_distinct

log = logging.getLogger(__name__)
FEWEST_ROWS = 40
TINY_GROUP = 10


@dataclass(frozen=True)
class Request:
    """The files, and the flags of `umauc fit` that say how to read them."""

    data: Sequence[Path]
    order: Path
    most_positive: str
    group: str | None = None
    by: str | None = None
    id_column: str | None = None
    exclude: Sequence[str] = ()
    include: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop_unmatched: bool = False
    conventions: Conventions = field(default_factory=Conventions)
    image_size: int | None = None
    colour: bool = False


@dataclass
class Intake:
    """Groups are numbered from the most positive down.

    Attributes:
        group: (N,) each row's group.
        names, entries: each group's name, and what the order file says of it.
        bag_of_group: tied groups share a bag.
    """

    prepared: Prepared
    group: np.ndarray
    names: list[str]
    entries: list[str]
    bag_of_group: np.ndarray


def take_in(request: Request) -> Intake:
    expected = [*filter(None, [request.id_column]), *request.exclude]
    data = read_grouped(request.data, request.group, request.conventions, expected, request.order)
    group, _, names = fold_distinct(data.group)
    ranking = read_ranking(
        request.order, request.most_positive, request.by, names, request.conventions, request.drop_unmatched
    )
    warnings = _check_match(ranking, names, group, request)
    # NaN sorts last. Names break ties, so that the order of a file's rows makes no difference to them.
    in_order = np.lexsort((np.array(names), -ranking.standing))[: np.isfinite(ranking.standing).sum()]
    group = np.argsort(np.concatenate([in_order, np.flatnonzero(np.isnan(ranking.standing))]))[group]
    if not (ranked := group < len(in_order)).all():
        data, group = data.subset(ranked), group[ranked]
    names, entries = ([values[index] for index in in_order] for values in (names, ranking.shown))
    bag_of_group = bags_from_standing(ranking.standing[in_order])
    warnings += _check_groups(names, bag_of_group, np.bincount(group), request.order)
    log.info("Read %s rows in %s groups.", f"{len(group):,}", f"{len(names):,}")
    for label, end in (("Most", 0), ("Fewest", -1)):
        ties = int((bag_of_group == bag_of_group[end]).sum()) - 1
        log.info("%s positives: %s (%s)%s", label, names[end], entries[end], f", tied with {ties} more" * bool(ties))
    prepared = _prepare_table(data, group, request) if data.tables else _prepare_images(data, request)
    prepared.warnings[:0] = warnings
    _announce(prepared)
    return Intake(prepared, group, names, entries, bag_of_group)


def _check_match(ranking: Ranking, names: list[str], group: np.ndarray, request: Request) -> list[str]:
    if (problem := mismatch(ranking, names, request.order)) is None:
        return []
    if np.isnan(ranking.standing).all():
        raise InputError(
            f"No group is on both sides.\n{problem}\nThe order's first column must name them as the data does."
        )
    if not request.drop_unmatched:
        raise InputError(f"Some groups are on one side only.\n{problem}\nMend the names, or pass --drop-unmatched.")
    dropped = int(np.isnan(ranking.standing)[group].sum())
    return [f"Groups on one side only were dropped, with {dropped:,} rows. {' '.join(problem.splitlines())}"]


def _check_groups(names: list[str], bag_of_group: np.ndarray, sizes: np.ndarray, order: Path) -> list[str]:
    if len(names) < 2:
        raise InputError(f"There is only one group, {listing(names)}; ranking needs at least two.")
    if not bag_of_group.any():
        raise InputError(f"All the groups have an equal rank in {order} ({listing(names)}), so it gives no order.")
    if sizes.sum() < FEWEST_ROWS:
        raise InputError(
            f"There are only {sizes.sum()} rows; training and checking a model take at least {FEWEST_ROWS}."
        )
    tiny = list(compress(names, sizes < TINY_GROUP))
    return [f"Tiny groups, with under {TINY_GROUP} rows, say little on their own: {listing(tiny)}."] * bool(tiny)


def _prepare_images(data: Grouped, request: Request) -> Prepared:
    if data.image_files:
        form = choose_format(data.image_files, request.image_size, request.colour)
        return prepare_images(as_images(read_images(data.image_files, form)))
    return prepare_images(as_images(data.images))


def _prepare_table(data: Grouped, group: np.ndarray, request: Request) -> Prepared:
    first = data.tables[0]

    def resolve(names: Sequence[str | None]) -> list[str]:
        """A flag may be repeated, or list several columns with commas."""
        parts = [part for name in filter(None, names) for part in ([name] if first.has(name) else name.split(","))]
        return [str(first.column(part).name) for part in parts]

    is_array = first.source == "The array"  # Its groups and ids are other arrays, not columns.
    special = [] if is_array else resolve([request.group, request.id_column])
    excluded = resolve(request.exclude)
    names = [name for name in first.frame.columns if name not in special + excluded]
    prepared = prepare_table(data.tables, names, group, resolve(request.include), resolve(request.categorical))
    prepared.left_out |= dict.fromkeys(excluded, "you excluded it")
    if request.id_column and not is_array:
        ids = np.concatenate([as_text(table.column(request.id_column)) for table in data.tables])
        if repeats := len(ids) - len(set(zip(ids, group, strict=True))):
            prepared.warnings.append(
                f"{repeats:,} rows repeat an id within its group. The check takes rows to be different "
                "individuals, so its verdict is too hopeful if they are not."
            )
    return prepared


def _announce(prepared: Prepared) -> None:
    if isinstance(prepared.encoder, TableEncoder):
        for kind, label in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories")):
            if names := [feature.name for feature in prepared.encoder.features if feature.kind == kind]:
                log.info("%s: %s", label, listing(names, 40))
    else:
        log.info("Images: %d×%d, %d channels", *prepared.features.shape[1:])
    for name, reason in list(prepared.left_out.items())[:40]:
        log.info("Left out %r: %s.", name, reason)
    for warning in prepared.warnings:
        log.warning("Warning: %s", warning)
