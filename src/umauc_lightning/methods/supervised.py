"""The ceiling: the same rows with their true labels."""

from torch import Tensor
from torch.nn import functional

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.networks.scorer import HeadedNetwork


@checked("method.")
class Supervised(CosineAdamW):
    """An oracle, not a weak method: cross-entropy, with AdamW and cosine decay."""

    needs = "labels"
    multiclass = True

    def __init__(self, lr: Positive = 3e-3, weight_decay: NonNegative = 0.05) -> None:
        super().__init__()
        self.lr, self.weight_decay = lr, weight_decay

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits = scorer.logits(batch.features)
        if scorer.multiclass:
            return functional.cross_entropy(logits, batch.bag)
        # With two pure bags, the one surrogate label is the true label.
        return functional.binary_cross_entropy_with_logits(logits, batch.surrogate)
