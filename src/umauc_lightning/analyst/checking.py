"""The verdict, from the strongest test that the data allow."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import Tensor

from umauc_lightning.analyst.diagnostics.group_tests import additive_p_value, can_shuffle
from umauc_lightning.analyst.diagnostics.label_check import Measured, best_column, measure
from umauc_lightning.analyst.diagnostics.verdict import UNCHECKED, Verdict, judge, with_group_test, with_label_test
from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.learners.auto import Choice
from umauc_lightning.analyst.learners.probabilities import Final
from umauc_lightning.core.bags import Bags, Rows
from umauc_lightning.model.table_encoder import TableEncoder


@dataclass(frozen=True)
class Check:
    """A verdict and what it was made from.

    Attributes:
        held_out_scores: of the held-out rows, by the model that was chosen without them.
        groups_alone: the true AUC of what the groups teach, before any label or breakdown is used.
        with_labels: the cross-validated AUCs, as ``summary.json`` holds them.
    """

    verdict: Verdict
    held_out_scores: Tensor | None
    groups_alone: Measured | None = None
    with_labels: dict[str, Any] | None = None


def check(prepared: Prepared, bags: Bags, held_out: Rows | None, choice: Choice, final: Final) -> Check:
    """``choice`` was made without the rows ``held_out``. ``final`` learnt from all the ``bags``."""
    settings, verdict, scores = choice.learner.settings, UNCHECKED, None
    if held_out is not None:
        scores = choice.trial.fitted.scorer.score(prepared.features, held_out.source)
        verdict = judge(scores, held_out.bag, settings.seed)
        members = settings.members(bags)
        z = members.normal_scores(bags.bag.numpy())
        if choice.learner.is_additive and can_shuffle(z):
            p_value = additive_p_value(final.basis or settings.basis(bags), members, z, settings.seed)
            verdict = with_group_test(verdict, p_value, len(z))
        elif choice.unseen_groups_p_value is not None:
            verdict = with_group_test(verdict, choice.unseen_groups_p_value, len(z))
    if (crossed := final.cross_validation) is None:
        return Check(verdict=verdict, held_out_scores=scores)
    assert prepared.knowledge.labels is not None
    labels, rows = prepared.knowledge.labels[crossed.rows], prepared.features[crossed.rows]
    weights = np.ones(len(labels)) if prepared.weights is None else prepared.weights[crossed.rows]
    model, groups_alone = measure(crossed.model, labels, weights), measure(crossed.groups_alone, labels, weights)
    column = None
    if isinstance(prepared.encoder, TableEncoder):
        name, column_scores = best_column(prepared.encoder, rows.numpy(), labels, crossed.folds)
        column = {"column": name, **asdict(measure(column_scores, labels, weights))}
    with_labels = {
        "rows": len(labels),
        "positives": int(np.sum(labels)),
        "model": asdict(model),
        "labels_alone": None
        if crossed.labels_alone is None
        else asdict(measure(crossed.labels_alone, labels, weights)),
        "groups_alone": asdict(groups_alone),
        "best_column": column,
    }
    verdict = with_label_test(verdict, model.auc, model.p_value, len(labels))
    return Check(verdict=verdict, held_out_scores=scores, groups_alone=groups_alone, with_labels=with_labels)
