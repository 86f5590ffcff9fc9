"""From raw input to rows that are fit to train on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from umauc_lightning.data.encoders import Encoder, ImageEncoder
from umauc_lightning.data.features import MOST_LEVELS
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.diagnostics.screening import doubt_about, is_uniform, reason_to_leave_out
from umauc_lightning.errors import InputError
from umauc_lightning.readers.columns import read_columns
from umauc_lightning.readers.limits import MOST_IMAGE_SIDE, require_memory
from umauc_lightning.readers.table import Table

UNIFORM = "it has the same value in every row"
_BYTES_PER_CELL = 32  # The column, its inputs, and the copies made on the way.


@dataclass
class Prepared:
    """``left_out`` maps a column to the reason; ``level_shares`` is for `TableNetwork`."""

    encoder: Encoder
    features: Tensor
    level_shares: list[list[float]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class NoUsableColumnError(InputError):
    pass


def prepare_images(images: Tensor) -> Prepared:
    if max(images.shape[1:3]) > MOST_IMAGE_SIDE:
        raise InputError(f"The images are {images.shape[1]}×{images.shape[2]}; the limit is {MOST_IMAGE_SIDE} a side.")
    return Prepared(ImageEncoder(*images.shape[1:]), images)


def prepare_table(
    parts: Sequence[Table],
    names: list[str],
    group: np.ndarray,
    include: Collection[str] = (),
    categorical: Collection[str] = (),
) -> Prepared:
    """Type, screen and encode the columns ``names``. Those in ``include`` are kept whatever screening finds."""
    require_memory(_BYTES_PER_CELL * len(group) * len(names), parts[0].source)
    kept, left_out, warnings = [], {}, []
    columns, found = read_columns(parts, names, categorical)
    for column in columns:
        reason = UNIFORM if is_uniform(column) else reason_to_leave_out(column, group)
        if reason and column.name not in include:
            left_out[column.name] = reason
            continue
        kept.append(column)
        if reason:
            warnings.append(f"The column {column.name!r} is used, although {reason}.")
        elif doubt := doubt_about(column, group):
            warnings.append(f"The column {column.name!r} {doubt}.")
        if len(column.levels) > MOST_LEVELS:
            warnings.append(
                f"The column {column.name!r} has {len(column.levels):,} categories; all but the {MOST_LEVELS} "
                "commonest count as one."
            )
    if not kept:
        reasons = "".join(f"\n  {name!r}: {reason}" for name, reason in list(left_out.items())[:20])
        raise NoUsableColumnError(f"No column is left to learn from.{reasons}")
    encoder, features = TableEncoder.fit(replace(parts[0], conventions=found), kept)
    return Prepared(encoder, features, encoder.level_shares(features), left_out, warnings)
