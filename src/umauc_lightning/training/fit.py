"""`fit`, the one path from bags to a trained network."""

import gc
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch import Tensor

from umauc_lightning.core.bags import Bags, Split
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.devices import device_name, on_device, seed_generators
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.training.callbacks import (
    EpochLogger,
    History,
    RecordEpoch,
    Row,
    Safeguards,
    SelectEpoch,
    progress_callback,
)
from umauc_lightning.training.checkpoints import LastCheckpoint
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.module import UmAUCModule
from umauc_lightning.training.options import Hardware, Recipe
from umauc_lightning.training.trainer import build_trainer, training_process

_SMALLEST_SPREAD = 1e-6


@dataclass(frozen=True)
class Recording:
    """What a run keeps as it trains.

    Attributes:
        checkpoint: written after every epoch.
        resume: start from that checkpoint.
        origin: plain values that say which run a checkpoint is of.
        write_metrics: called with all the epochs' rows after each.
        evaluate: further figures for each row. It may know labels.
    """

    checkpoint: Path
    resume: bool
    origin: Mapping[str, Any]
    write_metrics: Callable[[Sequence[Row]], None]
    evaluate: Callable[[Scorer], Row]
    loggers: Sequence[Logger] = field(default_factory=list)


@dataclass(frozen=True)
class Fitted:
    """The chosen network, on the CPU, and how it came about."""

    scorer: Scorer
    history: list[Row]
    epoch: int
    estimated_priors: list[float] | None
    device: str

    @property
    def train_seconds(self) -> float:
        return sum(row["train_seconds"] for row in self.history)


def fit(
    bags: Bags | Split,
    method: Method,
    architecture: Architecture,
    recipe: Recipe,
    hardware: Hardware | None = None,
    *,
    priors: Tensor | None = None,
    order: Tensor | None = None,
    progress: bool = False,
    recording: Recording | None = None,
    callbacks: Sequence[Callback] = (),
    trainer_arguments: Mapping[str, Any] | None = None,
) -> Fitted:
    """Train ``method`` on the bags. A `Split` is used as it is; otherwise the selection rule makes one.

    ``priors`` are for a method that ``needs`` them, and are refused for any other. ``order`` is `UmAUCModule`'s.

    Raises:
        TrainingError: training diverged, or the score is constant.
        KeyboardInterrupt: on Ctrl-C. SIGTERM is left to the caller's handler.
    """
    hardware = hardware or Hardware()
    hardware.check(method, recipe)
    data = BagDataModule(bags, recipe.batch_size, recipe.selection.share, recipe.seed)
    recipe.check(data.bags.features)
    history, selection = History(), SelectEpoch(recipe.selection)
    record = RecordEpoch(history, None if recording is None else recording.evaluate)
    all_callbacks = [history, Safeguards(recipe.seed), selection, *callbacks, record]
    loggers: list[Logger] = []
    if recording is not None:
        all_callbacks.append(LastCheckpoint(recording.checkpoint))
        loggers = [*recording.loggers, EpochLogger(recording.checkpoint.parent, history, recording.write_metrics)]
    if progress:
        all_callbacks.append(progress_callback(history, callbacks))
    with training_process(hardware.device, hardware.threads):
        module = _new_module(data, method, priors, order, architecture, recipe, hardware)
        origin = None if recording is None else recording.origin
        trainer = build_trainer(recipe.epochs, hardware, trainer_arguments or {}, all_callbacks, loggers, origin)
        _run(trainer, module, data, recording.checkpoint if recording and recording.resume else None)
    if not history.rows:
        raise TrainingError("Training ended before its first step. Check the `trainer` settings and the callbacks.")
    scorer = module.current_scorer.cpu().eval()
    assert isinstance(scorer, Scorer)
    if hardware.device.type == "cuda":
        del trainer, module
        gc.collect()  # They refer to each other, and hold the last batch on the GPU.
    if selection.kept is not None:
        scorer.load_state_dict(selection.kept["scorer"])
        method.load_state_dict(selection.kept["method"])
    with on_device(scorer, hardware.device):
        _require_varied(scorer.score(data.bags.features, data.probe.source))
    estimated_priors = method.estimated_priors()
    return Fitted(
        scorer=scorer,
        history=history.rows,
        epoch=selection.kept["epoch"] if selection.kept else len(history.rows),
        estimated_priors=None if estimated_priors is None else data.for_every_bag(estimated_priors),
        device=device_name(hardware.device),
    )


def _new_module(
    data: BagDataModule,
    method: Method,
    priors: Tensor | None,
    order: Tensor | None,
    architecture: Architecture,
    recipe: Recipe,
    hardware: Hardware,
) -> UmAUCModule:
    if hardware.compile:
        torch.compiler.reset()  # After eight configurations in one process, it would stop compiling.
    seed_generators(recipe.seed, torch.device("cpu"))
    scorer = Scorer(architecture, data.bags.features.row_shape)
    scorer.fit_standardization(data.bags.features)
    return UmAUCModule(
        scorer,
        scorer.heads.in_features,
        method,
        priors=priors,
        order=order,
        augment=recipe.augment,
        average=recipe.average,
        compile_step=hardware.compile,
    )


def _run(trainer: Trainer, module: UmAUCModule, data: BagDataModule, checkpoint: Path | None) -> None:
    try:
        trainer.fit(module, datamodule=data, ckpt_path=checkpoint)
    except MisconfigurationException as error:
        raise InputError(f"Lightning refused a setting: {error}") from error
    except SIGTERMException:  # It came before `Safeguards` had put the caller's handler back.
        signal.raise_signal(signal.SIGTERM)
        raise TrainingError("SIGTERM came as training was starting.") from None
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns Ctrl-C into exit(1).
            raise KeyboardInterrupt from None
        _kill_other_ranks(trainer)
        raise


def _kill_other_ranks(trainer: Trainer) -> None:
    """Those that Lightning started. It must forget them first, or it would kill this process for their death."""
    ranks = getattr(trainer.strategy.launcher, "procs", [])
    while ranks:
        ranks.pop().kill()


def _require_varied(scores: Tensor) -> None:
    if (scores.amax(0) - scores.amin(0)).max() <= _SMALLEST_SPREAD * max(1.0, float(scores.abs().max())):
        raise TrainingError(
            "Training collapsed: every row gets the same score. Check that the rows differ, "
            "and lower method.lr or method.weight_decay."
        )
