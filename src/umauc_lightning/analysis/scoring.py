"""Scoring a file, a chunk at a time."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.data.encoders import ImageEncoder
from umauc_lightning.data.table_encoder import EMPTY, OUT_OF_RANGE, UNSEEN, Oddities, TableEncoder
from umauc_lightning.devices import default_device
from umauc_lightning.errors import InputError
from umauc_lightning.model import Model
from umauc_lightning.readers.arrays import read_rows
from umauc_lightning.readers.image_files import find_images, read_images
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.table import Conventions, require_known_codes
from umauc_lightning.readers.table_files import table_chunks
from umauc_lightning.readers.text import as_text

log = logging.getLogger(__name__)
_IMAGES_PER_CHUNK = 256
_USUAL_SHARE = {UNSEEN: 0.0, OUT_OF_RANGE: 0.01, EMPTY: 0.5}


def score_chunks(
    model: Model, path: Path, column: str | None, conventions: Conventions
) -> Iterator[tuple[pd.Series, np.ndarray]]:
    """In the file's order, the text of ``column`` and the scores.

    With no ``column``, rows are numbered from 1. Images in a folder go by their paths within it.
    The model moves to the GPU, where there is one.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    model.scorer.to(default_device())
    if path.suffix.lower() == ".npz":
        rows, values = read_rows(path, column)
        scores = model.scorer.score(model.encoder.encode(rows)).numpy()
        yield as_text(pd.Series(values, name=column)) if column else _numbered(0, len(scores)), scores
    elif isinstance(model.encoder, ImageEncoder):
        if not path.is_dir():
            raise InputError(f"This model scores images: give a folder of them or an .npz file, not {path}.")
        files = find_images(path)
        for start in range(0, len(files), _IMAGES_PER_CHUNK):
            chunk = files[start : start + _IMAGES_PER_CHUNK]
            names = pd.Series([file.relative_to(path).as_posix() for file in chunk], name="file")
            yield names, model.decision_function(read_images(chunk, model.encoder))
    else:
        assert isinstance(model.encoder, TableEncoder)
        yield from _score_table(model, model.encoder, path, column, conventions)


def _score_table(
    model: Model, encoder: TableEncoder, path: Path, column: str | None, conventions: Conventions
) -> Iterator[tuple[pd.Series, np.ndarray]]:
    hints = Hints(
        columns=[*(feature.name for feature in encoder.features), *filter(None, [column])],
        numeric=[feature.name for feature in encoder.features if feature.kind != "category"],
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
        yield keys, model.scorer.score(rows).numpy()
    for (name, oddity), cells in oddities.items():
        if cells > _USUAL_SHARE[oddity] * count:
            log.warning("Column %r: %s of %s rows %s.", name, cells, count, oddity)


def _numbered(done: int, count: int) -> pd.Series:
    return pd.Series(range(done + 1, done + count + 1), name="row")
