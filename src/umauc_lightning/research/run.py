"""One run: train or resume, score, and keep the record."""

import logging
import shutil
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from umauc_lightning.core.auc import labelled_figures
from umauc_lightning.core.identifiability import doubt_about_order, doubt_about_priors
from umauc_lightning.core.stores import require_readable
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.files import atomic_folder, require_writable
from umauc_lightning.model.embedding import Embedding
from umauc_lightning.model.trained import Model, score_quantiles
from umauc_lightning.networks.devices import device_name, on_device
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.research.adapter.learners import AnalystLearner, LearntScorer
from umauc_lightning.research.configs import CLOSED_FORM
from umauc_lightning.research.continuation import first_checkpoint, origin_of, start_digest
from umauc_lightning.research.launchers import outliving_preemption
from umauc_lightning.research.plan import Plan, is_done, plan_run, run_folder
from umauc_lightning.research.records.folder import RunFolder, versions
from umauc_lightning.research.records.identity import is_dev_run, variant
from umauc_lightning.research.tracking.loggers import log_outcome, open_loggers
from umauc_lightning.simulation.sampling import Simulation
from umauc_lightning.stats import roc_points

if TYPE_CHECKING:
    from umauc_lightning.training.fit import Fitted

log = logging.getLogger(__name__)
_ROWS_FOR_SCORE_SUMMARY = 10_000


def run(
    config: dict[str, Any],
    overrides: Sequence[str] = (),
    sweep: str | None = None,
    gpu: int = 0,
    callbacks: Sequence[Any] = (),
) -> dict[str, Any]:
    """Carry out a resolved config, and return its record. A finished run is not repeated.

    ``overrides`` are its command line. In a ``sweep`` of that name, it may have been given a ``gpu``.
    """
    record: dict = {"status": "running", "config": config, "variant": variant(overrides), "versions": versions()}
    # A sweep's cell that fails before its data is known still needs a place for its traceback.
    unplanned = run_folder(config, None)
    try:
        plan = plan_run(config, gpu)
        record |= _describe(plan)
        folder = plan.folder
        if is_done(folder, config):
            return _skip(folder) if plan.hardware.processes.rank == 0 else record
        if config["ckpt_path"] is not None:
            record["started_from"] = start_digest(folder, config)
        goes_on = config["ckpt_path"] is not None and not folder.checkpoint.exists()
        checkpoint = first_checkpoint(record) if goes_on else None
    except Exception as error:
        if sweep:
            with suppress(InputError, OSError), unplanned.claim():
                unplanned.write(record | _failure(error))
        raise
    if plan.hardware.processes.rank > 0:
        # Rank 0 records a failure, and would be killed first if this rank failed.
        with suppress(TrainingError), outliving_preemption():
            _fit(plan, _inputs(plan)[0], record, [], callbacks)
        return record
    require_writable(folder.path.parent)
    with folder.claim():
        if is_done(folder, config):
            return _skip(folder)
        shutil.rmtree(unplanned.path, ignore_errors=True)
        _announce(plan)
        if checkpoint is not None:
            from umauc_lightning.training.checkpoints import write_checkpoint

            write_checkpoint(checkpoint, folder.checkpoint)
        return _train(plan, record, sweep, callbacks)


def _announce(plan: Plan) -> None:
    folder, hardware = plan.folder, plan.hardware
    if folder.state() == "finished" and not is_dev_run(plan.config):
        log.info("This run has finished, but has lost its model.")
    device = device_name(hardware.device)
    if hardware.device.type == "cuda":
        device = f"{hardware.device} ({device})"
    processes = f", as one of {hardware.world_size} processes" if hardware.world_size > 1 else ""
    log.info("%s %s", "Resuming" if folder.checkpoint.exists() else "Starting", folder.path)
    log.info("Device: %s%s", device, processes)
    if plan.config["method"].get("learner") in CLOSED_FORM:
        log.info("It is solved in closed form, so `epochs` has no effect, and is recorded as 1.")


