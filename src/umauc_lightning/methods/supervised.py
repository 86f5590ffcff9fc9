"""The ceiling: the same rows with their true labels."""

from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from umauc_lightning.core.bags import Batch
from umauc_lightning.errors import require_number
from umauc_lightning.methods.adam import adamw, cosine_decay
from umauc_lightning.methods.base import Method, Step
from umauc_lightning.networks.scorer import HeadedNetwork


class Supervised(Method):
    """An oracle, not a weak method: binary cross-entropy, with AdamW and cosine decay."""

    needs = "labels"

    def __init__(self, lr: float = 3e-3, weight_decay: float = 0.05) -> None:
        super().__init__()
        require_number("method.lr", lr, "(0, inf)")
        require_number("method.weight_decay", weight_decay, "[0, inf)")
        self.lr, self.weight_decay = lr, weight_decay

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        # With two pure bags, the one surrogate label is the true label.
        return functional.binary_cross_entropy_with_logits(scorer.logits(batch.features), batch.surrogate)

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        return adamw(scorer, self.lr, self.weight_decay)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        cosine_decay(optimizer, step.progress)
