"""Adam, as the methods that use it set it up."""

import math
from functools import partial
from typing import Any

from torch.optim import Adam, AdamW, Optimizer

from umauc_lightning.networks.scorer import HeadedNetwork


def adam(
    scorer: HeadedNetwork, lr: float, weight_decay: float = 0.0, *extra_groups: dict[str, Any], kind: Any = Adam
) -> Optimizer:
    """Fused Adam over the scorer, with an L2 penalty. Each group remembers its learning rate as ``initial_lr``."""
    groups = [{"params": [param for param in scorer.parameters() if param.requires_grad]}, *extra_groups]
    optimizer = kind(groups, lr=lr, weight_decay=weight_decay, fused=scorer.heads.weight.device.type in ("cpu", "cuda"))
    for group in optimizer.param_groups:
        group["initial_lr"] = group["lr"]
    return optimizer


adamw = partial(adam, kind=AdamW)  # With decoupled weight decay.


def scale_learning_rate(optimizer: Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["initial_lr"] * factor


def cosine_decay(optimizer: Optimizer, progress: float) -> None:
    scale_learning_rate(optimizer, (1 + math.cos(math.pi * progress)) / 2)
