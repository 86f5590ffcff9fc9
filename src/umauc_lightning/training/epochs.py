"""What happens between epochs: measuring, choosing, checkpointing."""

import math
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from umauc_lightning.core import bag_order_auc
from umauc_lightning.core.pairwise import pairwise_risk
from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.files import atomic_file, check_format
from umauc_lightning.networks.scorer import Scorer, evaluating
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.module import UmModule
from umauc_lightning.training.selection import Scored

CHECKPOINT_FORMAT = 1
_PROBE_ROWS = 1024

History = list[dict[str, float]]
_DIVERGED = "Training diverged in epoch {}: the loss or the scores are no longer finite. Lower method.lr."


class AtomicCheckpointIO(TorchCheckpointIO):
    """Versioned checkpoints, replaced in one step and loaded without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_file(Path(path)) as partial:
            torch.save({**checkpoint, "format_version": CHECKPOINT_FORMAT}, partial)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, KeyError, pickle.UnpicklingError) as error:
            raise InputError(f"The checkpoint {path} is damaged. Delete it to train this run afresh.") from error
        return check_format(content, CHECKPOINT_FORMAT, Path(path))


class EpochEnd(Callback):
    """Rank 0 measures and decides; the others follow.

    ``evaluate`` may know labels. Its figures go into the history and nowhere else.
    """

    def __init__(
        self,
        data: BagDataModule,
        checkpoint: Path | None,
        evaluate: Callable[[Scorer], dict[str, float]] | None,
        observe: Callable[[History], None] | None,
    ) -> None:
        self.data, self.checkpoint, self.evaluate, self.observe = data, checkpoint, evaluate, observe
        self.probe = torch.randperm(len(data.bags), generator=torch.Generator().manual_seed(0))[:_PROBE_ROWS]
        self.history: History = []
        self.memory: dict[str, Any] = {}
        self.kept: dict[str, Any] | None = None
        self.stopped = False

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "memory": self.memory, "kept": self.kept, "stopped": self.stopped}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        trainer.should_stop = self.stopped

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        self._started = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        loss = float(trainer.strategy.reduce(module.loss_sum)) / module.steps_per_epoch
        row = {"epoch": trainer.current_epoch + 1, "train_seconds": time.perf_counter() - self._started, "loss": loss}
        finite = math.isfinite(loss) and (not trainer.is_global_zero or self._measure(module, row))
        finite, self.stopped = trainer.strategy.broadcast((finite, self.stopped))
        if not finite:
            raise TrainingError(_DIVERGED.format(row["epoch"]))
        trainer.should_stop = self.stopped
        self.history.append(row)
        if self.checkpoint is not None:
            trainer.save_checkpoint(self.checkpoint, weights_only=False)
        if self.observe is not None and trainer.is_global_zero:
            self.observe(self.history)

    def _measure(self, module: UmModule, row: dict[str, float]) -> bool:
        """Add this epoch's figures to ``row``. False if the network's output is not finite."""
        scorer, bags = module.current_scorer, self.data.bags
        logits = _logits(scorer, bags.features.take(bags.source[self.probe]))
        if not logits.isfinite().all():
            return False
        bag = bags.bag[self.probe]
        if len(bag.unique()) > 1:
            row["train_bag_order_auc"] = bag_order_auc(logits.mean(1), bag)[0]
            row["pairwise_risk"] = float(pairwise_risk(logits.sigmoid(), self.data.labels[bag]))
        row.update(module.method.diagnostics())
        if (held_out := self.data.held_out) is not None:
            scores = scorer.score(bags.features, held_out.source)
            row["held_out_bag_order_auc"] = bag_order_auc(scores, held_out.bag)[0]
            trained = Scored(logits.mean(1), bag)
            decision = module.recipe.selection.decide(Scored(scores, held_out.bag), trained, self.memory)
            self.stopped = decision.stop
            if decision.keep:
                self.kept = {"epoch": row["epoch"], "scorer": _snapshot(scorer), "method": _snapshot(module.method)}
        if self.evaluate is not None:
            row.update(self.evaluate(scorer))
        return True


def _logits(scorer: Scorer, raw: torch.Tensor) -> torch.Tensor:
    with torch.no_grad(), evaluating(scorer):
        return scorer.logits(scorer.standardize(raw.to(scorer.mean.device))).cpu()


def _snapshot(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
