"""LLP-VAT: learning from label proportions, with virtual adversarial training."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.methods.adam import adam
from umauc_lightning.methods.base import Needs, Step, Task
from umauc_lightning.methods.proportions import ProportionMethod
from umauc_lightning.networks.scorer import HeadedNetwork


def divergence(target_logits: Tensor, logits: Tensor) -> Tensor:
    """The mean of KL(target ‖ prediction) over rows, from (N, 1) or (N, C) logits."""
    if logits.shape[1] > 1:
        target = target_logits.softmax(1)
        return functional.cross_entropy(logits, target) - functional.cross_entropy(target_logits, target)
    target = target_logits.sigmoid()
    cross_entropy = functional.binary_cross_entropy_with_logits
    return cross_entropy(logits, target) - cross_entropy(target_logits, target)


@checked("method.")
class LLPVAT(ProportionMethod):
    """Tsai and Lin (2020): the proportion loss, plus w(t)·KL(f(x) ‖ f(x + r)).

    r has length ε and points where the prediction changes fastest, by one power iteration.

    Args:
        xi: the length of the power iteration's probe.
        epsilon: ε, on standardised inputs.
        weight: w(t) = weight·exp(−5(1 − t/T)²) up to T, and ``weight`` after.
        ramp: T, as a share of all steps.
    """

    needs: ClassVar[Needs] = "priors"
    needs_float32 = True
    ramped_weight: Tensor

    def __init__(
        self,
        lr: Positive = 3e-4,
        xi: Positive = 1e-6,
        epsilon: Positive = 6.0,
        weight: NonNegative = 0.5,
        ramp: Positive = 0.4,
    ) -> None:
        super().__init__()
        self.lr, self.xi, self.epsilon, self.weight, self.ramp = lr, xi, epsilon, weight, ramp

    def prepare(self, task: Task) -> int:
        self.register_buffer("ramped_weight", torch.zeros(()))
        return super().prepare(task)

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits = scorer.logits(batch.features)
        with _frozen_statistics(scorer):
            perturbed = scorer.logits(batch.features + self.adversarial_step(scorer, batch.features, logits.detach()))
        consistency = divergence(logits.detach(), perturbed)
        return self.proportion_loss(logits, batch.bag) + self.ramped_weight * consistency

    def adversarial_step(self, scorer: HeadedNetwork, x: Tensor, logits: Tensor) -> Tensor:
        """r, with the shape of ``x``."""
        direction = _unit(torch.randn_like(x)).requires_grad_()
        (gradient,) = torch.autograd.grad(divergence(logits, scorer.logits(x + self.xi * direction)), direction)
        return self.epsilon * _unit(gradient)

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        return adam(scorer, self.lr)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        self.ramped_weight.fill_(self.weight * math.exp(-5 * max(0.0, 1 - step.progress / self.ramp) ** 2))


class LLPVATStar(LLPVAT):
    """LLP-VAT from the order alone: priors spread evenly over [0, 1]."""

    needs = "order"
    multiclass = False


def _unit(rows: Tensor) -> Tensor:
    # The gradient is of order ξ², so squaring it unscaled would underflow.
    flat = rows.flatten(1)
    flat = flat / flat.abs().amax(1, keepdim=True).clamp(min=1e-36)
    return functional.normalize(flat, dim=1).view(rows.shape)


@contextmanager
def _frozen_statistics(network: nn.Module) -> Iterator[None]:
    """BatchNorm still normalises by the batch, but its running statistics stay as they are."""
    layers = [layer for layer in network.modules() if getattr(layer, "track_running_stats", False)]
    for layer in layers:
        layer.track_running_stats = False  # type: ignore[assignment]
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True  # type: ignore[assignment]
