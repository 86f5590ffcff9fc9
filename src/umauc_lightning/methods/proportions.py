"""What the methods share that match each bag's mean prediction to its share of positives."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from umauc_lightning.methods.base import Method, Task

_FEWEST_BAGS = 2  # BatchNorm would take a lone bag's mean away.


class ProportionMethod(Method):
    """Takes as many whole bags a step as the batch holds, or else equal parts of two."""

    max_heads = 8  # The surrogate labels serve only the logged risk.
    bags_per_step: int = _FEWEST_BAGS
    priors: Tensor
    sizes: Tensor

    def prepare(self, task: Task) -> int:
        self.register_buffer("priors", task.priors_or_even())
        self.register_buffer("sizes", task.sizes, persistent=False)
        self.largest = int(task.sizes.max())
        self.bags_per_step = max(_FEWEST_BAGS, min((task.batch_size or 0) // self.largest, len(task.sizes)))
        return 1

    def proportion_loss(self, logits: Tensor, bag: Tensor) -> Tensor:
        """Cross-entropy between each bag's share and its mean prediction: (N, 1) logits, (N,) bags → a scalar."""
        logits, bag = logits.view(self.bags_per_step, -1), bag.view(self.bags_per_step, -1)[:, 0]
        log_chances, length = functional.logsigmoid(torch.stack([logits, -logits])), logits.shape[1]
        if length < self.largest:
            positive, negative = log_chances.logsumexp(2) - math.log(length)
        else:  # Each bag is there whole, and then repeats some rows to fill its place.
            repeats = torch.arange(length, device=bag.device) >= self.sizes[bag, None]
            positive, negative = log_chances.masked_fill(repeats, -math.inf).logsumexp(2) - self.sizes[bag].log()
        return -(self.priors[bag] * positive + (1 - self.priors[bag]) * negative).mean()
