"""From a sample to rows that are fit to train on: typed, screened and encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral

import numpy as np

from umauc_lightning.data.features import MOST_LEVELS
from umauc_lightning.data.sample import Sample
from umauc_lightning.data.sentence_encoder import SentenceEncoder
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.diagnostics.disagreement import disagreements
from umauc_lightning.diagnostics.screening import SURVEY_WEIGHT, doubt_about_text, screen
from umauc_lightning.diagnostics.survey_data import doubt_about_codes
from umauc_lightning.errors import InputError, listing
from umauc_lightning.pipeline.images import ImageChoices, prepare_images
from umauc_lightning.pipeline.knowing import checked_weights, gather_knowledge
from umauc_lightning.pipeline.prepared import Prepared
from umauc_lightning.readers.columns import read_columns
from umauc_lightning.readers.limits import require_memory
from umauc_lightning.readers.table import Table
from umauc_lightning.readers.text import as_text

EXCLUDED = "you excluded it"
_BYTES_PER_CELL = 32  # The column, its inputs, and the copies made on the way.
_BYTES_PER_TEXT = 5_000


@dataclass(frozen=True)
class ColumnChoices:
    """Columns by name, or by position from 0. Screening only warns of those that are included."""

    exclude: Sequence[str | int] = ()
    include: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    text_model: str | None = None
    include_all: bool = False
    groups_span: Sequence[str | int] = ()


class NoUsableColumnError(InputError):
    pass


def prepare(sample: Sample, choices: ColumnChoices, image_choices: ImageChoices) -> Prepared:
    kinds = [choices.categorical, choices.numeric]
    named = [_resolve(sample.rows[0], columns) for columns in kinds] if isinstance(sample.rows, list) else []
    (knowledge, warnings), survey_weights = gather_knowledge(sample, *named), checked_weights(sample)
    if isinstance(sample.rows, list):
        if image_choices != ImageChoices():
            raise InputError("--backbone and --image-size are for images, and this is a table.")
        prepared = _prepare_table(sample.rows, sample, choices)
    else:
        if given := [name for name, value in vars(choices).items() if value and name != "include_all"]:
            raise InputError(f"Images have no columns for --{given[0].replace('_', '-')} to apply to.")
        prepared = prepare_images(sample.rows, sample.groups, image_choices)
    return replace(
        prepared,
        reading_warnings=sample.warnings,
        knowledge=knowledge,
        knowledge_warnings=warnings + disagreements(sample.groups, knowledge, survey_weights),
        weights=survey_weights,
    )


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
    kinds = {flag: _resolve(first, getattr(choices, flag)) for flag in ("categorical", "numeric", "text")}
    for one, other in combinations(kinds, 2):
        if both := set(kinds[one]) & set(kinds[other]):
            raise InputError(f"The column {listing(both)} cannot be both --{one} and --{other}")
    columns, conventions = read_columns(parts, names, *kinds.values())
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
        if column.kind == "category" and len(column.levels) > MOST_LEVELS:
            warnings.append(
                f"The column {column.name!r} has {len(column.levels):,} categories; all but the {MOST_LEVELS} "
                "commonest count as one."
            )
    if SURVEY_WEIGHT in left_out.values() and sample.weights is None:
        weights = listing((name for name in left_out if left_out[name] == SURVEY_WEIGHT), 3)
        warnings.append(f"The rows are not weighted. To weight them by {weights}, pass --weight.")
    if not kept:
        reasons = "".join(f"\n  {name!r}: {reason}" for name, reason in list(left_out.items())[:20])
        raise NoUsableColumnError(f"No column is left to learn from.{reasons}")
    texts = [column for column in kept if column.kind == "text"]
    if choices.text_model is not None and not texts:
        raise InputError("--text-model has no column of free text to read. Name one with --text COLUMN.")
    require_memory(_BYTES_PER_TEXT * len(group) * len(texts), first.source)
    text_model = None if choices.text_model is None else SentenceEncoder.get(choices.text_model)
    encoder, features = TableEncoder.fit(replace(first, conventions=conventions), kept, text_model)
    if all(feature.kind == "category" for feature in encoder.features) and not features.any():
        raise InputError("\n  ".join(["No category is common enough to learn from.", *warnings]))
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        if feature.kind == "text" and (doubt := doubt_about_text(features[:, span].numpy(), group)):
            warnings.append(f"The column {feature.name!r} {doubt}.")
    return Prepared(
        groups=sample.groups,
        encoder=encoder,
        features=features,
        texts=texts,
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
