"""Checking what the analyst knows beyond the order, before anything is trained."""

from collections.abc import Collection

import numpy as np

from umauc_lightning.analyst.inputs.breakdowns import match_breakdown
from umauc_lightning.analyst.inputs.knowledge import Knowledge, row_worth
from umauc_lightning.analyst.inputs.sample import Sample
from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.columns import read_columns

_NO_WEIGHT = 1e-9  # Stands for 0, relative to the largest, so that no mean is of nothing.


def gather_knowledge(
    sample: Sample, categorical: Collection[str] = (), numeric: Collection[str] = ()
) -> tuple[Knowledge, list[str]]:
    """With warnings. A breakdown's column is read as it is for training, even if it is left out of that."""
    if sample.labels is not None:
        _require_both_outcomes(sample.labels)
    breakdowns, warnings = [], []
    for name, rates in sample.breakdowns.items():
        if not isinstance(sample.rows, list):
            raise InputError("A breakdown is by a column, and images have none.")
        (column,), _ = read_columns(sample.rows, [str(sample.rows[0].column(name).name)], categorical, numeric)
        if column.kind == "text":
            raise InputError(f"A breakdown is by levels or ranges, and the column {column.name!r} is free text.")
        breakdown, found = match_breakdown(column, rates, sample.rows[0])
        breakdowns.append(breakdown)
        warnings += found
    groups = sample.groups
    knowledge = Knowledge(
        rates=groups.rates,
        totals=groups.totals,
        labels=sample.labels,
        breakdowns=tuple(breakdowns),
        row_worth=1.0 if groups.rates is None else row_worth(groups.rates, groups.sizes),
    )
    return knowledge, warnings


def checked_weights(sample: Sample) -> np.ndarray | None:
    """Positive, and at most 1."""
    if (weights := sample.weights) is None:
        return None
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        found = "is missing" if np.isnan(weights[bad[0]]) else f"is {weights[bad[0]]:g}"
        raise InputError(
            f"Survey weights must be numbers from 0 up, and {len(bad):,} are not: that of row {bad[0] + 1:,} {found}."
        )
    if len(weightless := np.flatnonzero(np.bincount(sample.groups.of_row, weights) == 0)):
        raise InputError(f"Every survey weight is 0 in {listing(sample.groups.names[index] for index in weightless)}.")
    return np.maximum(weights / weights.max(), _NO_WEIGHT)


def _require_both_outcomes(labels: np.ndarray) -> None:
    known = labels[~np.isnan(labels)]
    if not len(known):
        raise InputError("No row has a label.")
    if not np.ptp(known):
        outcome = "positive" if known[0] else "negative"
        raise InputError(f"All {len(known):,} labels are {outcome}. Learning from labels needs both outcomes.")
