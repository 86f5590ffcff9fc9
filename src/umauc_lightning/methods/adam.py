"""Adam, as the methods that use it set it up."""

import math
from typing import Any

import torch
from torch.optim import Optimizer

from umauc_lightning.networks.scorer import HeadedNetwork


def adam(scorer: HeadedNetwork, lr: float, weight_decay: float = 0.0, *extra_groups: dict[str, Any]) -> Optimizer:
    """Fused Adam over the scorer, with an L2 penalty. Each group remembers its learning rate as ``initial_lr``."""
    return _build(torch.optim.Adam, scorer, lr, weight_decay, extra_groups)


def adamw(scorer: HeadedNetwork, lr: float, weight_decay: float, *extra_groups: dict[str, Any]) -> Optimizer:
    """The same with decoupled weight decay."""
    return _build(torch.optim.AdamW, scorer, lr, weight_decay, extra_groups)


def scale_learning_rate(optimizer: Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["initial_lr"] * factor


def cosine_decay(optimizer: Optimizer, progress: float) -> None:
    scale_learning_rate(optimizer, (1 + math.cos(math.pi * progress)) / 2)


def _build(
    kind: Any, scorer: HeadedNetwork, lr: float, weight_decay: float, extra: tuple[dict[str, Any], ...]
) -> Optimizer:
    groups = [{"params": [param for param in scorer.parameters() if param.requires_grad]}, *extra]
    optimizer = kind(groups, lr=lr, weight_decay=weight_decay, fused=scorer.heads.weight.device.type in ("cpu", "cuda"))
    for group in optimizer.param_groups:
        group["initial_lr"] = group["lr"]
    return optimizer
