"""From a sample to rows that are fit to train on: typed, screened and encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral

import numpy as np
import pandas as pd
import torch

from umauc_lightning.analyst.inputs.disagreement import disagreements
from umauc_lightning.analyst.inputs.identifiers import find_identifiers, names_people
from umauc_lightning.analyst.inputs.images import ImageChoices, prepare_images
from umauc_lightning.analyst.inputs.knowing import checked_weights, gather_knowledge
from umauc_lightning.analyst.inputs.namesakes import check_namesakes
from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.inputs.sample import Sample
from umauc_lightning.analyst.inputs.screening import doubt_about_text, screen
from umauc_lightning.analyst.inputs.survey_design import SURVEY_WEIGHT, find_design_columns
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.features import MOST_LEVELS, Feature
from umauc_lightning.model.people import FEWEST_PEOPLE, People
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.text import SentenceEncoder
from umauc_lightning.tables.columns import Column, read_columns
from umauc_lightning.tables.limits import require_memory
from umauc_lightning.tables.table import Table

EXCLUDED = "you excluded it"
_BYTES_PER_CELL = 32  # The column, its inputs, and the copies made on the way.
_BYTES_PER_TEXT = 5_000


@dataclass(frozen=True)
class ColumnChoices:
    """Columns by name, or by position from 0. Screening only warns of those that are included.

    If screening would leave no column, a ``lenient`` choice uses all but the identifiers and a survey's design.
    """

    exclude: Sequence[str | int] = ()
    include: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()
    numeric: Sequence[str | int] = ()
    text: Sequence[str | int] = ()
    text_model: str | None = None
    include_all: bool = False
    lenient: bool = False
    groups_span: Sequence[str | int] = ()


def prepare(sample: Sample, choices: ColumnChoices, image_choices: ImageChoices) -> Prepared:
    kinds = [choices.categorical, choices.numeric]
    named = [_resolve(sample.rows[0], columns) for columns in kinds] if isinstance(sample.rows, list) else []
    (knowledge, warnings), survey_weights = gather_knowledge(sample, *named), checked_weights(sample)
    if isinstance(sample.rows, list):
        if image_choices != ImageChoices():
            raise InputError("--backbone and --image-size are for images, and this is a table.")
        prepared = _prepare_table(sample.rows, sample, choices)
    else:
        if given := [name for name, value in vars(choices).items() if value and not isinstance(value, bool)]:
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
    id_column = None if sample.id_column is None else _resolve(first, [sample.id_column])[0]
    spent = _resolve(first, [*sample.group_columns, *sample.spent_columns])
    cells = pd.concat([part.frame for part in parts]).drop(columns=[name for name in spent if name != id_column])
    excluded, included = _resolve(first, choices.exclude), _resolve(first, choices.include)
    names = [name for name in cells.columns if name not in {id_column, *excluded}]
    require_memory(_BYTES_PER_CELL * len(group) * len(names), first.source)
    kinds = {flag: _resolve(first, getattr(choices, flag)) for flag in ("categorical", "numeric", "text")}
    for one, other in combinations(kinds, 2):
        if both := set(kinds[one]) & set(kinds[other]):
            raise InputError(f"The column {listing(both)} cannot be both --{one} and --{other}")
    warnings = []
    if sample.group_columns or sample.groups.header is not None:  # Otherwise a group may be several that are tied.
        regions = cells.drop(columns=_resolve(first, choices.groups_span), errors="ignore")
        warnings = check_namesakes(regions, sample.groups, sample.group_columns)
    # Excluded columns still tell who is who.
    identifiers, people = find_identifiers(cells, group, id_column, {*kinds["numeric"], *kinds["text"]}, included)
    if names_people(sample.groups.header or " ".join(sample.group_columns)):
        people = replace(people, keys=[*people.keys, group])
    objections = find_design_columns(cells[names]) | identifiers
    forced = set(names if choices.include_all else included)
    # Unread, since a phone number need not be readable as anything.
    left_out = {name: objections[name] for name in names if name in objections and name not in forced}
    columns, conventions = read_columns(parts, [name for name in names if name not in left_out], *kinds.values())
    findings, kept = [screen(column, group) for column in columns], []
    if choices.lenient and not forced and all(finding.objection for finding in findings):
        forced = {column.name for column in columns}
    for column, finding in zip(columns, findings, strict=True):
        objection = objections.get(column.name) or finding.objection or _objection_to_levels(column, people)
        if objection and column.name not in forced:
            left_out[column.name] = objection
            continue
        kept.append(column)
        notes = [*column.notes, f"is used, although {objection}" if objection else finding.doubt]
        if column.kind == "category" and len(column.levels) > MOST_LEVELS:
            notes.append(f"has {len(column.levels):,} categories; all but the {MOST_LEVELS} commonest count as one")
        warnings += [f"The column {column.name!r} {note}." for note in notes if note]
    if SURVEY_WEIGHT in left_out.values() and sample.weights is None:
        weights = listing((name for name in left_out if left_out[name] == SURVEY_WEIGHT), 3)
        warnings.append(f"The rows are not weighted. To weight them by {weights}, pass --weight.")
    if not kept:
        reasons = "".join(f"\n  {name!r}: {reason}" for name, reason in list(left_out.items())[:20])
        raise InputError(f"No column is left to learn from.{reasons}")
    texts = [column for column in kept if column.kind == "text"]
    if choices.text_model is not None and not texts:
        raise InputError("--text-model has no column of free text to read. Name one with --text COLUMN.")
    require_memory(_BYTES_PER_TEXT * len(group) * len(texts), first.source)
    text_model = None if choices.text_model is None else SentenceEncoder.get(choices.text_model)
    encoder, features = TableEncoder.fit(replace(first, conventions=conventions), kept, text_model, people, group)
    features = torch.from_numpy(features)
    if all(feature.kind == "category" for feature in encoder.features) and not features.any():
        raise InputError("\n  ".join(["No category is common enough to learn from.", *warnings]))
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        is_text = feature.kind == "text"
        if doubt := doubt_about_text(features[:, span].numpy(), group) if is_text else _about_far_values(feature):
            warnings.append(f"The column {feature.name!r} {doubt}.")
    ids = None if id_column is None else pd.concat([part.text(id_column) for part in parts])
    return Prepared(
        groups=sample.groups,
        encoder=encoder,
        features=features,
        texts=texts,
        people=people,
        ids=ids,
        level_shares=encoder.level_shares(features),
        left_out=left_out | dict.fromkeys(excluded, EXCLUDED),
        column_warnings=warnings + _repeated_ids(ids, group),
    )


def _objection_to_levels(column: Column, people: People) -> str | None:
    if column.kind != "category":
        return None
    is_filled = np.array([bool(level) for level in column.levels])
    if is_filled.sum() < FEWEST_PEOPLE or people.count(column.values)[is_filled].max() >= FEWEST_PEOPLE:
        return None
    has_phrases = any(" " in level for level in column.levels)
    hint = f" (if it is free text, pass --text {column.name!r})" if has_phrases else ""
    return ". It ".join([f"none of its values is shared by {FEWEST_PEOPLE} people{hint}", *column.notes])


def _about_far_values(feature: Feature) -> str | None:
    if feature.kind != "number" or not feature.far_values:
        return None
    values = [f"{value:.12g}" for value in feature.far_values]
    flags = " ".join(f"--missing {f'{feature.name}={value}'!r}" for value in values)
    return (
        f"has {', '.join(values)} far from its other values, as codes are. Each such value gets an effect of its "
        f"own. To count them as missing, pass {flags}"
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


def _repeated_ids(ids: pd.Series | None, group: np.ndarray) -> list[str]:
    repeats = 0 if ids is None else len(ids) - len(set(zip(ids, group, strict=True)))
    if not repeats:
        return []
    return [
        f"{repeats:,} rows repeat an id within its group. The check takes rows to be different "
        "individuals, so its verdict is too hopeful if they are not."
    ]
