"""From a sample to rows that are fit to learn from: typed, screened and encoded."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import combinations, compress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from umauc_lightning.analyst.additive import Evidence
from umauc_lightning.analyst.inputs import screening
from umauc_lightning.analyst.inputs.counts import require_no_counts_unsaid
from umauc_lightning.analyst.inputs.evidence import disagreements, gather_evidence, stand_apart
from umauc_lightning.analyst.inputs.identifiers import find_identifiers, names_people
from umauc_lightning.analyst.inputs.sample import SAMPLED_FOR, Groups, Sample
from umauc_lightning.analyst.learning import FEWEST_ROWS
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.additive import Layout
from umauc_lightning.model.people import People
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.text import SentenceEncoder
from umauc_lightning.tables.columns import Column, read_columns
from umauc_lightning.tables.limits import require_image_size, require_memory
from umauc_lightning.tables.table import Table, as_list

if TYPE_CHECKING:
    from umauc_lightning.analyst.neural.images import Images

log = logging.getLogger(__name__)
_MOST_COLUMNS_LISTED = 40
_EXCLUDED = "you excluded it"
_TINY_GROUP = 10
_BYTES_PER_CELL = 32  # The column, its inputs, and the copies made on the way.
_BYTES_PER_TEXT = 5_000
_FOR_TABLES = ("exclude", "include", "categorical", "numeric", "text", "text_model", "groups_span")
_FOLLOWS_SIZE, _SIZE_LEVEL, _FEWEST_FOR_SIZE = 0.6, 0.01, 5
_UNEVEN_SIZES = 1.5  # Largest to smallest. More even sizes could not set the order of counts.


@dataclass(frozen=True)
class Choices:
    """The settings of `UmAUCRanker` that say what to learn from."""

    method: Any = "auto"
    exclude: Any = None
    include: Any = None
    categorical: Any = None
    numeric: Any = None
    text: Any = None
    text_model: str | os.PathLike[str] | None = None
    groups_span: Any = None
    screen_columns: bool = True
    backbone: str | None = None
    backbone_weights: str | os.PathLike[str] | None = None
    image_size: int | None = None

    def __post_init__(self) -> None:
        require_image_size("--image-size", self.image_size)
        if self.backbone_weights is not None and self.backbone is None:
            raise InputError("--weights needs --backbone to say whose weights they are.")

    @classmethod
    def of(cls, ranker: object) -> "Choices":
        return cls(**{one.name: getattr(ranker, one.name) for one in fields(cls)})


@dataclass(frozen=True, eq=False)
class Prepared:
    """A sample without its cells, which take more memory than learning does. It has a ``table`` or ``images``.

    Attributes:
        features: (N, D) floats in the ``layout``; or (N, H, W, C) uint8 images, which have none.
        texts: the columns of free text.
        people: which rows may be one person's.
        ids: (N,) as text, where the table has an id column. They are never stored.
        left_out: the reason for each column that is not used.
        cautions: reasons to doubt any model of these data.
    """

    groups: Groups
    evidence: Evidence
    features: np.ndarray
    layout: Layout | None
    table: TableEncoder | None = None
    images: "Images | None" = None
    texts: Sequence[Column] = ()
    people: People = field(default_factory=People)
    ids: pd.Series | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    column_warnings: Sequence[str] = ()
    evidence_warnings: Sequence[str] = ()
    cautions: Sequence[str] = ()
    files: Sequence[Path] = ()
    weight_column: str | None = None

    @property
    def warnings(self) -> list[str]:
        sizes = np.bincount(self.groups.of_row, self.evidence.weights if self.evidence.counts else None)
        tiny = listing(compress(self.groups.names, sizes < _TINY_GROUP))
        of_groups = [f"Tiny groups, with under {_TINY_GROUP} people, say little on their own: {tiny}."] if tiny else []
        return [*self.evidence_warnings, *of_groups, *self.column_warnings]


def prepare(sample: Sample, choices: Choices, strict: bool = True) -> Prepared:
    """Unless it is ``strict``, it uses doubtful columns where no other is left."""
    if isinstance(parts := sample.rows, list):
        kinds = _resolve(parts[0], choices.categorical), _resolve(parts[0], choices.numeric)
        require_no_counts_unsaid(sample, [*kinds[0], *kinds[1], *_resolve(parts[0], choices.exclude)])
        evidence, warnings = gather_evidence(sample, *kinds)
    else:
        evidence, warnings = gather_evidence(sample)
    if sample.files and not evidence.counts:
        _require_enough_to_check(sample.groups)
    if isinstance(parts, list):
        prepared = _prepare_table(parts, sample, evidence, choices, strict)
    elif given := [name for name in _FOR_TABLES if as_list(getattr(choices, name))]:
        raise InputError(f"Images have no columns for --{given[0].replace('_', '-')} to apply to.")
    else:
        from umauc_lightning.analyst.neural.images import Images

        images = Images(parts, choices.backbone, choices.backbone_weights, choices.image_size)
        prepared = Prepared(sample.groups, evidence, images.features, images.layout, images=images)
    return replace(
        prepared,
        evidence_warnings=[*sample.warnings, *warnings, *disagreements(prepared.evidence)],
        cautions=_caution_about_counts(sample.groups),
        files=sample.files,
        weight_column=sample.weight_column,
    )


def announce(data: Prepared) -> None:
    """What the command says of its input before learning starts."""
    for kind, label in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories"), ("text", "Text")):
        if data.table and (names := [feature.name for feature in data.table.features if feature.kind == kind]):
            log.info("%s: %s", label, listing(names, _MOST_COLUMNS_LISTED))
    if data.images:
        log.info("Images: %d×%d, %d channels", *data.images.store.row_shape)
    if data.evidence.counts:
        log.info("This is a table of counts: each row stands for as many people as its weight.")
    for name, reason in list(data.left_out.items())[:_MOST_COLUMNS_LISTED]:
        log.info("Left out %r: %s.", name, reason)
    for warning in data.warnings:
        log.warning("Warning: %s", warning)


def notices(data: Prepared, of_columns: bool) -> list[str]:
    """What a caller in Python is warned of."""
    left_out = [
        f"The column {name!r} is left out: {reason}. To keep it, pass --include {name!r} or screen_columns=False."
        for name, reason in data.left_out.items()
        if reason not in (screening.UNIFORM, _EXCLUDED)
    ]
    return [*([*left_out, *data.column_warnings] if of_columns else ()), *data.evidence_warnings, *data.cautions]


def _require_enough_to_check(groups: Groups) -> None:
    if (rows := len(groups.of_row)) < FEWEST_ROWS:
        raise InputError(f"There are only {rows} rows; training and checking a model take at least {FEWEST_ROWS}.")
    if np.count_nonzero(np.bincount(groups.bag_of_row) > 1) < 2:
        raise InputError("The groups are too small to hold rows out for checking: at least two need five rows or so.")


def _prepare_table(parts: list[Table], sample: Sample, evidence: Evidence, choices: Choices, strict: bool) -> Prepared:
    first, group = parts[0], sample.groups.of_row
    if choices.backbone is not None or choices.image_size is not None:
        raise InputError("--backbone and --image-size are for images, and this is a table.")
    id_column = None if sample.id_column is None else _resolve(first, sample.id_column)[0]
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
    if sample.groups.header is not None:  # Otherwise a group may be several that are tied.
        regions = cells.drop(columns=_resolve(first, choices.groups_span), errors="ignore")
        warnings = screening.check_namesakes(regions, sample.groups, sample.group_columns)
    # Excluded columns still tell who is who.
    identifiers, people = find_identifiers(cells, group, id_column, {*kinds["numeric"], *kinds["text"]}, included)
    if evidence.counts:
        people = People(sizes=evidence.weights)
    elif names_people(sample.groups.header or ""):
        people = replace(people, keys=[*people.keys, group])

    objections = screening.find_design_columns(cells[names]) | identifiers
    forced = set(included if choices.screen_columns else names)
    # The others stay unread, since a phone number need not be readable as anything.
    wanted = [name for name in names if name not in objections or name in forced]
    columns, conventions = read_columns(parts, wanted, *kinds.values())
    objections = {
        one.name: why
        for one in columns
        if (why := screening.objection_to(one, group, people, choices.method == "auto"))
    } | objections
    if not (strict or forced) and all(screening.is_forgivable(objections.get(name)) for name in wanted):
        forced = set(wanted)
    left_out = {name: objections[name] for name in names if name in objections and name not in forced}
    kept = [column for column in columns if column.name not in left_out]
    if not kept:
        reasons = "".join(f"\n  {name!r}: {reason}" for name, reason in list(left_out.items())[:20])
        raise InputError(f"No column is left to learn from.{reasons}")
    for column in kept:
        overruled = [f"is used, although {objections[column.name]}"] if column.name in objections else []
        warnings += [f"The column {column.name!r} {note}." for note in (*overruled, *screening.doubts_about(column))]
    if evidence.weights is None and (weights := [name for name in left_out if left_out[name] == screening.WEIGHT]):
        warnings.append(f"The rows are not weighted. To weight them by {listing(weights, 3)}, pass --weight.")

    encoder, features = _encode(replace(first, conventions=conventions), kept, choices, people, group)
    if all(feature.kind == "category" for feature in encoder.features) and not features.any():
        raise InputError("\n  ".join(["No category is common enough to learn from.", *warnings]))
    if evidence.labels is not None and (first.has(SAMPLED_FOR) or stand_apart(features, encoder, evidence)):
        evidence = replace(evidence, labels_are_chosen=True)
    ids = None if id_column is None else pd.concat([part.text(id_column) for part in parts])
    return Prepared(
        groups=sample.groups,
        evidence=evidence,
        features=features,
        layout=encoder.layout(),
        table=encoder,
        texts=[column for column in kept if column.kind == "text"],
        people=people,
        ids=ids,
        left_out=left_out | dict.fromkeys(excluded, _EXCLUDED),
        column_warnings=[*warnings, *screening.doubts_about_inputs(encoder, features, group), *_repeats(ids, group)],
    )


def _encode(
    table: Table, columns: list[Column], choices: Choices, people: People, group: np.ndarray
) -> tuple[TableEncoder, np.ndarray]:
    texts = sum(column.kind == "text" for column in columns)
    if choices.text_model is not None and not texts:
        raise InputError("--text-model has no column of free text to read. Name one with --text COLUMN.")
    require_memory(_BYTES_PER_TEXT * len(group) * texts, table.source)
    text_model = None if choices.text_model is None else SentenceEncoder.get(os.fspath(choices.text_model))
    return TableEncoder.fit(table, columns, text_model, people, group)


def _resolve(table: Table, columns: Any) -> list[str]:
    """The table's own names for one or more columns, given by name, by position from 0, or as ``"a,b"``."""
    names, width = [], table.frame.shape[1]
    for column in as_list(columns):
        if not isinstance(column, Integral):
            for name in filter(None, table.split(str(column))):
                names += table.named(name) or [str(table.column(name).name)]
        elif -width <= int(column) < width:
            names.append(table.frame.columns[column])
        else:
            raise InputError(f"{table.source} has {width} columns, so none is at position {column}.")
    return names


def _repeats(ids: pd.Series | None, group: np.ndarray) -> list[str]:
    if ids is None or not (repeats := pd.DataFrame({"id": ids.array, "group": group}).duplicated().sum()):
        return []
    return [
        f"{repeats:,} rows repeat an id within its group. The check takes rows to be different "
        "individuals, so its verdict is too hopeful if they are not."
    ]


def _caution_about_counts(groups: Groups) -> list[str]:
    sizes = groups.sizes
    if not groups.may_be_counts or len(sizes) < _FEWEST_FOR_SIZE or sizes.max() < _UNEVEN_SIZES * sizes.min():
        return []
    correlation, p_value = spearmanr(sizes, -groups.bag_of_group, alternative="greater")
    if correlation < _FOLLOWS_SIZE or p_value > _SIZE_LEVEL:
        return []
    return [
        f"The order follows the groups' sizes (rank correlation {correlation:.2f}). If it is by counts, the score "
        "finds members of large groups, not positives. Order the groups by their rates."
    ]
