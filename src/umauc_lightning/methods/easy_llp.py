"""EasyLLP: a loss for each row, from its bag's proportion."""

from torch import Tensor
from torch.nn import functional

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import Positive, checked
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.methods.base import Task
from umauc_lightning.networks.scorer import HeadedNetwork


@checked("method.")
class EasyLLP(CosineAdamW):
    """Busa-Fekete et al. (2023). With k a bag's size, α its realised proportion and p that of all the rows::

        loss = t·ℓ(x, 1) + (1 − t)·ℓ(x, 0),   t = k(α − p) + p

    ℓ is the cross-entropy. This is unbiased only where rows are put in bags at random, as by ``prior=none``.
    """

    needs = "proportions"
    max_heads = 8  # The surrogate labels serve only the logged risk.
    targets: Tensor

    def __init__(self, lr: Positive = 3e-5) -> None:
        super().__init__()
        self.lr = lr

    def prepare(self, task: Task) -> int:
        assert task.priors is not None
        overall = (task.priors * task.sizes).sum() / task.sizes.sum()
        self.register_buffer("targets", task.sizes * (task.priors - overall) + overall)
        return 1

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits, targets = scorer.logits(batch.features)[:, 0], self.targets.index_select(0, batch.bag)
        return (functional.softplus(logits) - targets * logits).mean()
