"""The verdict in words, with the cautions, and the advice on what more to bring."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from umauc_lightning.analyst.additive import Direction
from umauc_lightning.analyst.additive.verdict import GROUP_LEVEL, LEVEL
from umauc_lightning.analyst.answers.audit import Audit
from umauc_lightning.analyst.answers.evaluation import best_column
from umauc_lightning.analyst.inputs.preparation import Prepared
from umauc_lightning.analyst.learning import Learnt, follows_the_order
from umauc_lightning.stats import auc

if TYPE_CHECKING:
    from umauc_lightning.analyst.report.effects import Driver

_LEADING_SHARE, _MARKS_GROUPS, _DESCRIBES_GROUPS = 1 / 3, 0.4, 0.8
_REASONS = {
    ("labels", "signal"): "On {labels:,} rows with true outcomes, each scored without its own, the AUC is {auc:.3f}. "
    "That is better than chance would explain ({p}).",
    ("labels", "not_shown"): "On {labels:,} rows with true outcomes, each scored without its own, the AUC is "
    "{auc:.3f}. Chance might give as much ({p}), and the groups do not settle it.",
    ("labels", "poor"): "On {labels:,} rows with true outcomes, each scored without its own, the AUC is {auc:.3f}. "
    "They are enough to show that the score ranks individuals little or no better than chance.",
    ("groups", "signal"): "The order of the {groups:,} groups fits their members better than shuffled orders do "
    "({p}). That is evidence about groups: only true outcomes can show how well individuals are ranked.",
    ("groups", "not_shown"): "A shuffled order of the {groups:,} groups too often fits as well as yours ({p}). The "
    "score may only be telling the groups apart, whatever the outcome.",
    ("breakdowns", "signal"): "The published rates differ between the levels of a column by more than chance would "
    "explain ({p}). The score follows them, so it ranks individuals better than chance if they hold for your rows.",
    ("breakdowns", "not_shown"): "The published rates differ too little between levels to show a signal ({p}).",
    (
        "rows",
        "signal",
    ): "The rows differ along the order of their groups by more than chance would explain ({p}). That "
    "shows little: the groups are too few to shuffle, and groups that differ in anything pass in any order.",
    ("rows", "not_shown"): "The rows differ along the order of their groups no more than by chance ({p}).",
    ("none", "not_shown"): "The rows or the groups are too few to show whether the scores follow your order.",
}
_ADVICE = {
    "rates": "The groups' rates, and not only their order. They give probabilities, and let a row's group count.",
    "labels": "True outcomes for {more} hundred rows. `umauc sample` names those that would teach the most.",
    "breakdown": "Published rates by {column!r}, as a `--breakdown`. They would show its effect in individuals.",
    "direction": "Which way the outcome goes with {column!r}, if you know: `--rises` or `--falls`.",
}
_AUDIT = "True outcomes for a random sample, as `umauc sample --for audit` draws. They give the AUC among everyone."


def judge(data: Prepared, learnt: Learnt) -> dict[str, Any]:
    """The verdict and its figures, as ``summary.json`` holds them."""
    found, with_labels = learnt.verdict, _with_labels(data, learnt)
    order, row_p_value = None, None
    if len(learnt.held_out):
        order, row_p_value = follows_the_order(learnt.held_out_scores, data.evidence, learnt.held_out)
    reason = _REASONS[found.basis, found.finding].format(
        p="p < 0.001" if (found.p_value or 0) < 0.001 else f"p = {found.p_value:.3f}",
        groups=len(data.groups.names),
        labels=with_labels and with_labels["rows"],
        auc=with_labels and with_labels["model"]["auc"],
    )
    return {
        "verdict": "signal" if found.finding == "signal" else "no_signal",
        "finding": found.finding,
        "test": found.basis,
        "reason": reason,
        "p_value": found.p_value,
        "level": GROUP_LEVEL if found.basis == "groups" else LEVEL,
        "group_p_value": found.group_p_value,
        "row_p_value": row_p_value,
        "bag_order_auc": order and order.value,
        "interval": order and [order.low, order.high],
        "held_out_rows": len(learnt.held_out),
        "with_labels": with_labels,
    }


def warnings(data: Prepared, learnt: Learnt) -> list[str]:
    found = []
    if learnt.verdict.basis == "none":
        found.append("No check was possible: there are too few rows, or too few in each group.")
    if data.evidence.labels is not None and learnt.fit.held_out is None:
        found.append("The labels are used, but are too few of one outcome to check the model by.")
    return found


def contradictions(data: Prepared, learnt: Learnt) -> list[str]:
    """Where the data speak against what the analyst said, or against the rates that a method estimated."""
    found = []
    for one in learnt.fit.contradicted:
        if isinstance(one, Direction):
            said, seen = ("rises", "falls")[:: one.sign]
            found.append(
                f"You said that the rate {said} with {one.name!r}, but the data say that it {seen}. Check that "
                "direction: if it is wrong, it harms the scores."
            )
        else:
            found.append(
                f"The rates by {one.column!r} run against the other evidence. Check that their levels are not "
                "swapped, and that they are of the same outcome."
            )
    if learnt.fit.labels_disagree:
        found.append(
            "What the groups teach is contradicted by the labels, which count for more. Check that neither the order "
            "nor the positive outcome is the wrong way round."
        )
    if learnt.network and not data.evidence.gives_probabilities:
        first_of_rank = np.unique(data.groups.bag_of_group, return_index=True)[1]
        names = [repr(data.groups.names[group]) for group in first_of_rank]
        found += filter(None, [learnt.network.doubt_about_rates(learnt.scores, data.groups.bag_of_row, names)])
    return found


def cautions(data: Prepared, learnt: Learnt, drivers: Sequence["Driver"]) -> list[str]:
    """Specific reasons to doubt the model. One that every real table would get is noise, and is not here."""
    found, is_signal = [*data.cautions, *contradictions(data, learnt)], learnt.verdict.finding == "signal"
    # In a mixture, a column differs between groups only because the outcome does.
    if not is_signal or learnt.verdict.basis == "labels" or learnt.fit.mixture > 0.5 or data.layout is None:
        return found
    if learnt.verdict.basis == "rows":
        found.append(
            "The groups differ in several ways at once, where differing in the outcome alone would put them on one "
            "line. They are too few to test, so the score may only be telling them apart."
        )
    checked = {one.column for one in data.evidence.breakdowns}
    return found + [
        f"The score leans on {driver.column!r} ({driver.share:.0%} of it), which tells groups apart more than most "
        f"traits of individuals do: {driver.between_groups:.0%} of its effect varies between groups. Within a group "
        "it may matter less, or the other way round."
        for driver in drivers
        if driver.share >= _LEADING_SHARE and driver.between_groups >= _MARKS_GROUPS and driver.column not in checked
    ]


def advise(data: Prepared, learnt: Learnt, drivers: Sequence["Driver"]) -> list[dict[str, Any]]:
    """What would narrow the posterior most comes first. ``gain`` is the share of the doubt that it would remove."""
    features = data.table.features if data.table else []
    advice: dict[str, dict[str, Any]] = {}
    of_groups = {driver.column for driver in drivers if driver.between_groups >= _DESCRIBES_GROUPS}
    more = "about a" if data.evidence.labels is None else "another"
    for one in learnt.fit.advice:
        index = None if one.column is None else one.column - learnt.fit.posterior.layout.has_network
        feature = features[index] if index is not None and 0 <= index < len(features) else None
        if one.column is None or (feature and feature.kind not in ("text", "date") and feature.name not in of_groups):
            text = _ADVICE[one.kind].format(column=feature and feature.name, more=more)
            advice.setdefault(one.kind, {"kind": one.kind, "text": text, "gain": round(float(one.gain), 3)})
    if data.table is None or "labels" not in advice:
        text = "True outcomes for a hundred random rows or more. Nothing else shows how well individuals are ranked."
        advice["labels"] = advice.get("labels", {"kind": "labels", "gain": None}) | {"text": text}
    if data.evidence.labels_are_chosen:
        advice["audit"] = {"kind": "audit", "text": _AUDIT, "gain": None}
    return list(advice.values())


def _with_labels(data: Prepared, learnt: Learnt) -> dict[str, Any] | None:
    """Cross-validated true AUCs among the labelled rows, beside what simpler means give."""
    if (crossed := learnt.fit.held_out) is None or data.evidence.labels is None:
        return None
    labels = data.evidence.labels[crossed.rows]
    weights = data.evidence.row_weights[crossed.rows]

    def measure(scores: np.ndarray) -> dict[str, Any]:
        found = auc(scores, labels, weights)
        return {"auc": found.value, "interval": [found.low, found.high]}

    audit = Audit(crossed.model, labels, weights, strata=np.zeros(len(labels), int))
    best = data.table and best_column(audit, data.table, data.features[crossed.rows])
    return {
        "rows": len(labels),
        "positives": int(labels.sum()),
        "model": measure(crossed.model),
        "labels_alone": None if data.layout is None else measure(crossed.labels_alone),
        "groups_alone": measure(crossed.groups_alone),
        "best_column": best and {"column": best[0], **measure(best[1])},
    }
