"""The contents of ``summary.json``, from which the report is drawn."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from umauc_lightning.analyst import verdict
from umauc_lightning.analyst.inputs.preparation import Prepared
from umauc_lightning.analyst.learning import Learnt
from umauc_lightning.analyst.report.effects import Explainer, describe_images
from umauc_lightning.model.folder import SUMMARY_FORMAT
from umauc_lightning.pages.rendering import provenance
from umauc_lightning.stats import expit


def summarize(data: Prepared, learnt: Learnt, outcome: str | None, seed: int, show_examples: bool) -> dict[str, Any]:
    """JSON values only. Nothing here is one person's, unless ``show_examples`` asks for sample texts and images."""
    evidence, network = data.evidence, learnt.network
    drivers, effects, texts, images = [], {}, {}, None
    if data.table is not None:
        explainer = Explainer(learnt, data.table, data.features)
        drivers = explainer.drivers(evidence.group)
        effects = explainer.effects(drivers)
        texts = {column.name: explainer.text(column, data.people, show_examples) for column in data.texts}
    if data.images is not None:
        images = describe_images(learnt.scores, data.images) if show_examples else {}
    return {
        "format_version": SUMMARY_FORMAT,
        **provenance(outcome, data.files),
        **verdict.judge(data, learnt),
        "cautions": verdict.cautions(data, learnt, drivers),
        "advice": verdict.advise(data, learnt, drivers),
        "warnings": [*verdict.warnings(data, learnt), *data.warnings],
        "rows": len(data.features),
        "knows": {
            "rates": evidence.rates is not None,
            "labels": 0 if evidence.labels is None else int(np.isfinite(evidence.labels).sum()),
            "chosen_labels": evidence.labels_are_chosen,
            "breakdowns": [breakdown.column for breakdown in evidence.breakdowns],
            "directions": [{"name": one.name, "sign": one.sign} for one in evidence.directions],
            "weights": evidence.weights is not None,
            "counts": evidence.counts,
        },
        "log_odds": evidence.gives_probabilities,
        "method": learnt.method,
        "network": network.recipe.name if network else "an additive model",
        "epochs": network.epochs if network else 0,
        "seed": seed,
        "backbone": data.images.embedding.name if data.images and data.images.embedding else None,
        "columns": {feature.name: feature.kind for feature in data.table.features} if data.table else {},
        "left_out": data.left_out,
        "drivers": list(map(asdict, drivers)),
        "effects": effects,
        "texts": texts,
        "images": images,
        "groups": _describe_groups(data, learnt),
        "breakdowns": {
            one.column: _records(
                level=one.levels, rate=one.rates, predicted_rate=_predicted_rates(one.of_row, data, learnt)
            )
            for one in evidence.breakdowns
        },
    }


def _describe_groups(data: Prepared, learnt: Learnt) -> list[dict[str, Any]]:
    groups, priors = data.groups, learnt.estimated_priors
    percentiles = 100 * (pd.Series(learnt.held_out_scores).rank() - 0.5) / len(learnt.held_out)
    held_out = percentiles.groupby(groups.of_row[learnt.held_out]).agg(["size", "mean", "sem"])
    held_out = held_out.reindex(range(len(groups.names)))
    return _records(
        name=groups.names,
        rank=groups.bag_of_group + 1,
        entry=groups.entries,
        rows=groups.sizes,
        held_out_rows=held_out["size"].fillna(0).astype(int),
        mean_percentile=held_out["mean"].round(3),
        standard_error=held_out["sem"].round(3),
        estimated_prior=None if priors is None else np.array(priors)[groups.bag_of_group],
        rate=groups.rates,
        predicted_rate=_predicted_rates(groups.of_row, data, learnt) if data.evidence.gives_probabilities else None,
    )


def _predicted_rates(of_row: np.ndarray, data: Prepared, learnt: Learnt) -> np.ndarray:
    """From the columns alone, with no group's offset. Rows whose ``of_row`` is −1 belong nowhere."""
    covered = of_row >= 0
    weights = data.evidence.row_weights[covered]
    return np.bincount(of_row[covered], weights * expit(learnt.scores[covered])) / np.bincount(of_row[covered], weights)


def _records(**columns: Any) -> list[dict[str, Any]]:
    """With None for NaN."""
    frame = pd.DataFrame(columns).astype(object)
    return [dict(zip(columns, row, strict=True)) for row in frame.where(frame.notna(), None).to_numpy().tolist()]
