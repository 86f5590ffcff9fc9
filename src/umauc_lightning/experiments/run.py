"""One run: train or resume, score, and keep the record."""

import logging
import os
import shutil
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from umauc_lightning.core import auc
from umauc_lightning.core.identifiability import doubt_about_priors
from umauc_lightning.core.roc import roc_points
from umauc_lightning.data.encoders import ImageEncoder
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.experiments.allocator import keep_freed_memory
from umauc_lightning.experiments.plan import Plan, plan_run, run_folder
from umauc_lightning.experiments.tracking import Tracker, tracking
from umauc_lightning.files import atomic_folder, require_writable
from umauc_lightning.model import Model, score_quantiles
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.runs.identity import variant
from umauc_lightning.runs.records import RunFolder, versions

log = logging.getLogger(__name__)
_ROWS_FOR_SCORE_SUMMARY = 10_000


@dataclass(frozen=True)
class Invocation:
    """How a run was asked for: its command-line overrides, and the name of its sweep if it is in one."""

    overrides: Sequence[str] = ()
    sweep: str | None = None


def run(config: dict[str, Any], invocation: Invocation | None = None, callbacks: Sequence[Any] = ()) -> dict[str, Any]:
    """Carry out a resolved config, and return its record. A finished run is not repeated."""
    invocation = invocation or Invocation()
    record = {"status": "running", "config": config, "variant": variant(invocation.overrides), "versions": versions()}
    # A sweep's cell that fails before its data is known still needs a place for its traceback.
    unplanned = run_folder(config, None)
    try:
        plan = plan_run(config)
    except Exception as error:
        if invocation.sweep:
            with suppress(InputError), unplanned.claim():
                unplanned.write(record | _failure(error))
        raise
    folder = plan.folder
    if folder.state() == "finished":
        return _skip(folder)
    if _is_ddp_worker(plan):
        with suppress(TrainingError):  # Rank 0 records it, and would be killed first if this rank failed.
            _fit(plan, None, callbacks)
        return record
    require_writable(folder.path.parent)
    with folder.claim():
        if folder.state() == "finished":
            return _skip(folder)
        shutil.rmtree(unplanned.path, ignore_errors=True)
        return _train(plan, record | _describe(plan), invocation, callbacks)


def _train(plan: Plan, record: dict[str, Any], invocation: Invocation, callbacks: Sequence[Any]) -> dict[str, Any]:
    folder = plan.folder
    folder.write(record)
    log.info("%s %s", "Resuming" if folder.checkpoint.exists() else "Starting", folder.path)
    try:
        with tracking(plan.config, folder, invocation.sweep) as tracker:
            record = record | _finish(plan, _fit(plan, tracker, callbacks), tracker)
            folder.write(record)
    except Exception as error:
        folder.write(record | _failure(error))
        raise
    log.info("Finished in %.1f s of training. %s", record["train_seconds"], _headline(folder, record))
    return folder.read()


def _fit(plan: Plan, tracker: Tracker | None, callbacks: Sequence[Any]) -> Any:
    from umauc_lightning.training.fit import fit  # Lightning takes seconds to import; bad input need not wait.

    keep_freed_memory()
    simulation = plan.simulation

    def evaluate(scorer: Scorer) -> dict[str, float]:
        return {_metric(plan.config): auc(scorer.score(simulation.test_images), simulation.test_labels)}

    return fit(
        simulation,
        plan.method,
        plan.architecture,
        plan.recipe,
        plan.hardware,
        checkpoint=plan.folder.checkpoint,
        evaluate=evaluate,
        observe=tracker.epoch if tracker else None,
        progress=plan.config["progress"],
        callbacks=callbacks,
    )


def _finish(plan: Plan, fitted: Any, tracker: Tracker) -> dict[str, Any]:
    """Save the model, and return what the record still lacks."""
    bags, labels = plan.simulation.bags(), plan.simulation.test_labels
    sample = torch.randperm(len(bags), generator=torch.Generator().manual_seed(0))[:_ROWS_FOR_SCORE_SUMMARY]
    train_scores = fitted.scorer.score(bags.features, bags.source[sample])
    encoder, quantiles = ImageEncoder(*fitted.scorer.row_shape), score_quantiles(train_scores)
    model = Model(fitted.scorer, encoder, plan.config["method"]["name"], quantiles, fitted.estimated_priors)
    with atomic_folder(plan.folder.model) as folder:
        model.write_files(folder)
    scores = fitted.scorer.score(plan.simulation.test_images)
    outcome = {
        "status": "finished",
        _metric(plan.config): auc(scores, labels),
        "train_seconds": fitted.train_seconds,
        "selected_epoch": fitted.epoch,
        "epochs_run": len(fitted.history),
        "device": fitted.device,
        "roc": roc_points(scores, labels),
    }
    if fitted.estimated_priors is not None:
        outcome["estimated_priors"] = fitted.estimated_priors
        if doubt := doubt_about_priors(train_scores, fitted.estimated_priors):
            outcome["warning"] = doubt
            log.warning("Warning: %s", doubt)
    tracker.finish(fitted.history, outcome, train_scores.numpy(), bags.bag[sample].numpy())
    return outcome


def _describe(plan: Plan) -> dict[str, Any]:
    simulation = plan.simulation
    by_prior = np.argsort(-simulation.true_priors, kind="stable")
    bags = {
        "sizes": simulation.bags().sizes.numpy()[by_prior].tolist(),
        "priors": simulation.true_priors[by_prior].tolist(),
        "digest": simulation.digest,
    }
    if plan.config["swaps"]:
        bags["given_order"] = np.argsort(by_prior).tolist()
    return {"oracle": plan.method.needs == "labels", "data_digest": plan.data_digest, "bags": bags, "test_auc": None}


def _failure(error: Exception) -> dict[str, Any]:
    return {"status": "failed", "error": str(error), "traceback": "".join(traceback.format_exception(error))}


def _skip(folder: RunFolder) -> dict[str, Any]:
    record = folder.read()
    log.info("Already finished, so skipped. %s", _headline(folder, record))
    return record


def _headline(folder: RunFolder, record: dict[str, Any]) -> str:
    config = record["config"]
    oracle = " (an oracle: it saw true labels)" if record["oracle"] else ""
    return (
        f"{config['score_on'].capitalize()} AUC {record[_metric(config)]:.4f} at epoch {record['selected_epoch']}"
        f"{oracle}.\nThe model, metrics.csv and result.json are in {folder.path}"
    )


def _metric(config: dict[str, Any]) -> str:
    return f"{config['score_on']}_auc"


def _is_ddp_worker(plan: Plan) -> bool:
    ranks = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK", "SLURM_PROCID"))
    return plan.hardware.devices > 1 and any(ranks)
