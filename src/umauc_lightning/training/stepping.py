"""The optimiser step: the Trainer's schedule, accumulation and clipping, and the average of the weights."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.methods.base import Step
from umauc_lightning.training.batching import Bursts, RowBatch


class Stepper:
    """Takes the steps of one fit, and looks up once what they all need.

    Args:
        loss: a `RowBatch`'s fields → the scalar to differentiate.
        average: the window of the module's averaged network, in epochs.
    """

    def __init__(self, module: Any, loss: Callable[..., Tensor], average: float, compiled: bool) -> None:
        self.module, self.trainer, self.optimizer = module, module.trainer, module.optimizers()
        self.parameters, self.compiled = list(module.parameters()), compiled
        # A CUDA graph's next replay overwrites the gradients, so they cannot accumulate.
        uses_cuda_graphs = module.device.type == "cuda" and self.trainer.accumulate_grad_batches == 1
        mode = "reduce-overhead" if uses_cuda_graphs else None
        self.loss = torch.compile(loss, mode=mode, dynamic=False) if compiled else loss
        steps_per_epoch = _steps_per_epoch(self.trainer)
        self.total = _total_steps(self.trainer, steps_per_epoch)
        self.average = WeightAverage(module.averaged, module.scorer, average * steps_per_epoch) if average else None

    def train_on(self, rows: RowBatch, batch_index: int) -> Tensor:
        """One optimiser step, or this batch's part of one under accumulation. Returns the loss."""
        trainer, accumulated = self.trainer, self.trainer.accumulate_grad_batches
        step = Step(trainer.global_step, self.total)
        self.module.method.schedule(self.optimizer.optimizer, step)
        if self.compiled:
            torch.compiler.cudagraph_mark_step_begin()
        loss = self.loss(*rows)
        if accumulated == 1:
            self.module.manual_backward(loss)
        else:  # An epoch's last step may have fewer batches.
            batches_left = trainer.num_training_batches - batch_index // accumulated * accumulated
            self.module.manual_backward(loss / min(accumulated, batches_left))
        if (batch_index + 1) % accumulated == 0 or trainer.is_last_batch:
            self.optimizer.step()
            torch.clear_autocast_cache()  # Its bf16 copies of the weights are now stale.
            for parameter in self.parameters:  # zero_grad(), less its bookkeeping.
                parameter.grad = None
            if self.average is not None:
                self.average.update(step)
        return loss.detach()


class WeightAverage:
    """Keeps ``averaged`` at an exponential average of ``live`` over about ``window`` steps."""

    def __init__(self, averaged: nn.Module, live: nn.Module, window: float) -> None:
        self.averaged, self.live, self.window = _float_state(averaged), _float_state(live), window

    def update(self, step: Step) -> None:
        window = min(self.window, step.index / 4)  # A window that grows with the run forgets the untrained start.
        torch._foreach_lerp_(self.averaged, self.live, 1 / (1 + window))


def clip_gradients(trainer: Trainer, optimizer: Optimizer) -> None:
    """Lightning's own clipping refuses fused optimisers under mixed precision."""
    if not trainer.gradient_clip_val:
        return
    scaler: Any = getattr(trainer.precision_plugin, "scaler", None)
    if scaler is not None and getattr(optimizer, "_step_supports_amp_scaling", False):
        scaler.unscale_(optimizer)  # Lightning has done so for all other optimisers.
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    by_value = trainer.gradient_clip_algorithm == "value"
    clip = nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_
    clip(parameters, trainer.gradient_clip_val)


def _steps_per_epoch(trainer: Trainer) -> float:
    """Infinite for a loader with no length."""
    loader = trainer.train_dataloader
    batches = len(loader.batches) if isinstance(loader, Bursts) else trainer.num_training_batches
    return batches if math.isinf(batches) else math.ceil(batches / trainer.accumulate_grad_batches)


def _total_steps(trainer: Trainer, steps_per_epoch: float) -> int:
    limits = (steps_per_epoch * (trainer.max_epochs or -1), trainer.max_steps)  # Negative for no limit.
    if known := [limit for limit in limits if 0 < limit < math.inf]:
        return int(min(known))
    warnings.warn("The number of steps is unknown, so the learning rate will not decay. Set max_steps.", stacklevel=1)
    return sys.maxsize


def _float_state(network: nn.Module) -> list[Tensor]:
    values = network.state_dict().values()
    return [value for value in values if isinstance(value, Tensor) and value.is_floating_point()]
