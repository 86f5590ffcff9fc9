"""The contents of ``summary.json``, from which the report is drawn."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from umauc_lightning.bags import Rows
from umauc_lightning.data.sample import Groups
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.diagnostics.cautions import cautions_about_groups
from umauc_lightning.diagnostics.drivers import find_drivers
from umauc_lightning.diagnostics.verdict import LEVEL, UNCHECKED, judge
from umauc_lightning.learners.auto import Choice
from umauc_lightning.model import SUMMARY_FORMAT, percentile, score_quantiles
from umauc_lightning.pipeline.preparation import Prepared
from umauc_lightning.training.fit import Fitted

_NO_CHECK = "No check was possible: there are too few rows, or too few in each group, to hold some out."


def summarize(
    prepared: Prepared, choice: Choice, final: Fitted, held_out: Rows | None, seed: int, doubt: str | None
) -> dict[str, Any]:
    """JSON values only.

    Args:
        choice: made without the rows ``held_out``, on which its model is judged.
        final: the model that the user gets.
        doubt: what speaks against its estimated rates.
    """
    verdict, by_group = UNCHECKED, {}
    if held_out is not None:
        scores = choice.trial.fitted.scorer.score(prepared.features, held_out.source)
        verdict = judge(scores, held_out.bag, seed)
        by_group = _percentiles_by_group(scores, prepared.groups.of_row[held_out.source.numpy()])
    cautions = cautions_about_groups(choice.means) if verdict.verdict == "signal" else []
    drivers, kinds = [], {}
    if isinstance(prepared.encoder, TableEncoder):
        drivers = find_drivers(final.scorer, prepared.encoder, prepared.features)
        kinds = {feature.name: feature.kind for feature in prepared.encoder.features}
    return {
        "format_version": SUMMARY_FORMAT,
        **asdict(verdict),
        "level": LEVEL,
        "rows": len(prepared.features),
        "method": choice.learner.method_name,
        "network": choice.learner.network,
        "epochs": final.epoch,
        "candidates": choice.candidates,
        "cautions": [*cautions, doubt] if doubt else cautions,
        "warnings": [_NO_CHECK, *prepared.warnings] if held_out is None else prepared.warnings,
        "columns": kinds,
        "left_out": dict(prepared.left_out),
        "drivers": [asdict(driver) for driver in drivers],
        "groups": _describe_groups(prepared.groups, by_group, final.estimated_priors),
        "seed": seed,
        "refitted": held_out is not None,
    }


def _percentiles_by_group(scores: Tensor, group: np.ndarray) -> dict[int, Any]:
    percentiles = pd.Series(percentile(scores.numpy(), score_quantiles(scores)))
    return percentiles.groupby(group).agg(["size", "mean", "sem"]).to_dict("index")


def _describe_groups(groups: Groups, by_group: dict[int, Any], rates: list[float] | None) -> list[dict[str, Any]]:
    described = []
    for index, size in enumerate(groups.sizes):
        bag, held_out = int(groups.bag_of_group[index]), by_group.get(index, {"size": 0})
        described.append(
            {
                "name": groups.names[index],
                "rank": bag + 1,
                "entry": groups.entries[index],
                "rows": int(size),
                "held_out_rows": held_out["size"],
                "mean_percentile": held_out.get("mean"),
                "standard_error": held_out["sem"] if held_out["size"] > 1 else None,
                "estimated_prior": None if rates is None else rates[bag],
            }
        )
    return described
