"""The model that gets saved, from what was prepared and learnt."""

from typing import Any

import numpy as np

from umauc_lightning.analyst.inputs.preparation import Prepared
from umauc_lightning.analyst.learning import Learnt
from umauc_lightning.model.learnt_rows import LearntRows
from umauc_lightning.model.trained import KnownGroups, Model, score_quantiles


def assemble_model(data: Prepared, learnt: Learnt, summary: dict[str, Any]) -> Model:
    network, additive = learnt.network.scorer if learnt.network else None, learnt.additive
    if data.images and (embedding := data.images.embedding):  # Its features are no rows that the model is given.
        network, additive = embedding.attach(network, additive)
    encoder = data.images.encoder if data.images else data.table
    assert encoder is not None
    return Model(
        encoder=encoder,
        network=network,
        additive=additive,
        posterior=learnt.fit.posterior if additive else None,
        method=learnt.method,
        quantiles=score_quantiles(learnt.scores, blurred=data.table is not None),
        estimated_priors=learnt.estimated_priors,
        log_odds=data.evidence.gives_probabilities,
        groups=_known_groups(data, learnt),
        verdict=summary["verdict"],
        finding=summary["finding"],
        cautions=summary["cautions"],
        label_count=summary["knows"]["labels"],
        learnt_rows=_learnt_rows(data),
        outcome=summary["outcome"],
        weight_column=data.weight_column,
        weights_are_counts=data.evidence.counts,
    )


def _known_groups(data: Prepared, learnt: Learnt) -> KnownGroups:
    groups, offsets = data.groups, learnt.fit.offsets
    weights = data.evidence.row_weights
    sizes = np.bincount(groups.of_row, weights)
    return KnownGroups(
        names=groups.names,
        column=groups.header or None,
        ranks=data.evidence.order.astype(float).tolist(),
        sizes=sizes.tolist(),
        mean_scores=(np.bincount(groups.of_row, weights * learnt.scores) / sizes).round(4).tolist(),
        rates=None if groups.rates is None else groups.rates.tolist(),
        offsets=None if offsets is None else offsets.tolist(),
        quantiles=None
        if offsets is None
        else score_quantiles(learnt.scores + offsets.astype(np.float32)[groups.of_row]),
    )


def _learnt_rows(data: Prepared) -> LearntRows | None:
    if data.evidence.labels is None:
        return None
    is_labelled = np.isfinite(data.evidence.labels)
    if data.images:
        return LearntRows.of_images(data.images.store, is_labelled)
    assert data.table is not None
    return LearntRows.of_table(data.features, data.table.leading_inputs(), is_labelled, data.ids)
