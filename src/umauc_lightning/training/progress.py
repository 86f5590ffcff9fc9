"""Progress: Lightning's bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar

from umauc_lightning.training.batching import Burst, Bursts
from umauc_lightning.training.callbacks import History, StepCounting

_SHOWN = ("pairwise_risk", "held_out_bag_order_auc", "test_auc", "validation_auc")
_SECONDS_BETWEEN_LINES = 10


class StepBar(TQDMProgressBar, StepCounting):
    """Counts the batches within bursts, numbers epochs from 1, and shows the last epoch's figures."""

    def __init__(self, history: History) -> None:
        super().__init__()
        self.history = history

    @property
    def total_train_batches(self) -> int | float:
        loader = self.trainer.train_dataloader
        return len(loader.batches) if isinstance(loader, Bursts) else super().total_train_batches

    def get_metrics(self, trainer: Trainer, module: Any) -> dict[str, Any]:
        return _latest(self.history)

    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        self.train_progress_bar.set_description(f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.train_progress_bar.update(len(batch) if isinstance(batch, Burst) else 1)


class ProgressLines(StepCounting):
    """A bar would fill a cluster's log file with redrawn lines."""

    def __init__(self, history: History) -> None:
        self.history, self.last_line = history, time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero and time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            figures = "  ".join(f"{name} {value}" for name, value in _latest(self.history).items())
            print(f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}  {figures}", file=sys.stderr, flush=True)


def progress_callback(history: History, users_callbacks: Sequence[Callback]) -> Callback:
    has_own_bar = any(isinstance(callback, ProgressBar) for callback in users_callbacks)
    return StepBar(history) if sys.stdout.isatty() and not has_own_bar else ProgressLines(history)


def _latest(history: History) -> dict[str, str]:
    row = history.rows[-1] if history.rows else {}
    return {name: f"{row[name]:.4f}" for name in _SHOWN if name in row}
