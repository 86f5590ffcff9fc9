"""The contents of ``summary.json``, from which the report is drawn."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from torch import Tensor

from umauc_lightning.analyst.checking import Check
from umauc_lightning.analyst.diagnostics import cautions
from umauc_lightning.analyst.diagnostics.advice import advise
from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.learners.auto import Choice
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.analyst.learners.outcomes import FEWEST_OF_A_CLASS
from umauc_lightning.analyst.learners.probabilities import Final
from umauc_lightning.analyst.report.drivers import Driver, Explainer
from umauc_lightning.analyst.report.examples import describe_images, describe_text
from umauc_lightning.core.bags import Rows
from umauc_lightning.model.folder import SUMMARY_FORMAT
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import percentile, score_quantiles
from umauc_lightning.training.fit import Fitted

_NO_CHECK = "No check was possible: there are too few rows, or too few in each group, to hold some out."
_FEW_LABELS = f"The labels are used, but too few to check the model by: that takes {FEWEST_OF_A_CLASS} of each outcome."


def summarize(
    prepared: Prepared,
    choice: Choice,
    fitted: Fitted,
    final: Final,
    held_out: Rows | None,
    check: Check,
    doubt: str | None,
    show_examples: bool = False,
) -> dict[str, Any]:
    """JSON values only. ``doubt`` is what speaks against the rates that were estimated.

    Nothing here is one person's, unless ``show_examples`` asks for sample texts and images.
    """
    knowledge, groups = prepared.knowledge, prepared.groups
    drivers, effects, kinds = [], {}, {}
    if isinstance(prepared.encoder, TableEncoder):
        explainer = Explainer(final.scorer, prepared.encoder, prepared.features)
        drivers, effects = explainer.drivers(groups.of_row), explainer.effects(final.basis, final.errors)
        kinds = {feature.name: feature.kind for feature in prepared.encoder.features}
    with_levels = [driver for driver in drivers if driver.column in effects]
    by_group, images = {}, None
    if prepared.images is not None:
        images = describe_images(final.scores, prepared.images, prepared.image_names) if show_examples else {}
    if held_out is not None and check.held_out_scores is not None:
        by_group = _percentiles_by_group(check.held_out_scores, groups.of_row[held_out.source.numpy()])
    warnings = [_NO_CHECK] if check.verdict.test == "none" else []
    if knowledge.labels is not None and check.with_labels is None:
        warnings.append(_FEW_LABELS)
    return {
        "format_version": SUMMARY_FORMAT,
        **asdict(check.verdict),
        "rows": len(prepared.features),
        "knows": {
            "rates": knowledge.rates is not None,
            "labels": 0 if knowledge.labels is None else int(np.isfinite(knowledge.labels).sum()),
            "breakdowns": [breakdown.column for breakdown in knowledge.breakdowns],
            "weights": prepared.weights is not None,
        },
        "log_odds": knowledge.gives_probabilities,
        "with_labels": check.with_labels,
        "advice": [asdict(advice) for advice in advise(check.verdict, knowledge, with_levels)],
        "method": choice.learner.method_name,
        "network": choice.learner.network,
        "epochs": fitted.epoch,
        "candidates": choice.candidates,
        "cautions": _cautions(prepared, choice, fitted, check, with_levels, doubt),
        "warnings": warnings + prepared.warnings,
        "columns": kinds,
        "left_out": dict(prepared.left_out),
        "drivers": [asdict(driver) for driver in drivers],
        "effects": {driver.column: [dict(vars(point)) for point in effects[driver.column]] for driver in with_levels},
        "texts": _describe_texts(prepared, final, show_examples),
        "backbone": None if prepared.embedding is None else prepared.embedding.name,
        "images": images,
        "groups": _describe_groups(prepared, by_group, fitted.estimated_priors, final),
        "breakdowns": _describe_breakdowns(prepared, final),
        "seed": choice.learner.settings.seed,
        "refitted": held_out is not None,
    }


def _cautions(
    prepared: Prepared, choice: Choice, fitted: Fitted, check: Check, drivers: list[Driver], doubt: str | None
) -> list[str]:
    found = cautions.of_sizes(prepared.groups)
    if check.groups_alone is not None:
        return found + cautions.of_labels(check.groups_alone)
    if check.verdict.verdict != "signal":
        return found
    if check.verdict.test == "rows":
        found += cautions.of_untested_groups(choice.means)
    if not choice.is_mixture:  # In a mixture, a column differs between groups only because the outcome does.
        published = {breakdown.column for breakdown in prepared.knowledge.breakdowns}
        found += cautions.of_leading_columns([driver for driver in drivers if driver.column not in published])
    if breakdowns := prepared.knowledge.breakdowns:
        groups_alone = fitted.scorer.score(prepared.features).numpy()
        found += [caution for one in breakdowns for caution in cautions.of_breakdown(one, groups_alone)]
    return [*found, doubt] if doubt else found


def _describe_texts(prepared: Prepared, final: Final, show_examples: bool) -> dict[str, Any]:
    if not isinstance(encoder := prepared.encoder, TableEncoder):
        return {}
    columns = {column.name: column for column in prepared.texts}
    return {
        one.name: {"encoder": one.encoder.name}
        | describe_text(final.scorer, prepared.features, span, columns[one.name], prepared.people, show_examples)
        for one, span in zip(encoder.features, encoder.spans(), strict=True)
        if one.encoder is not None
    }


def _percentiles_by_group(scores: Tensor, group: np.ndarray) -> dict[int, Any]:
    percentiles = pd.Series(percentile(scores.numpy(), score_quantiles(scores)))
    return percentiles.groupby(group).agg(["size", "mean", "sem"]).to_dict("index")


def _describe_groups(
    prepared: Prepared, by_group: dict[int, Any], estimated: list[float] | None, final: Final
) -> list[dict[str, Any]]:
    groups, rates, described = prepared.groups, prepared.knowledge.rates, []
    predicted = _predicted_rates(groups.of_row, prepared, final) if prepared.knowledge.gives_probabilities else None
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
                "estimated_prior": None if estimated is None else estimated[bag],
                "rate": None if rates is None else float(rates[index]),
                "predicted_rate": None if predicted is None else predicted[index],
            }
        )
    return described


def _describe_breakdowns(prepared: Prepared, final: Final) -> dict[str, list[dict[str, Any]]]:
    return {
        one.column: [
            {"level": level, "rate": rate, "predicted_rate": predicted}
            for level, rate, predicted in zip(
                one.levels, one.rates.tolist(), _predicted_rates(one.of_row, prepared, final), strict=True
            )
        ]
        for one in prepared.knowledge.breakdowns
    }


def _predicted_rates(of_row: np.ndarray, prepared: Prepared, final: Final) -> list[float]:
    """From the columns alone, with no group's offset. Rows whose ``of_row`` is −1 belong nowhere."""
    covered = of_row >= 0
    members = Membership.of(of_row[covered], None if prepared.weights is None else prepared.weights[covered])
    return members.mean(expit(final.scores[covered])).tolist()
