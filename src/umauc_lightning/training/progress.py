"""Progress: one bar for the whole run on a terminal, and a line now and then in a log."""

import sys
import time
from typing import Any

from lightning.pytorch import Callback, Trainer
from tqdm import tqdm

from umauc_lightning.training.epochs import EpochEnd

_SHOWN = ("pairwise_risk", "held_out_bag_order_auc", "test_auc", "validation_auc")
_SECONDS_BETWEEN_LINES = 10


class Progress(Callback):
    def __init__(self, epochs: EpochEnd) -> None:
        self.epochs = epochs
        self.bar: tqdm | None = None
        self.last_line = time.monotonic()

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        if self.bar is None and trainer.is_global_zero and sys.stderr.isatty():
            steps = module.steps_per_epoch
            total, initial = steps * module.recipe.epochs, steps * len(self.epochs.history)
            self.bar = tqdm(total=total, initial=initial, unit="step", mininterval=0.5, dynamic_ncols=True)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, burst: Any, index: int) -> None:
        if self.bar is not None:
            self.bar.update(len(burst.bag))

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        row = self.epochs.history[-1]
        position = f"epoch {row['epoch']}/{module.recipe.epochs}"
        figures = "  ".join(f"{name} {row[name]:.4f}" for name in _SHOWN if name in row)
        if self.bar is not None:
            self.bar.set_description(position, refresh=False)
            self.bar.set_postfix_str(figures, refresh=False)
        elif trainer.is_global_zero and time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            print(f"{position}  {figures}", file=sys.stderr, flush=True)

    def on_train_end(self, *args: Any) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, *args: Any) -> None:
        self.on_train_end()
