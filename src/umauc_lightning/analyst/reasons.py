"""Why a row scores as it does: the columns that move it furthest from the average row."""

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError
from umauc_lightning.model.additive import Posterior
from umauc_lightning.model.features import Feature
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import Model
from umauc_lightning.tables.table import Table
from umauc_lightning.tables.text import TEXT

_CLEAR = 1.645  # Standard deviations, which leave a sign a 5% chance of being wrong.
_SMALLEST_SHOWN = 0.005


def require_reasons(model: Model) -> None:
    if not isinstance(model.encoder, TableEncoder):
        raise InputError("--reasons names columns, so it is for models of tables.")
    if model.network is not None:
        raise InputError("--reasons needs a score that is a sum of its columns' effects, and this model is a network.")
    if model.posterior is None:
        raise InputError("This model does not hold the doubt about its effects, which --reasons needs. Fit it again.")
    if not model.posterior.clear.any():
        raise InputError("No column's effect is clear, so --reasons has none to give. The report says what would help.")


def strongest_reasons(model: Model, rows: np.ndarray, table: Table, count: int) -> list[pd.Series]:
    """For each place, each row's reason, such as ``age = 71 (+0.82)``: a cell, and what it adds to the score.

    Only an effect whose sign is clear counts, so a row may have fewer reasons. Its last places are then empty.
    """
    assert isinstance(model.encoder, TableEncoder)
    assert model.additive is not None
    assert model.posterior is not None
    features, chunks = model.encoder.features, model.posterior.layout.chunks(len(rows))
    effects = np.vstack([_clear_effects(rows[chunk], model.additive.coefficients, model.posterior) for chunk in chunks])
    places = []
    for strongest in np.argsort(-np.abs(effects), axis=1, kind="stable").T[:count]:
        sizes = effects[np.arange(len(rows)), strongest]
        reasons = np.full(len(rows), "", object)
        for column in np.unique(strongest):
            own = np.flatnonzero((strongest == column) & (np.abs(sizes) >= _SMALLEST_SHOWN))
            cells = table.text(features[column].name).iloc[own].tolist()
            reasons[own] = [_reason(features[column], *pair) for pair in zip(cells, sizes[own].tolist(), strict=True)]
        places.append(pd.Series(reasons, dtype=TEXT))
    return places


def _clear_effects(rows: np.ndarray, coefficients: np.ndarray, posterior: Posterior) -> np.ndarray:
    """(N, columns) what each cell adds to the score, or 0 where its column's effect or its own is not clear."""
    column = posterior.layout.column
    centred = posterior.layout.functions(rows) - posterior.centre
    effects = np.zeros((len(rows), len(posterior.clear)))
    for index in np.flatnonzero(posterior.clear):
        own = column == index
        values, factor = centred[:, own], posterior.factor[own]
        variance = np.einsum("nd,nd->n", values @ (factor @ factor.T), values)
        is_clear = (values @ posterior.mean[own]) ** 2 > _CLEAR**2 * variance
        effects[:, index] = is_clear * (values @ coefficients[own])
    return effects


def _reason(feature: Feature, cell: str, effect: float) -> str:
    """Free text is not repeated."""
    value = " is empty" if not cell else "" if feature.kind == "text" else f" = {cell}"
    return f"{feature.name}{value} ({effect:+.2f})"
