"""Adam, as the methods that use it set it up."""

import math
from typing import Any

from torch.optim import Adam, AdamW, Optimizer

from umauc_lightning.methods.base import Method, Step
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


def scale_learning_rate(optimizer: Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["initial_lr"] * factor


class CosineAdamW(Method):
    """A method that trains by AdamW, with a learning rate that falls along half a cosine."""

    lr: float
    weight_decay: float = 0.0

    def own_groups(self) -> list[dict[str, Any]]:
        """The optimiser's groups for the method's own parameters."""
        return []

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        return adam(scorer, self.lr, self.weight_decay, *self.own_groups(), kind=AdamW)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        scale_learning_rate(optimizer, (1 + math.cos(math.pi * step.progress)) / 2)
