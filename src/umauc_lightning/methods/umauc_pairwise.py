"""Um-AUC's naive form."""

from torch import Tensor
from torch.optim import Optimizer

from umauc_lightning.core import PESG, pairwise_loss
from umauc_lightning.core.bags import Batch
from umauc_lightning.methods.base import Task
from umauc_lightning.methods.umauc import MEAN_EVERY, UmAUC
from umauc_lightning.networks.scorer import HeadedNetwork

# The min-max loss carries a factor p(1 − p), about 1/6 on average; matching it lets both forms share learning rates.
_MINMAX_SCALE = 1 / 6


class UmAUCPairwise(UmAUC):
    """Eq. 10: one head, and the square loss on every pair of a batch's rows from different bags."""

    multiclass = False

    def prepare(self, task: Task) -> int:
        return 1

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        return pairwise_loss(scorer.logits(batch.features)[:, 0].sigmoid(), batch.bag, self.margin)

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        return PESG(
            scorer.parameters(), self.lr, self.gamma, self.weight_decay, scale=_MINMAX_SCALE, mean_every=MEAN_EVERY
        )

    def diagnostics(self) -> dict[str, float]:
        return {}
