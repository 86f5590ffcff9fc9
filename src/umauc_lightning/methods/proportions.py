"""What the methods share that match each bag's mean prediction to its proportions."""

import math

import torch
from torch import Tensor, distributed
from torch.nn import functional

from umauc_lightning.methods.base import Method, Task

_FEWEST_BAGS = 2  # BatchNorm takes the batch's mean away, so k bags can differ in only k − 1 ways.
_SMALLEST_PART = 16


def log_chances(logits: Tensor) -> Tensor:
    """(N, C) logits → (N, C) log probabilities. One outcome's (N, 1) give (N, 2), the positive first."""
    return logits.log_softmax(1) if logits.shape[1] > 1 else functional.logsigmoid(torch.cat([logits, -logits], 1))


def class_shares(priors: Tensor) -> Tensor:
    """(m, C) or (m,) priors, with a column for each of `log_chances`'."""
    return priors if priors.ndim == 2 else torch.stack([priors, 1 - priors], 1)


def _of_all_processes(logits: Tensor) -> Tensor:
    """The whole batch, whose rows the processes take in turn. DDP averages the gradients, so ours are scaled up."""
    parts = [torch.empty_like(logits) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, logits.detach().contiguous())
    parts[distributed.get_rank()] = logits.detach() + len(parts) * (logits - logits.detach())
    return torch.stack(parts, 1).flatten(0, 1)


class ProportionMethod(Method):
    """Takes as many whole bags a step as the batch holds, or else equal parts of two, or of one for each class."""

    multiclass = True
    max_heads = 8  # The surrogate labels serve only the logged risk.
    bags_per_step: int = _FEWEST_BAGS
    priors: Tensor
    sizes: Tensor

    def prepare(self, task: Task) -> int:
        self.register_buffer("priors", task.priors_or_even())
        self.register_buffer("sizes", task.sizes, persistent=False)
        self.largest = int(task.sizes.max())
        whole, parts = ((task.batch_size or 0) // rows for rows in (self.largest, _SMALLEST_PART))
        wanted = whole if whole >= _FEWEST_BAGS else min(task.outputs, parts)
        self.bags_per_step = max(_FEWEST_BAGS, min(wanted, len(task.sizes)))
        return task.outputs

    def proportion_loss(self, logits: Tensor, bag: Tensor) -> Tensor:
        """Cross-entropy between each bag's shares and its mean prediction: (N, K) logits, (N,) bags → a scalar."""
        if distributed.is_available() and distributed.is_initialized():
            logits, bag = _of_all_processes(logits), bag.repeat_interleave(distributed.get_world_size())
        length = len(bag) // self.bags_per_step
        by_bag, bag = log_chances(logits).T.reshape(-1, self.bags_per_step, length), bag[::length]
        if length < self.largest:
            log_means = by_bag.logsumexp(2) - math.log(length)
        else:  # Each bag is there whole, and then repeats some rows to fill its place.
            repeats = torch.arange(length, device=bag.device) >= self.sizes[bag, None]
            log_means = by_bag.masked_fill(repeats, -math.inf).logsumexp(2) - self.sizes[bag].log()
        return -(class_shares(self.priors[bag]).T * log_means).sum(0).mean()
