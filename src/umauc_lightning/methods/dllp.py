"""DLLP: deep learning from label proportions."""

from torch import Tensor

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import Positive, checked
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.methods.proportions import ProportionMethod
from umauc_lightning.networks.scorer import HeadedNetwork


@checked("method.")
class DLLP(ProportionMethod, CosineAdamW):
    """Ardehaly and Culotta (2017): cross-entropy between a bag's realised proportion and its mean probability."""

    needs = "proportions"

    def __init__(self, lr: Positive = 1e-3) -> None:
        super().__init__()
        self.lr = lr

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        return self.proportion_loss(scorer.logits(batch.features), batch.bag)
