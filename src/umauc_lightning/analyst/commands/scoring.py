"""Scoring a file, a chunk at a time."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.errors import AmbiguityError, InputError, listing
from umauc_lightning.model.table_encoder import NewRows, TableEncoder
from umauc_lightning.model.trained import Model
from umauc_lightning.tables.image_files import ImagePaths, find_images
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.table import Conventions, Table, as_table
from umauc_lightning.tables.table_files import read_rows, table_chunks
from umauc_lightning.tables.text import as_text, joined

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file to score, with what the user says of it: its column of groups, and the columns that are ``shifted``."""

    path: Path
    conventions: Conventions = field(default_factory=Conventions)
    group: str | None = None
    shifted: Sequence[str] = ()


class Chunk(NamedTuple):
    """Some rows' keys, and the rows encoded; their groups and more columns, where asked for; and their cells."""

    keys: pd.Series
    rows: Any
    groups: pd.Series | None = None
    kept: Sequence[pd.Series] = ()
    table: Table | None = None


def read_and_score(
    model: Model, source: Source, column: str | None, keep: Sequence[str] = ()
) -> Iterator[tuple[Chunk, np.ndarray]]:
    """In the file's order. With no ``column``, rows are numbered from 1. Images in a folder go by their paths in it.

    A changed column raises only after the last chunk, so no score may be used before then.
    """
    if not source.path.exists():
        raise InputError(f"{source.path} does not exist.")
    unseen: Counter[str] = Counter()
    for chunk in _chunks(model, source, column, keep):
        scores = model.score_rows(chunk.rows)
        if chunk.groups is not None and model.groups is not None and model.knows_rates:
            indices = model.groups.find(chunk.groups)
            unseen.update(chunk.groups[indices < 0])
            scores = scores + model.groups.offsets_of(indices)
        yield chunk, scores
    if unseen:
        message = "Warning: %d rows are of groups that training lacked, and are scored without a group's rate: %s."
        log.warning(message, unseen.total(), listing(unseen))


def repeat_the_verdict(model: Model) -> None:
    if model.verdict == "signal":
        log.info("This model's verdict: there is a signal.")
    elif model.finding == "poor":
        log.warning("Warning: this model was shown to rank poorly. Its scores should not be used.")
    elif model.verdict == "no_signal":
        log.warning("Warning: this model showed no evidence of signal. Its scores should not be used.")
    for caution in model.cautions:
        log.warning("Caution: %s", caution)


def _chunks(model: Model, source: Source, column: str | None, keep: Sequence[str]) -> Iterator[Chunk]:
    path, is_npz = source.path, source.path.suffix.lower() == ".npz"
    if isinstance(model.encoder, TableEncoder):
        new = NewRows(model.encoder, source.shifted)
        if is_npz:
            x = replace(as_table(read_rows(path, None)[0]), source=str(path), conventions=source.conventions)
            yield _of_arrays(new.encode(x), source, column, keep)._replace(table=x)
        else:
            yield from _of_table(new, source, column, keep)
        for warning in new.check(counts_every_unseen=True):
            log.warning("Warning: %s", warning)
    elif source.shifted:
        raise InputError("--shifted is for models of tables.")
    elif is_npz:
        yield _of_arrays(model.encode(read_rows(path, None)[0]), source, column, keep)
    elif model.encoder.to_json()["kind"] != "images":
        raise InputError(f"This model scores arrays: give an .npz file, not {path}.")
    elif not (path.is_dir() or ImagePaths.among([path])):
        raise InputError(f"This model scores images: give one, a folder of them or an .npz file, not {path}.")
    elif source.group or keep:
        raise InputError(f"A folder of images has no column {source.group or keep[0]!r}. An .npz file has arrays.")
    else:
        files, folder = (find_images(path), path) if path.is_dir() else ([path], path.parent)
        yield Chunk(
            pd.Series([file.relative_to(folder).as_posix() for file in files], name="file"), model.encode(files)
        )


def _of_table(new: NewRows, source: Source, column: str | None, keep: Sequence[str]) -> Iterator[Chunk]:
    features, group = new.encoder.features, source.group
    hints = Hints(
        columns=[*(feature.name for feature in features), *filter(None, [column, group]), *keep],
        numeric=[feature.name for feature in features if feature.kind in ("number", "date")],
    )
    held: list[pd.DataFrame] = []
    count, doubt = 0, None
    for table in table_chunks(source.path, source.conventions, hints):
        table = replace(table, frame=pd.concat([*held, table.frame])) if held else table
        keys = table.text(column).rename(column) if column else _numbered(count, len(table.frame))
        try:
            rows, held, doubt = new.encode(table), [], None
        except AmbiguityError as error:  # A later chunk may settle it.
            held, doubt = [table.frame], error
            continue
        count += len(keys)
        groups = joined([table.text(name) for name in table.split(group)]) if group else None
        yield Chunk(keys, rows, groups, [table.text(name) for flag in keep for name in table.split(flag)], table)
    if doubt is not None:
        raise doubt


def _of_arrays(rows: Any, source: Source, column: str | None, keep: Sequence[str]) -> Chunk:
    path, group = source.path, source.group
    keys = _array(path, column) if column else _numbered(0, len(rows))
    return Chunk(keys, rows, _array(path, group) if group else None, [_array(path, name) for name in keep])


def _array(path: Path, name: str) -> pd.Series:
    return as_text(pd.Series(read_rows(path, name)[1], name=name))


def _numbered(done: int, count: int) -> pd.Series:
    return pd.Series(range(done + 1, done + count + 1), name="row")