def _train(plan: Plan, record: dict[str, Any], sweep: str | None, callbacks: Sequence[Any]) -> dict[str, Any]:
    folder = plan.folder
    has_a_result = folder.state() == "finished"  # It stays until there is another.
    if not has_a_result:
        folder.write(record)
    try:
        with open_loggers(plan.config, folder, sweep) as loggers, outliving_preemption():
            simulation, embedding = _inputs(plan)
            fitted = _fit(plan, simulation, record, loggers, callbacks)
            outcome, train_scores, bag = _finish(plan, simulation, embedding, fitted)
            folder.write(record := record | outcome)
            log_outcome(loggers, folder, outcome, train_scores, bag)
    except Exception as error:
        if not has_a_result:
            with suppress(OSError):  # A full disk takes no record either.
                folder.write(record | _failure(error))
        raise
    log.info("Finished in %.1f s of training. %s", record["train_seconds"], _headline(folder, record))
    return folder.read()


def _inputs(plan: Plan) -> tuple[Simulation, Embedding | None]:
    """What the trained network is given."""
    if plan.pretraining is not None and plan.pretraining.frozen:
        return plan.pretraining.embedded(plan.simulation, plan.hardware.device)
    bags = plan.simulation.drawn
    for store in (bags.features, plan.simulation.test_samples):
        require_readable(store)
    return plan.simulation, None


def _fit(
    plan: Plan, simulation: Simulation, record: dict[str, Any], loggers: Sequence[Any], callbacks: Sequence[Any]
) -> "Fitted":
    # Lightning takes seconds to import; bad input need not wait.
    from umauc_lightning.training.fit import Recording, fit

    folder = plan.folder

    def evaluate(scorer: Scorer) -> dict[str, float]:
        return _figures(plan.config, scorer.score(simulation.test_samples), simulation.test_labels)

    if isinstance(plan.method, AnalystLearner):
        learnt = plan.method.learn(simulation, plan.encoder, plan.pretraining is not None, plan.recipe, plan.hardware)
        return replace(learnt, history=[learnt.history[0] | evaluate(learnt.scorer)])
    recording = Recording(
        checkpoint=folder.checkpoint,
        # Another rank may get here before rank 0 has written the first checkpoint, but reads it only after.
        resume=folder.checkpoint.exists() or plan.config["ckpt_path"] is not None,
        origin=origin_of(record),
        write_metrics=folder.write_metrics,
        evaluate=evaluate,
        loggers=loggers,
    )
    bags, priors = simulation.told(plan.method.needs)
    return fit(
        bags,
        plan.method,
        plan.architecture,
        plan.recipe,
        plan.hardware,
        priors=priors,
        order=simulation.order(plan.method.needs),
        progress=plan.config["progress"],
        recording=recording,
        callbacks=[*plan.callbacks, *callbacks],
        trainer_arguments=plan.trainer_arguments,
    )


