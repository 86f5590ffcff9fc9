"""What `umauc fit` is told beyond the order: true outcomes, breakdowns and survey weights."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.analyst.inputs.breakdown_files import read_breakdown
from umauc_lightning.analyst.inputs.intake import Request
from umauc_lightning.analyst.inputs.sample import Sample
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import read_columns, read_outcomes
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.table_files import read_table
from umauc_lightning.wording import percent

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Further:
    """The flags of the same names. ``label`` is a column of the data, or of the file ``labels``."""

    label: str | None = None
    positive: str | None = None
    labels: Path | None = None
    breakdowns: Sequence[Path] = ()
    weight: str | None = None

    def __post_init__(self) -> None:
        if self.label is None and (self.labels is not None or self.positive is not None):
            raise InputError("Say which column holds the true outcomes, with --label.")
        if self.label is not None and self.positive is None:
            raise InputError("Say which outcome counts as positive, with --positive.")
        if absent := [path for path in (self.labels, *self.breakdowns) if path is not None and not path.is_file()]:
            raise InputError(f"{absent[0]} does not exist, or is no file.")


def add_further(sample: Sample, further: Further, request: Request) -> Sample:
    if further.label is None and further.weight is None and not further.breakdowns:
        return sample
    if not isinstance(parts := sample.rows, list):
        raise InputError("--label, --breakdown and --weight go with tables. For images, UmAUCRanker takes labels.")
    conventions = replace(request.conventions, delimiter=None, sheet=None, shared=True)
    spent = [str(parts[0].column(further.weight).name)] if further.weight else []
    weights = read_columns(parts, spent, numeric=spent)[0][0].values if spent else None
    labels, warnings = None, list(sample.warnings)
    if further.label is not None and further.positive is not None:
        if further.labels is None:
            outcomes = pd.concat([part.text(further.label) for part in parts])
            labels, found = _as_labels(outcomes, further.positive, parts[0])
        else:
            labels, found = _joined_labels(parts, sample.id_column, further, conventions, request.drop_unmatched)
        warnings += found
        spent += parts[0].named(further.label)
        log.info("True outcomes: %d rows, of which %d are positive.", np.isfinite(labels).sum(), np.nansum(labels))
    breakdowns = {}
    for path in further.breakdowns:
        name, rates = read_breakdown(path, parts[0], request.order, conventions, sample.groups.rates)
        if name in breakdowns:
            raise InputError(f"{path} is a second breakdown by {name!r}. Give one for each column.")
        breakdowns[name] = rates
        log.info("Rates by %r: %s", name, listing(f"{level} {percent(rate)}" for level, rate in rates.items()))
    return replace(
        sample, labels=labels, weights=weights, breakdowns=breakdowns, spent_columns=spent, warnings=warnings
    )


def _as_labels(outcomes: pd.Series, positive: str, table: Table) -> tuple[np.ndarray, list[str]]:
    known, is_positive, warnings = read_outcomes(outcomes, positive, table)
    labels = np.full(len(known), np.nan)
    labels[known] = is_positive
    return labels, warnings


def _joined_labels(
    parts: list[Table], id_column: str | None, further: Further, conventions: Conventions, drop_unmatched: bool
) -> tuple[np.ndarray, list[str]]:
    assert further.labels is not None
    assert further.label is not None
    assert further.positive is not None
    if id_column is None:
        raise InputError("--labels is joined to the data by an id. Name its column with --id.")
    table = read_table(further.labels, conventions, Hints(columns=[id_column, further.label]))
    outcomes, warnings = _as_labels(table.text(further.label), further.positive, table)
    written, outcomes = table.text(id_column)[~np.isnan(outcomes)], outcomes[~np.isnan(outcomes)]
    ours, theirs = pd.concat([part.text(id_column) for part in parts]), written
    if not theirs.isin(ours).all():  # A spreadsheet may have made 7 or 7.0 of 007.
        ours, theirs = (ids.map(lambda text: re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text)) for ids in (ours, theirs))
    by_id = pd.Series(outcomes).groupby(theirs.to_numpy())
    if (conflicts := (by_id.transform("nunique") > 1).to_numpy()).any():
        raise InputError(f"{table.culprits(written, conflicts)} are ids with both outcomes.")
    if (unknown := ~theirs.isin(ours) | (theirs == "")).any():
        problem = f"{table.culprits(written, unknown)}: no row of the data has such an id."
        if not drop_unmatched:
            raise InputError(f"{problem} Mend that, or pass --drop-unmatched.")
        log.warning("%s", problem)  # Only here: the warnings are stored, and must quote no id.
        warnings.append(f"{unknown.sum():,} labels have an id that no row has, and are dropped.")
    if (shared := ~unknown & theirs.isin(ours[ours.duplicated()])).any():
        raise InputError(f"{table.culprits(written, shared)}: several rows of the data have such an id.")
    return by_id.first().drop("", errors="ignore").reindex(ours.to_numpy()).to_numpy(float), warnings
