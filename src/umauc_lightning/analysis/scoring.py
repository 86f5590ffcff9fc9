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
from umauc_lightning.readers.arrays import read_npz
from umauc_lightning.readers.grouped import rows_of, values_of
from umauc_lightning.readers.image_files import ImageFormat, find_images, read_images
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.table import Conventions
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
        arrays = read_npz(path, [column] if column else [])
        scores = model.scorer.score(model.encoder.encode(rows_of(arrays, path, [column]))).numpy()
        yield values_of(arrays, column, len(scores), path) if column else _numbered(0, len(scores)), scores
    elif isinstance(model.encoder, ImageEncoder):
        if not path.is_dir():
            raise InputError(f"This model scores images: give a folder of them or an .npz file, not {path}.")
        files = find_images(path)
        for start in range(0, len(files), _IMAGES_PER_CHUNK):
            chunk = files[start : start + _IMAGES_PER_CHUNK]
            names = pd.Series([file.relative_to(path).as_posix() for file in chunk], name="file")
            yield names, model.decision_function(read_images(chunk, ImageFormat(*model.scorer.row_shape)))
    else:
        assert isinstance(model.encoder, TableEncoder)
        yield from _score_table(model, model.encoder, path, column, conventions)


def _score_table(
    model: Model, encoder: TableEncoder, path: Path, column: str | None, conventions: Conventions
) -> Iterator[tuple[pd.Series, np.ndarray]]:
    hints = Hints(columns=[*(feature.name for feature in encoder.features), *filter(None, [column])])
    oddities: Oddities = Counter()
    count = 0
    for table in table_chunks(path, conventions, hints):
        keys = as_text(table.column(column)).rename(column) if column else _numbered(count, len(table.frame))
        count += len(keys)
        # What an early chunk shows of the file's notation holds for the later ones.
        table = table.written(decimal=conventions.decimal, dates=conventions.dates)
        rows, found, conventions = encoder.encode_and_count(table)
        oddities += found
        yield keys, model.scorer.score(rows).numpy()
    for (name, oddity), cells in oddities.items():
        if cells > _USUAL_SHARE[oddity] * count:
            log.warning("Column %r: %s of %s rows %s.", name, cells, count, oddity)


def _numbered(done: int, count: int) -> pd.Series:
    return pd.Series(range(done + 1, done + count + 1), name="row")
