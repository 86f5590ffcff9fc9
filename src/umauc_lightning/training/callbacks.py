"""What happens between the epochs of `fit`: guarding, selecting, recording and showing progress."""

import math
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.loggers.logger import rank_zero_experiment
from lightning.pytorch.utilities import rank_zero_only

from umauc_lightning.errors import InputError, TrainingError, listing
from umauc_lightning.networks.devices import seed_generators
from umauc_lightning.training.batching import derived_seed
from umauc_lightning.training.meter import HELD_OUT_AUC
from umauc_lightning.training.selection import Rule

Row = dict[str, float]
_SHOWN = ("pairwise_risk", HELD_OUT_AUC, "test_auc", "validation_auc", "test_accuracy", "validation_accuracy")
_SECONDS_BETWEEN_LINES = 10


class EpochCallback(Callback):
    """Has no hooks within a step. Calling the empty ones of every callback would cost 2% of the MLP's."""

    on_train_batch_start: Any = None
    on_before_zero_grad: Any = None
    on_before_backward: Any = None
    on_after_backward: Any = None
    on_before_optimizer_step: Any = None
    on_train_batch_end: Any = None


class Safeguards(EpochCallback):
    """Makes a run safe to stop and to resume."""

    def __init__(self, seed: int) -> None:
        self.seed, self.sigterm_handler = seed, signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        """Lightning's handler would end a job that is about to be requeued, with exit code 0, and hang DDP's ranks."""
        restore_handler(signal.SIGTERM, self.sigterm_handler)

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        """Dropout and augmentation follow from the epoch, so that a resumed run repeats an unbroken one."""
        seed_generators(derived_seed(self.seed, trainer.current_epoch, trainer.global_rank), module.device)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        """This comes before the checkpoint, so the last sound one stays."""
        figures = module.epoch_figures()
        is_finite = math.isfinite(figures["loss"]) and math.isfinite(figures.get(HELD_OUT_AUC, 0))
        if not (is_finite and module.meter.trained.scores.isfinite().all()):
            raise TrainingError(
                f"Training diverged in epoch {trainer.current_epoch + 1}: the loss or the scores are no longer "
                "finite. Lower method.lr."
            )


class SelectEpoch(EpochCallback):
    """Keeps the model that the rule prefers, and stops when it says so. Every process sees the same scores.

    Attributes:
        kept: the chosen ``epoch``, with the states of its ``scorer`` and its ``method``.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.memory: dict[str, Any] = {}
        self.kept: dict[str, Any] | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"memory": self.memory, "kept": self.kept}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.memory, self.kept = state_dict["memory"], state_dict["kept"]

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        module.epoch_figures()
        if module.meter.held_out is None:
            return
        decision = self.rule.decide(module.meter.held_out, module.meter.trained, self.memory)
        trainer.should_stop = trainer.should_stop or decision.stop
        if decision.keep:
            scorer, method = _snapshot(module.current_scorer), _snapshot(module.method)
            self.kept = {"epoch": trainer.current_epoch + 1, "scorer": scorer, "method": method}


class History(EpochCallback):
    """A row for each epoch, kept in the checkpoint: the module's figures, then whatever else was logged.

    Attributes:
        extra: figures for this epoch's row that did not go through ``self.log``.
    """

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.extra: Row = {}
        self._earlier: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self.extra, self._earlier = {}, dict(trainer.callback_metrics)

    def add_row(self, trainer: Trainer, figures: Row) -> None:
        row = {"epoch": trainer.current_epoch + 1, **figures}
        # Lightning goes on showing what earlier epochs logged.
        new = {name: value for name, value in trainer.callback_metrics.items() if value is not self._earlier.get(name)}
        logged = {name: float(value) for name, value in (self.extra | new).items()}
        self.rows.append(row | {name: logged[name] for name in logged if name not in (*row, "step", HELD_OUT_AUC)})

    def latest(self) -> dict[str, str]:
        return {name: f"{row[name]:.4f}" for row in self.rows[-1:] for name in _SHOWN if name in row}


class RecordEpoch(EpochCallback):
    """Adds the epoch's row to the history, once the user's callbacks have logged.

    Args:
        evaluate: figures that rest on true labels. They bypass ``self.log``, so no callback can stop or select by them.
    """

    def __init__(self, history: History, evaluate: Callable[[Any], Row] | None) -> None:
        self.history, self.evaluate = history, evaluate

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        _log_position(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if self.evaluate is not None and trainer.is_global_zero:
            labelled = self.evaluate(module.current_scorer)
            self.history.extra |= labelled
            for logger in trainer.loggers:
                logger.log_metrics({"epoch": trainer.current_epoch + 1, **labelled}, trainer.global_step)
        self.history.add_row(trainer, module.epoch_figures())
        _log_position(trainer, module)
        logged = module.epoch_figures() | trainer.callback_metrics
        for stopper in trainer.early_stopping_callbacks:
            if stopper.strict and stopper.monitor not in logged:
                raise InputError(f"EarlyStopping monitors {stopper.monitor!r}, but a run logs {listing(logged, 20)}.")


class EpochLogger(Logger):
    """Hands ``write`` the whole history whenever it has grown.

    Lightning's CSVLogger would write a row for each call and not each epoch, and wipe the file when a run resumes.
    """

    name = ""
    version = ""

    def __init__(self, folder: Path, history: History, write: Callable[[Sequence[Row]], None]) -> None:
        super().__init__()
        self.folder, self.history, self.write = folder, history, write
        self._rows_written = 0

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    @property
    @rank_zero_experiment
    def experiment(self) -> "EpochLogger":
        """Other ranks have no logger but this, and get Lightning's stand-in, which takes any call."""
        return self

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in ``result.json``."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.history.extra |= metrics

    @rank_zero_only
    def save(self) -> None:
        if len(self.history.rows) > self._rows_written:
            self._rows_written = len(self.history.rows)
            self.write(self.history.rows)


class StepBar(TQDMProgressBar, EpochCallback):
    """Numbers epochs from 1, and shows the last epoch's figures."""

    def __init__(self, history: History) -> None:
        super().__init__()
        self.history = history

    def get_metrics(self, trainer: Trainer, module: Any) -> dict[str, Any]:
        return self.history.latest()

    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        self.train_progress_bar.set_description(f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def on_train_batch_end(self, *args: Any) -> None:
        self.train_progress_bar.update()  # Lightning's would draw the bar again at every step.


class ProgressLines(EpochCallback):
    """A bar would fill a cluster's log file with redrawn lines."""

    def __init__(self, history: History) -> None:
        self.history, self.last_line = history, time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            figures = "  ".join(f"{name} {value}" for name, value in self.history.latest().items())
            print(f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}  {figures}", file=sys.stderr, flush=True)


def progress_callback(history: History, users_callbacks: Sequence[Callback]) -> Callback:
    has_own_bar = any(isinstance(callback, ProgressBar) for callback in users_callbacks)
    return StepBar(history) if sys.stdout.isatty() and not has_own_bar else ProgressLines(history)


def _log_position(trainer: Trainer, module: Any) -> None:
    """Left alone, Lightning would tell the loggers an epoch and a step that count from 0."""
    module.log_dict({"epoch": float(trainer.current_epoch + 1), "step": float(trainer.global_step)}, sync_dist=True)


def _snapshot(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}


def restore_handler(number: int, handler: object) -> None:
    if signal.getsignal(number) is not handler:  # Only the main thread may set one.
        signal.signal(number, handler)  # type: ignore[arg-type]
