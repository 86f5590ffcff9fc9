"""From a sample to rows that are fit to train on: typed, screened and encoded."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import compress
from numbers import Integral
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.data.embedding import Embedding
from umauc_lightning.data.encoders import Encoder, ImageEncoder
from umauc_lightning.data.features import MOST_LEVELS
from umauc_lightning.data.knowledge import Knowledge
from umauc_lightning.data.sample import Groups, Sample
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.devices import default_device
from umauc_lightning.diagnostics.disagreement import disagreements
from umauc_lightning.diagnostics.screening import SURVEY_WEIGHT, screen
from umauc_lightning.diagnostics.survey_data import doubt_about_codes
from umauc_lightning.errors import InputError, listing
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.pipeline.knowing import checked_weights, gather_knowledge
from umauc_lightning.readers.columns import read_columns
from umauc_lightning.readers.limits import require_image_side, require_memory
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import as_text

EXCLUDED = "you excluded it"
TINY_GROUP = 10
_BYTES_PER_CELL = 32  # The column, its inputs, and the copies made on the way.
_BYTES_PER_PIXEL, _SMALLEST_BATCH = 450, 32  # Measured, for a step of the small CNN.


@dataclass(frozen=True)
class ColumnChoices:
    """Columns by name, or by position from 0. Screening only warns of those that are included."""

    exclude: Sequence[str | int] = ()
    include: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    include_all: bool = False


@dataclass(eq=False)
class Prepared:
    """A sample, ready for the learners.

    Attributes:
        features: (N, H, W, C) uint8 images, or (N, D) floats: a table's, or those of the ``embedding``.
        level_shares: for each category column, each code's share of the rows.
        left_out: the reason for each column that is not used.
        column_warnings: those of the ``warnings`` that concern a column.
        knowledge_warnings: those that concern the ``knowledge``.
        weights: (N,) survey weights.
    """

    groups: Groups
    encoder: Encoder
    features: Tensor
    embedding: Embedding | None = None
    level_shares: list[list[float]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    reading_warnings: list[str] = field(default_factory=list)
    column_warnings: list[str] = field(default_factory=list)
    knowledge: Knowledge = field(default_factory=Knowledge)
    knowledge_warnings: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None

    @property
    def number_widths(self) -> list[int]:
        """For each number or date column, how many inputs it has."""
        features = self.encoder.features if isinstance(self.encoder, TableEncoder) else []
        return [feature.width for feature in features if feature.kind != "category"]

    @property
    def warnings(self) -> list[str]:
        return [*self.reading_warnings, *_tiny_groups(self.groups), *self.column_warnings, *self.knowledge_warnings]


class NoUsableColumnError(InputError):
    pass


def prepare(sample: Sample, choices: ColumnChoices, backbone: str | None, weights: Path | None) -> Prepared:
    if weights is not None and backbone is None:
        raise InputError("--weights needs --backbone to say whose weights they are.")
    if backbone is not None and not (isinstance(sample.rows, Tensor) and sample.rows.shape[3] == 3):
        raise InputError("--backbone takes colour images, which in an array are N×H×W×3.")
    kinds = [choices.categorical, choices.numeric]
    named = [_resolve(sample.rows[0], columns) for columns in kinds] if isinstance(sample.rows, list) else []
    (knowledge, warnings), survey_weights = gather_knowledge(sample, *named), checked_weights(sample)
    if isinstance(sample.rows, Tensor):
        if choices.exclude or choices.include or choices.categorical or choices.numeric:
            raise InputError("Images have no columns for --exclude or --include or --categorical or --numeric to name.")
        prepared = _prepare_images(sample.rows, sample, backbone, weights)
    else:
        prepared = _prepare_table(sample.rows, sample, choices)
    return replace(
        prepared,
        reading_warnings=sample.warnings,
        knowledge=knowledge,
        knowledge_warnings=warnings + disagreements(sample.groups, knowledge, survey_weights),
        weights=survey_weights,
    )


def _prepare_images(images: Tensor, sample: Sample, backbone: str | None, weights: Path | None) -> Prepared:
    require_image_side(*images.shape[1:3])
    groups, form = sample.groups, sample.image_format
    encoder = ImageEncoder(**asdict(form)) if form else ImageEncoder(*images.shape[1:])
    if backbone is None:
        if torch.device(default_device()).type == "cpu":
            pixels = min(len(images), _SMALLEST_BATCH) * encoder.height * encoder.width
            what = f"Training on images of {encoder.height}×{encoder.width}"
            require_memory(_BYTES_PER_PIXEL * pixels, what, "Make them smaller, as --image-size does for files.")
        return Prepared(groups=groups, encoder=encoder, features=images)
    with torch.random.fork_rng(devices=[]):  # Building a network draws from the caller's generator.
        extractor = build_extractor(backbone, download=True, weights=weights)
    embedding = Embedding(backbone, extractor, images)
    return Prepared(groups=groups, encoder=encoder, features=embedding.rows, embedding=embedding)


def _prepare_table(parts: list[Table], sample: Sample, choices: ColumnChoices) -> Prepared:
    first, group = parts[0], sample.groups.of_row
    keys = _resolve(
        first, [name for name in (*sample.group_columns, sample.id_column, *sample.spent_columns) if name is not None]
    )
    excluded = _resolve(first, choices.exclude)
    unused = {*keys, *excluded}
    names = [name for name in first.frame.columns if name not in unused]
    included = _resolve(first, choices.include)
    require_memory(_BYTES_PER_CELL * len(group) * len(names), first.source)
    categorical, numeric = _resolve(first, choices.categorical), _resolve(first, choices.numeric)
    if both := set(categorical) & set(numeric):
        raise InputError(f"The column {listing(both)} cannot be both --categorical and --numeric")
    columns, conventions = read_columns(parts, names, categorical, numeric)
    kept, left_out, warnings = [], {}, []
    for column in columns:
        finding = screen(column, group)
        if finding.objection and not (choices.include_all or column.name in included):
            left_out[column.name] = finding.objection
            continue
        kept.append(column)
        warnings += [
            f"The column {column.name!r} {note}." for note in (*column.notes, doubt_about_codes(column)) if note
        ]
        if finding.objection:
            warnings.append(f"The column {column.name!r} is used, although {finding.objection}.")
        elif finding.doubt:
            warnings.append(f"The column {column.name!r} {finding.doubt}.")
        if len(column.levels) > MOST_LEVELS:
            warnings.append(
                f"The column {column.name!r} has {len(column.levels):,} categories; all but the {MOST_LEVELS} "
                "commonest count as one."
            )
    if SURVEY_WEIGHT in left_out.values() and sample.weights is None:
        weights = listing((name for name in left_out if left_out[name] == SURVEY_WEIGHT), 3)
        warnings.append(f"The survey weights {weights} are no predictors, and rows are not weighted without --weight.")
    if not kept:
        reasons = "".join(f"\n  {name!r}: {reason}" for name, reason in list(left_out.items())[:20])
        raise NoUsableColumnError(f"No column is left to learn from.{reasons}")
    encoder, features = TableEncoder.fit(replace(first, conventions=conventions), kept)
    return Prepared(
        groups=sample.groups,
        encoder=encoder,
        features=features,
        level_shares=encoder.level_shares(features),
        left_out=left_out | dict.fromkeys(excluded, EXCLUDED),
        column_warnings=warnings + _repeated_ids(parts, sample.id_column, group),
    )


def _resolve(table: Table, columns: Sequence[str | int]) -> list[str]:
    """The table's own name for each of ``columns``."""
    names, width = [], table.frame.shape[1]
    for column in columns:
        if not isinstance(column, Integral):
            names += table.named(str(column)) or [str(table.column(str(column)).name)]
        elif -width <= int(column) < width:
            names.append(table.frame.columns[column])
        else:
            raise InputError(f"{table.source} has {width} columns, so none is at position {column}.")
    return names


def _repeated_ids(parts: list[Table], id_column: str | None, group: np.ndarray) -> list[str]:
    if id_column is None:
        return []
    name = _resolve(parts[0], [id_column])[0]
    ids = np.concatenate([as_text(part.frame[name]) for part in parts])
    repeats = len(ids) - len(set(zip(ids, group, strict=True)))
    if not repeats:
        return []
    return [
        f"{repeats:,} rows repeat an id within its group. The check takes rows to be different "
        "individuals, so its verdict is too hopeful if they are not."
    ]


def _tiny_groups(groups: Groups) -> list[str]:
    tiny = list(compress(groups.names, groups.sizes < TINY_GROUP))
    return [f"Tiny groups, with under {TINY_GROUP} rows, say little on their own: {listing(tiny)}."] if tiny else []