def _finish(
    plan: Plan, simulation: Simulation, embedding: Embedding | None, fitted: "Fitted"
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Save the model. Return what the record still lacks, and the scores and bags of some training rows."""
    from umauc_lightning.training.meter import HELD_OUT_AUC

    bags, labels = simulation.drawn, simulation.test_labels
    sample = torch.randperm(len(bags), generator=torch.Generator().manual_seed(0))[:_ROWS_FOR_SCORE_SUMMARY]
    with on_device(fitted.scorer, plan.hardware.device):
        train_scores = fitted.scorer.score(bags.features, bags.source[sample])
        scores = fitted.scorer.score(simulation.test_samples)
    top, classes = fitted.scorer, simulation.classes
    network, additive = (top.network, top.additive) if isinstance(top, LearntScorer) else (top, None)
    if embedding is not None:
        network, additive = embedding.attach(network, additive)
    model = Model(
        network=network,
        additive=additive,
        encoder=plan.encoder,
        method=plan.config["method"]["name"],
        quantiles=score_quantiles((train_scores.amax(1) if classes else train_scores).numpy()),
        estimated_priors=fitted.estimated_priors,
        classes=classes,
        log_odds=bool(classes) and plan.method.needs != "order",
    )
    with atomic_folder(plan.folder.model) as folder:
        model.write_files(folder)
    plan.folder.write_metrics(fitted.history)  # A kill may have come between the last checkpoint and its row.
    truth = labels[:, None] == torch.arange(len(classes)) if classes else labels  # One curve pools the classes.
    outcome = {
        "status": "finished",
        **_figures(plan.config, scores, labels),
        "train_seconds": fitted.train_seconds,
        "selected_epoch": fitted.epoch,
        "epochs_run": int(fitted.history[-1]["epoch"]),
        "device": fitted.device,
        "roc": roc_points(scores.numpy().ravel(), truth.numpy().ravel()),
    }
    selected = next((row for row in fitted.history if row["epoch"] == fitted.epoch), {})
    if HELD_OUT_AUC in selected:
        outcome[HELD_OUT_AUC] = selected[HELD_OUT_AUC]
    if plan.best_test_auc is not None:
        outcome["best_test_auc"] = plan.best_test_auc
    if fitted.estimated_priors is not None:
        outcome["estimated_priors"] = fitted.estimated_priors
        doubts = (
            doubt_about_order(train_scores, bags.bag[sample]),
            doubt_about_priors(train_scores, fitted.estimated_priors),
        )
        if doubt := " ".join(filter(None, doubts)):
            outcome["warning"] = doubt
            log.warning("Warning: %s", doubt)
    return outcome, train_scores.view(len(sample), -1)[:, 0].numpy(), bags.bag[sample].numpy()


def _describe(plan: Plan) -> dict[str, Any]:
    simulation = plan.simulation
    by_prior = np.argsort(-np.column_stack([simulation.true_priors])[:, 0], kind="stable")
    bags = {
        "sizes": simulation.drawn.sizes.numpy()[by_prior].tolist(),
        "priors": simulation.true_priors[by_prior].tolist(),
        "digest": simulation.digest,
    }
    if simulation.classes:
        bags["classes"] = simulation.classes
    if plan.config["swaps"]:
        bags["given_order"] = np.argsort(by_prior).tolist()
    is_oracle = plan.method.needs == "labels"
    facts = {"config": plan.config, "oracle": is_oracle, "data_digest": plan.data_digest, "bags": bags}
    return facts | {"test_auc": None, "table_encoding": plan.table_encoding}


def _failure(error: Exception) -> dict[str, Any]:
    trace = "".join(traceback.format_exception(error))
    return {"status": "failed", "error": str(error), "diverged": isinstance(error, TrainingError), "traceback": trace}


def _skip(folder: RunFolder) -> dict[str, Any]:
    record = folder.read()
    log.info("Already finished, so skipped. %s", _headline(folder, record))
    return record


def _headline(folder: RunFolder, record: dict[str, Any]) -> str:
    config = record["config"]
    oracle = " (an oracle: it saw true labels)" if record["oracle"] else ""
    when = f" at epoch {record['selected_epoch']}" if record.get("selected_epoch") else ""  # A closed form has none.
    best = f"; the best possible score gets {record['best_test_auc']:.4f}" if "best_test_auc" in record else ""
    split = config["score_on"]
    accuracy = f" and accuracy {record[f'{split}_accuracy']:.4f}" if f"{split}_accuracy" in record else ""
    return (
        f"{split.capitalize()} AUC {record[f'{split}_auc']:.4f}{accuracy}{when}"
        f"{oracle}{best}.\nThe model, metrics.csv and result.json are in {folder.path}"
    )


def _figures(config: dict[str, Any], scores: torch.Tensor, labels: torch.Tensor) -> dict[str, float]:
    return {f"{config['score_on']}_{name}": value for name, value in labelled_figures(scores, labels).items()}
