"""What happens between epochs in `fit`, a callback for each job."""

import math
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

from umauc_lightning.errors import TrainingError
from umauc_lightning.networks.devices import seed_generators
from umauc_lightning.training.batching import derived_seed
from umauc_lightning.training.meter import HELD_OUT_AUC
from umauc_lightning.training.selection import Rule

Row = dict[str, float]


class StepCounting(Callback):
    """A callback that goes by ``trainer.global_step``, never by batches, and so lets steps come in bursts."""

    # Lightning skips a hook that is None. Calling an empty one on each callback would cost 3% of the MLP's step.
    on_before_backward = on_after_backward = on_before_optimizer_step = None  # type: ignore[assignment]


class SeedEachEpoch(StepCounting):
    """Dropout and augmentation follow from the epoch, so that a resumed run repeats an unbroken one."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        seed_generators(derived_seed(self.seed, trainer.current_epoch, trainer.global_rank), module.device)


class FailOnDivergence(StepCounting):
    """Comes before the checkpoint, so that the last sound one stays."""

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        figures = module.epoch_figures()
        is_finite = math.isfinite(figures["loss"]) and math.isfinite(figures.get(HELD_OUT_AUC, 0))
        if not (is_finite and module.meter.trained.scores.isfinite().all()):
            raise TrainingError(
                f"Training diverged in epoch {trainer.current_epoch + 1}: the loss or the scores are no longer "
                "finite. Lower method.lr."
            )


class SelectEpoch(StepCounting):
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


class History(StepCounting):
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
        self.extra = {}

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        _log_position(trainer, module)

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        row = {"epoch": trainer.current_epoch + 1, **module.epoch_figures()}
        logged = self.extra | {
            name: value for name, value in trainer.callback_metrics.items() if self._is_new(name, value)
        }
        others = {name: float(value) for name, value in logged.items() if name not in (*row, "step", HELD_OUT_AUC)}
        self.rows.append(row | others)
        self._earlier = dict(trainer.callback_metrics)
        _log_position(trainer, module)

    def _is_new(self, name: str, value: torch.Tensor) -> bool:
        """Until a name is logged again, Lightning goes on showing the same tensor's memory."""
        return name not in self._earlier or value.data_ptr() != self._earlier[name].data_ptr()


class EvaluateWithLabels(StepCounting):
    """Shows figures that rest on true labels. They bypass ``self.log``, so no callback can stop or select by them."""

    def __init__(self, evaluate: Callable[[Any], Row], history: History) -> None:
        self.evaluate, self.history = evaluate, history

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            figures = self.evaluate(module.current_scorer)
            self.history.extra |= figures
            for logger in trainer.loggers:
                logger.log_metrics({"epoch": trainer.current_epoch + 1, **figures}, trainer.global_step)


def _log_position(trainer: Trainer, module: Any) -> None:
    """Left alone, Lightning would tell the loggers an epoch that counts from 0, and a step that counts bursts."""
    module.log_dict({"epoch": float(trainer.current_epoch + 1), "step": float(trainer.global_step)}, sync_dist=True)


def _snapshot(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
