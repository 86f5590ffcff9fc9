"""Scoring a file, a chunk at a time."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning.data.encoders import ImageEncoder
from umauc_lightning.data.features import Feature
from umauc_lightning.data.table_encoder import EMPTY, OUT_OF_RANGE, UNREAD, UNSEEN, Oddities, TableEncoder
from umauc_lightning.devices import default_device
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model import Model
from umauc_lightning.readers.arrays import read_rows
from umauc_lightning.readers.image_files import ImagePaths, find_images
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.table import Conventions, require_known_codes
from umauc_lightning.readers.table_files import table_chunks
from umauc_lightning.readers.text import as_text, joined

log = logging.getLogger(__name__)
_IMAGES_PER_CHUNK = 256
_USUAL_SHARE = {UNSEEN: 0.0, UNREAD: 0.0, OUT_OF_RANGE: 0.01, EMPTY: 0.5}


class Chunk(NamedTuple):
    """Some rows' keys and scores; the names of their groups, and more of their columns as text, where asked for."""

    keys: pd.Series
    scores: np.ndarray
    groups: pd.Series | None = None
    kept: Sequence[pd.Series] = ()


def read_and_score(
    model: Model,
    path: Path,
    column: str | None,
    conventions: Conventions,
    group: str | None = None,
    keep: Sequence[str] = (),
) -> Iterator[Chunk]:
    """In the file's order. With no ``column``, rows are numbered from 1. Images in a folder go by their paths in it.

    With ``group``, the groups' known rates count. The model moves to the GPU, where there is one.
    """
    if group and model.known_groups is None:
        raise InputError("This model knows no group's rate, so --group cannot count. Fit it with --of.")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    model.scorer.to(default_device())
    unseen: Counter[str] = Counter()
    for chunk in _chunks(model, path, column, conventions, group, keep):
        if chunk.groups is not None and model.known_groups is not None:
            offsets, is_known = model.known_groups.look_up(chunk.groups)
            unseen.update(chunk.groups[~is_known])
            chunk = chunk._replace(scores=chunk.scores + offsets)
        yield chunk
    if unseen:
        message = "Warning: %d rows are of groups that training lacked, and are scored without a group's rate: %s."
        log.warning(message, unseen.total(), listing(unseen))


def _chunks(
    model: Model, path: Path, column: str | None, conventions: Conventions, group: str | None, keep: Sequence[str]
) -> Iterator[Chunk]:
    if path.suffix.lower() == ".npz":
        rows, values = read_rows(path, column)
        scores = model.score_rows(rows)
        keys = as_text(pd.Series(values, name=column)) if column else _numbered(0, len(scores))
        yield Chunk(keys, scores, _array(path, group) if group else None, [_array(path, name) for name in keep])
    elif isinstance(model.encoder, ImageEncoder):
        if not (path.is_dir() or ImagePaths.among([path])):
            raise InputError(f"This model scores images: give one, a folder of them or an .npz file, not {path}.")
        if group or keep:
            raise InputError(
                "--group and --keep name columns, which a folder of images lacks. An .npz file has arrays."
            )
        files, folder = (find_images(path), path) if path.is_dir() else ([path], path.parent)
        for start in range(0, len(files), _IMAGES_PER_CHUNK):
            chunk = files[start : start + _IMAGES_PER_CHUNK]
            names = pd.Series([file.relative_to(folder).as_posix() for file in chunk], name="file")
            yield Chunk(names, model.decision_function(chunk))
    elif isinstance(model.encoder, TableEncoder):
        yield from _score_table(model, model.encoder, path, column, conventions, group, keep)
    else:
        raise InputError(f"This model scores arrays: give an .npz file, not {path}.")


def _score_table(
    model: Model,
    encoder: TableEncoder,
    path: Path,
    column: str | None,
    conventions: Conventions,
    group: str | None,
    keep: Sequence[str],
) -> Iterator[Chunk]:
    hints = Hints(
        columns=[*(feature.name for feature in encoder.features), *filter(None, [column, group]), *keep],
        numeric=[feature.name for feature in encoder.features if feature.kind in ("number", "date")],
    )
    oddities: Oddities = Counter()
    count = 0
    for table in table_chunks(path, conventions, hints):
        keys = table.text(column).rename(column) if column else _numbered(count, len(table.frame))
        if not count:
            require_known_codes(table.conventions, [table])
        count += len(keys)
        # What an early chunk shows of the file's notation holds for the later ones.
        table = table.written(seen_decimal=conventions.seen_decimal, seen_dates=conventions.seen_dates)
        rows, found, conventions = encoder.encode_and_count(table)
        oddities += found
        groups = joined([table.text(name) for name in table.split(group)]) if group else None
        kept = [table.text(name) for flag in keep for name in table.split(flag)]
        yield Chunk(keys, model.scorer.score(rows).numpy(), groups, kept)
    for feature in encoder.features:
        for oddity, usual in _USUAL_SHARE.items():
            if (cells := oddities[feature.name, oddity]) > usual * count:
                _warn_of(feature, oddity, cells, count)


def _warn_of(feature: Feature, oddity: str, cells: int, count: int) -> None:
    message = f"Column {feature.name!r}: {cells} of {count} rows {oddity}."
    if oddity == OUT_OF_RANGE:
        message += " Check its unit, and name any code for missing with --missing."
    elif oddity == UNSEEN and cells > count / 2:
        message += f" Training had {listing(filter(None, feature.levels))}. If these are coded otherwise, recode them."
    log.warning("%s%s", "Warning: " if cells > count / 2 else "", message)


def _array(path: Path, name: str) -> pd.Series:
    return as_text(pd.Series(read_rows(path, name)[1], name=name))


def _numbered(done: int, count: int) -> pd.Series:
    return pd.Series(range(done + 1, done + count + 1), name="row")
