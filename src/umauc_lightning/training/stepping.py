"""The optimiser step: the Trainer's schedule, accumulation and clipping, and the average of the weights."""

import math
import sys
import warnings
from typing import Any

import torch
from lightning.pytorch import Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.methods.base import Step
from umauc_lightning.training.batching import Bursts


class Schedule:
    """How many optimiser steps the Trainer is going to take."""

    def __init__(self, trainer: Trainer) -> None:
        loader = trainer.train_dataloader
        batches = len(loader.batches) if isinstance(loader, Bursts) else trainer.num_training_batches
        self.steps_per_epoch = batches if math.isinf(batches) else math.ceil(batches / trainer.accumulate_grad_batches)
        limits = (self.steps_per_epoch * (trainer.max_epochs or -1), trainer.max_steps)  # Negative for no limit.
        total = min((limit for limit in limits if 0 < limit < math.inf), default=None)
        if total is None:
            warnings.warn(
                "The number of steps is unknown, so the learning rate will not decay. Set max_steps.", stacklevel=1
            )
        self.total = int(total or sys.maxsize)

    def step(self, index: int) -> Step:
        return Step(index, self.total)


class WeightAverage:
    """Keeps ``averaged`` at an exponential average of ``live`` over about ``window`` steps."""

    def __init__(self, averaged: nn.Module, live: nn.Module, window: float) -> None:
        self.averaged, self.live, self.window = _float_state(averaged), _float_state(live), window

    def update(self, step: Step) -> None:
        window = min(self.window, step.index / 4)  # A window that grows with the run forgets the untrained start.
        torch._foreach_lerp_(self.averaged, self.live, 1 / (1 + window))


def batches_in_step(trainer: Trainer, batch_index: int) -> int:
    """How many batches share this one's optimiser step. An epoch's last step may have fewer."""
    count = trainer.accumulate_grad_batches
    return int(min(count, trainer.num_training_batches - batch_index // count * count))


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


def _float_state(network: nn.Module) -> list[Tensor]:
    values = network.state_dict().values()
    return [value for value in values if isinstance(value, Tensor) and value.is_floating_point()]
