"""Um-SSC: surrogate set classification."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.methods.adam import adam, scale_learning_rate
from umauc_lightning.methods.base import Method, Needs, Step, Task
from umauc_lightning.networks.scorer import HeadedNetwork


def bag_log_likelihood(logits: Tensor, log_given_positive: Tensor, log_given_negative: Tensor) -> Tensor:
    """log[σ(z)·P(bag | +) + σ(−z)·P(bag | −)] for each row, in log space: all (N,)."""
    return torch.logaddexp(
        functional.logsigmoid(logits) + log_given_positive, functional.logsigmoid(-logits) + log_given_negative
    )


@checked("method.")
class UmSSC(Method):
    """Lu et al. (2021): cross-entropy on the bag index, through the known priors.

    With g the sigmoid output, ρ_j bag j's share of the rows and π_D the test prior::

        T_j(g) ∝ ρ_j[(π_j − π_D)·g + (1 − π_j)·π_D]

    π_D only shifts the logit, so it cannot change the ranking; here it is 1/2.

    Args:
        lr_decay: the learning rate is lr / (1 + lr_decay·t) at step t.
    """

    needs: ClassVar[Needs] = "priors"
    max_heads = 8  # The surrogate labels serve only the logged risk.
    log_weights: Tensor
    log_totals: Tensor

    def __init__(self, lr: Positive = 1e-5, lr_decay: NonNegative = 1e-4, weight_decay: NonNegative = 2e-4) -> None:
        super().__init__()
        self.lr, self.lr_decay, self.weight_decay = lr, lr_decay, weight_decay

    def prepare(self, task: Task) -> int:
        priors = task.priors_or_even()
        # At π_D = 1/2, T_j ∝ ρ_j·π_j·g + ρ_j·(1 − π_j)·(1 − g).
        weights = torch.stack([priors, 1 - priors]) * task.sizes / task.sizes.sum()
        self.register_buffer("log_weights", weights.clamp(min=1e-30).log())
        self.register_buffer("log_totals", weights.sum(1).log())
        return 1

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits = scorer.logits(batch.features)[:, 0]
        own_bag = bag_log_likelihood(logits, *self.log_weights[:, batch.bag])
        return (bag_log_likelihood(logits, *self.log_totals) - own_bag).mean()

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        return adam(scorer, self.lr, self.weight_decay)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        scale_learning_rate(optimizer, 1 / (1 + self.lr_decay * step.index))


class UmSSCStar(UmSSC):
    """Um-SSC from the order alone: priors spread evenly over [0, 1]."""

    needs = "order"
