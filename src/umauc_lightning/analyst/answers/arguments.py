"""`UmAUCRanker.estimate` and `choose_rows`: from their arguments to their answers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.analyst.answers.estimates import estimate_rates, require_estimates
from umauc_lightning.analyst.answers.learning import choose_rows
from umauc_lightning.analyst.answers.subgroups import read_subgroups
from umauc_lightning.analyst.inputs.arguments import as_column, as_numbers
from umauc_lightning.errors import InputError
from umauc_lightning.model.trained import Model
from umauc_lightning.tables.table import as_conventions, as_table
from umauc_lightning.tables.text import flat_text


def estimate(
    model: Model, X: Any, by: Any, groups: Any, weights: Any, within_groups: bool, stated: dict[str, Any]
) -> pd.DataFrame:
    require_estimates(model)
    if within_groups and groups is None:
        raise InputError("within_groups needs the rows' groups.")
    inputs = model.inputs(model.encode(X, **stated))
    if isinstance(by, list) and by and all(isinstance(one, str) and one in getattr(X, "columns", ()) for one in by):
        by = ",".join(by)
    if isinstance(by, str):
        conventions = as_conventions(stated.get("decimal"), stated["dates"], stated["missing"])
        by = read_subgroups(replace(as_table(X), conventions=conventions), by, model)
    by, groups = as_column("by", by, len(inputs)), as_column("groups", groups, len(inputs))
    overall, within = estimate_rates(model, inputs, by, groups, as_numbers("weights", weights, len(inputs)))
    return within if within_groups else overall


def choose(model: Model, X: Any, size: int, groups: Any, seed: int, stated: dict[str, Any]) -> np.ndarray:
    rows = model.encode(X, **stated)
    is_learnt = np.zeros(len(rows), bool)
    if learnt := model.learnt_rows:
        ids = flat_text(X[learnt.id_column]) if learnt.id_column in getattr(X, "columns", ()) else None
        is_learnt = learnt.find(learnt.keys(rows), ids)
    return choose_rows(model, model.inputs(rows), as_column("groups", groups, len(rows)), ~is_learnt, size, seed)
