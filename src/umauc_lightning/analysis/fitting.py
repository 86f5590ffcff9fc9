"""`umauc fit`: train, check on rows that were kept back, and write the model with its report."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch

from umauc_lightning.analysis.embedding import Embedding
from umauc_lightning.analysis.intake import Intake, Request, take_in
from umauc_lightning.bags import Bags, Rows
from umauc_lightning.core.identifiability import doubt_about_priors
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.diagnostics.drivers import find_drivers
from umauc_lightning.diagnostics.verdict import LEVEL, Verdict, judge
from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_folder, require_writable, write_json, write_text
from umauc_lightning.model import Model, require_replaceable, score_quantiles
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.reporting.model_report import render_model_report

if TYPE_CHECKING:
    from umauc_lightning.learners.auto import Choice

log = logging.getLogger(__name__)
SUMMARY_FORMAT = 1
_CHECK_SHARE, _MOST_CHECK_ROWS = 0.2, 20_000
_FEWEST_BAGS_TO_SHUFFLE = 8


def fit_files(
    request: Request,
    out: Path,
    method: str = "auto",
    seed: int = 0,
    epochs: int | None = None,
    overwrite: bool = False,
    backbone: str | None = None,
    weights: Path | None = None,
) -> dict[str, Any]:
    """Returns the contents of ``summary.json``."""
    require_replaceable(out, overwrite)
    require_writable(out.resolve().parent)
    if weights is not None and backbone is None:
        raise InputError("--weights needs --backbone, to say whose weights they are.")
    if extractor := backbone and build_extractor(backbone, download=True, weights=weights):
        request = replace(request, image_size=request.image_size or extractor.side, colour=True)
    intake = take_in(request)
    features, embedding = intake.prepared.features, None
    if backbone and extractor:
        if features.ndim != 4 or features.shape[3] != 3:
            raise InputError("--backbone takes image folders, or arrays of N×H×W×3 images.")
        embedding = Embedding(backbone, extractor, features)
        features = embedding.rows
    from umauc_lightning.learners.auto import choose  # Lightning takes seconds to import; bad input need not wait.

    bags = Bags.of_rows(features, torch.from_numpy(intake.bag_of_group[intake.group]))
    training, check = _keep_back(bags, seed)
    choice = choose(training, intake.prepared.level_shares, method, seed, epochs)
    check_scores = choice.fitted.scorer.score(features, check.source)
    verdict = judge(check_scores, check.bag, seed)
    fitted = choice.final(bags)
    scores = fitted.scorer.score(features)
    scorer = embedding.attach(fitted.scorer) if embedding else fitted.scorer
    name = choice.candidate.method_name
    model = Model(scorer, intake.prepared.encoder, name, score_quantiles(scores), fitted.estimated_priors)
    checked = Model(choice.fitted.scorer, model.encoder, name, score_quantiles(check_scores))
    groups = _describe_groups(intake, model, intake.group[check.source], checked.percentile(check_scores.numpy()))
    summary = _summarize(intake, choice, verdict, model, groups)
    summary.update(seed=seed, refitted=fitted is not choice.fitted)
    if fitted.estimated_priors is not None and (doubt := doubt_about_priors(scores, fitted.estimated_priors)):
        summary["cautions"].append(doubt)
    require_replaceable(out, overwrite)  # Training took a while.
    with atomic_folder(out) as folder:
        model.write_files(folder)
        write_json(folder / "summary.json", summary)
        write_text(folder / "report.html", render_model_report(summary))
    return summary


def _keep_back(bags: Bags, seed: int) -> tuple[Bags, Rows]:
    training, check = bags.hold_out(_CHECK_SHARE, seed, _MOST_CHECK_ROWS)
    check = check.without_copies()  # They are no further evidence.
    if len(check.bag.unique()) < 2:
        raise InputError("The groups are too small to keep rows back for checking: at least two need five rows or so.")
    return training, check


def _describe_groups(intake: Intake, model: Model, group: np.ndarray, percentiles: np.ndarray) -> list[dict[str, Any]]:
    """``group`` and ``percentiles`` are those of the rows that were kept back."""
    kept_back = pd.Series(percentiles).groupby(group).agg(["size", "mean", "sem"]).to_dict("index")
    described = []
    for index, size in enumerate(np.bincount(intake.group)):
        bag, held = int(intake.bag_of_group[index]), kept_back.get(index, {"size": 0})
        described.append(
            {
                "name": intake.names[index],
                "rank": bag + 1,
                "entry": intake.entries[index],
                "rows": int(size),
                "held_out_rows": held["size"],
                "mean_percentile": held.get("mean"),
                "standard_error": held["sem"] if held["size"] > 1 else None,
                "estimated_prior": model.estimated_priors and model.estimated_priors[bag],
            }
        )
    return described


def _summarize(
    intake: Intake, choice: "Choice", verdict: Verdict, model: Model, groups: list[dict[str, Any]]
) -> dict[str, Any]:
    prepared, drivers, kinds = intake.prepared, [], {}
    if isinstance(prepared.encoder, TableEncoder):
        drivers = find_drivers(model.scorer, prepared.encoder, prepared.features)
        kinds = {feature.name: feature.kind for feature in prepared.encoder.features}
    return {
        "format_version": SUMMARY_FORMAT,
        **asdict(verdict),
        "level": LEVEL,
        "rows": len(intake.group),
        "method": model.method,
        "network": choice.candidate.network,
        "epochs": choice.fitted.epoch,
        "candidates": choice.trials,
        "cautions": _cautions(choice) if verdict.verdict == "signal" else [],
        "warnings": prepared.warnings,
        "columns": kinds,
        "left_out": prepared.left_out,
        "drivers": list(map(asdict, drivers)),
        "groups": groups,
    }


def _cautions(choice: "Choice") -> list[str]:
    """What the groups' means say against the assumption."""
    from umauc_lightning.learners.auto import ONE_DIRECTION

    if choice.means is None or (share := choice.means.one_direction_share()) is None:
        return []
    cautions = []
    if share < ONE_DIRECTION:
        cautions.append(
            f"The groups differ in several ways at once: only {share:.0%} of their differences lie along one line, "
            "where differing in the outcome alone would give nearly 100%. Part of the score reflects those other ways."
        )
    if choice.means.count >= _FEWEST_BAGS_TO_SHUFFLE and (p_value := choice.means.order_p_value()) > 0.05:
        cautions.append(
            f"A shuffled order of the groups often fits their differences as well as yours does (p = {p_value:.2f}). "
            "The score may only be telling the groups apart, whatever the outcome."
        )
    return cautions
