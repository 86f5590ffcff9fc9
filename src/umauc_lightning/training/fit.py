"""`fit`, the one path from bags to a trained network."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from umauc_lightning.bags import Bags, Split
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.training.datamodule import BagDataModule, BagSource
from umauc_lightning.training.epochs import AtomicCheckpointIO, EpochEnd, History
from umauc_lightning.training.module import UmModule
from umauc_lightning.training.options import Hardware, Recipe
from umauc_lightning.training.progress import Progress

_SMALLEST_SPREAD = 1e-6


@dataclass(frozen=True)
class Fitted:
    """The chosen network, on the CPU, and how it came about."""

    scorer: Scorer
    history: History
    epoch: int
    estimated_priors: list[float] | None
    device: str

    @property
    def train_seconds(self) -> float:
        return sum(row["train_seconds"] for row in self.history)


def fit(
    source: BagSource | Bags | Split,
    method: Method,
    architecture: Architecture,
    recipe: Recipe,
    hardware: Hardware | None = None,
    *,
    checkpoint: Path | None = None,
    evaluate: Callable[[Scorer], dict[str, float]] | None = None,
    observe: Callable[[History], None] | None = None,
    progress: bool = False,
    callbacks: Sequence[Callback] = (),
) -> Fitted:
    """Train ``method`` on the source's bags.

    Args:
        checkpoint: written after every epoch, and resumed from if it exists.
        evaluate: extra figures for each epoch's row of the history.
        observe: called with the history after each epoch.

    Raises:
        TrainingError: training diverged, or the score is constant.
        SystemExit: with code 143 on SIGTERM.
        KeyboardInterrupt: on Ctrl-C.
    """
    hardware = hardware or Hardware()
    hardware.check(method, recipe)
    data = BagDataModule(source, method, recipe)
    if recipe.augment is not None and data.bags.features.kind != "images":
        raise InputError("Augmentation is for images, and these rows are not images.")
    with _training_process_state(hardware), _full_precision(method.needs_float32 and hardware.uses_cuda):
        torch.manual_seed(recipe.seed)
        scorer = Scorer(architecture, data.bags.features.row_shape, method.prepare(data.task))
        scorer.fit_standardization(data.bags.features)
        module = UmModule(scorer, method, recipe, hardware.compile)
        epochs = EpochEnd(data, checkpoint, evaluate, observe)
        trainer = _trainer(recipe, hardware, [epochs, *([Progress(epochs)] if progress else []), *callbacks])
        try:
            trainer.fit(module, datamodule=data, ckpt_path=checkpoint if checkpoint and checkpoint.exists() else None)
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None  # Lightning's own exit code is 0.
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns Ctrl-C into exit(1).
                raise KeyboardInterrupt from None
            raise
    scorer = module.current_scorer.cpu().eval()
    if epochs.kept is not None:
        scorer.load_state_dict(epochs.kept["scorer"])
        method.load_state_dict(epochs.kept["method"])
    _require_varied(scorer.score(data.bags.features, data.bags.source[epochs.probe]))
    priors = method.estimated_priors()
    return Fitted(
        scorer=scorer,
        history=epochs.history,
        epoch=epochs.kept["epoch"] if epochs.kept else len(epochs.history),
        estimated_priors=None if priors is None else priors.tolist(),
        device=torch.cuda.get_device_name() if hardware.uses_cuda else "cpu",
    )


def _require_varied(scores: torch.Tensor) -> None:
    if scores.max() - scores.min() <= _SMALLEST_SPREAD * max(1.0, float(scores.abs().max())):
        raise TrainingError(
            "Training collapsed: every row gets the same score. Check that the rows differ, "
            "and lower method.lr or method.weight_decay."
        )


def _trainer(recipe: Recipe, hardware: Hardware, callbacks: list[Callback]) -> Trainer:
    if hardware.devices > 1 and TorchElasticEnvironment.detect():
        environment: LightningEnvironment | SLURMEnvironment | TorchElasticEnvironment = TorchElasticEnvironment()
    elif hardware.devices > 1 and int(os.environ.get("SLURM_NTASKS", 1)) > 1:
        environment = SLURMEnvironment(auto_requeue=False)
    else:
        environment = LightningEnvironment()  # Also in a SLURM job: submitit owns requeueing.
    return Trainer(
        accelerator="cuda" if hardware.uses_cuda else "cpu",
        devices=hardware.devices,
        strategy="ddp" if hardware.devices > 1 else "auto",
        precision="bf16-mixed" if hardware.precision == "bf16" else "32-true",
        max_epochs=recipe.epochs,
        callbacks=callbacks,
        plugins=[environment, AtomicCheckpointIO()],
        benchmark=hardware.uses_cuda or None,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )


@contextmanager
def _training_process_state(hardware: Hardware) -> Iterator[None]:
    """Set what is global to the process, and give the caller's back afterwards."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels, threads = [logger.level for logger in loggers], torch.get_num_threads()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        warnings.filterwarnings("ignore", module="lightning")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        torch.set_num_threads(hardware.threads or threads)
        torch.set_flush_denormal(True)  # Decayed weights turn denormal, and slow some CPUs many times over.
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            for number, handler in handlers.items():
                if signal.getsignal(number) is not handler:
                    signal.signal(number, handler)


@contextmanager
def _full_precision(wanted: bool) -> Iterator[None]:
    """By default cuDNN rounds a convolution's float32 input to TF32, which loses a tiny perturbation."""
    if not wanted:
        yield
        return
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed
