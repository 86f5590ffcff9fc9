"""What the module measures in an epoch, without labels."""

import math
import statistics
import time
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor

from umauc_lightning.core import bag_order_auc
from umauc_lightning.core.losses import pairwise_risk
from umauc_lightning.methods.base import Task
from umauc_lightning.training.selection import Scored

HELD_OUT_AUC, HELD_OUT_ERROR = "held_out_bag_order_auc", "held_out_proportion_error"
PROBE_ROWS = 1024
_MOST_PROBE_BYTES = 2**26


class EpochMeter:
    """One epoch's loss, time and scores.

    Attributes:
        held_out, trained: the scores of the held-out rows and of a sample of the training rows, once measured.
        validated_auc: of ``held_out``, if validation gave those and has logged it.
        figures: the epoch's row of ``metrics.csv``, once it has ended.

    Args:
        keeps_rows: keep the first batches, to stand for the training rows of a plain DataLoader.
    """

    def __init__(self, device: torch.device, keeps_rows: bool) -> None:
        self.held_out: Scored | None = None
        self.trained: Scored | None = None
        self.validated_auc: float | None = None
        self.figures: dict[str, float] = {}
        self._loss_sum, self._batches = torch.zeros((), device=device), 0
        self._seconds, self._started = 0.0, time.perf_counter()
        self._first_batches: list[tuple[Any, Tensor]] = []
        self._rows_wanted, self._bytes_left = PROBE_ROWS if keeps_rows else 0, _MOST_PROBE_BYTES

    def add(self, loss: Tensor, x: Any, bag: Tensor) -> None:
        self._loss_sum.add_(loss.detach())  # Read once an epoch: reading it here would stall a GPU.
        self._batches += 1
        if self._rows_wanted > 0 and self._bytes_left > 0:
            self._first_batches.append((x, bag))
            self._rows_wanted -= len(bag)
            self._bytes_left -= getattr(x, "nbytes", 0)

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    def stop_clock(self) -> None:
        self._loss_sum.item()  # Waits for the steps that a GPU still has queued.
        self._seconds += time.perf_counter() - self._started

    def close(self, trainer: Trainer) -> list[tuple[Any, Tensor]]:
        """Ends the epoch, and hands over the batches that were kept."""
        self.stop_clock()
        loss = float(trainer.strategy.reduce(self._loss_sum)) / max(1, self._batches)
        self.figures = {"train_seconds": self._seconds, "loss": loss}
        kept, self._first_batches = self._first_batches, []
        return kept

    def measure_probe(self, trained: Scored, logits: Tensor, task: Task) -> None:
        """From some training rows, and their logits, one for each head."""
        self.trained, surrogate = trained, task.surrogates()[trained.bag]
        if trained.orders():
            self.figures["train_bag_order_auc"] = order_auc(trained)
            if task.ranks is not None:
                logits = trained.scores[:, task.cut_classes]
            elif logits.shape[1] != surrogate.shape[1]:  # The heads are not the labels', so the score answers for each.
                logits = logits.mean(1, keepdim=True)
            self.figures["pairwise_risk"] = float(pairwise_risk(logits.sigmoid(), surrogate))
        else:
            warnings.warn("The first training rows are all of one bag. Is the DataLoader shuffled?", stacklevel=1)


def order_auc(rows: Scored) -> float:
    """Bag-order AUC, as the mean over classes. It is NaN after divergence, on which `EarlyStopping` stops."""
    is_finite = rows.scores.isfinite().all()
    return statistics.fmean(bag_order_auc(*pair)[0] for pair in rows.orders()) if is_finite else math.nan


def gather(trainer: Trainer, parts: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Every process's pairs of tensors, joined on the CPU in the order of the ranks."""
    pairs = [(first.cpu(), second.cpu()) for first, second in parts]
    if trainer.world_size > 1:
        by_rank: list[Any] = [None] * trainer.world_size
        torch.distributed.all_gather_object(by_rank, pairs)
        pairs = [pair for own in by_rank for pair in own]
    firsts, seconds = zip(*pairs, strict=True)
    return torch.cat(firsts), torch.cat(seconds)
