"""Um-AUC for tables."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from umauc_lightning.core import MinMaxAUCLoss, positive_shares
from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.methods.base import Step, Task
from umauc_lightning.networks.scorer import HeadedNetwork

_DUAL_LEARNING_RATE = 0.02


@checked("method.")
class UmAUCAdamW(CosineAdamW):
    """The min-max loss with equally weighted heads (eq. 17), under AdamW and cosine decay.

    AdamW's decay holds every weight within about 1/weight_decay. A strong one keeps the score from
    resting on the few columns that best tell natural groups apart, which are seldom the outcome's.
    """

    max_heads = 32

    def __init__(self, lr: Positive = 3e-3, weight_decay: NonNegative = 0.05) -> None:
        super().__init__()
        self.lr, self.weight_decay = lr, weight_decay

    def prepare(self, task: Task) -> int:
        self.minmax = MinMaxAUCLoss(positive_shares(task.sizes, task.cuts), balanced=True)
        return len(task.cuts)

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        return self.minmax(scorer.logits(batch.features).sigmoid(), batch.surrogate)

    def own_groups(self) -> list[dict[str, Any]]:
        shared = {"lr": _DUAL_LEARNING_RATE, "weight_decay": 0.0}
        means = {"params": [self.minmax.a, self.minmax.b], **shared}
        return [means, {"params": [self.minmax.alpha], "maximize": True, **shared}]

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        super().schedule(optimizer, step)
        with torch.no_grad():
            self.minmax.alpha.clamp_(min=0)
