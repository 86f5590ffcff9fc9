"""Batches gathered from resident tensors, with no Python per row."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.bags import Bags

_USABLE_SHARE_OF_FREE_MEMORY = 0.5
_VALUES_PER_BURST, _MOST_STEPS_PER_BURST = 2**21, 16


def derived_seed(*keys: int) -> int:
    """An independent seed for each tuple of keys, such as (seed, epoch)."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def fits_on(device: torch.device, features: Tensor) -> bool:
    if device.type != "cuda":
        return True
    return features.nbytes < _USABLE_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]


class Burst(NamedTuple):
    """The batches of a few steps in a row, from step ``first`` of the epoch on.

    Attributes:
        features: (steps, N, …) raw rows.
        bag: (steps, N).
        surrogate: (steps, N, K).
        source: (steps, N).
    """

    first: int
    features: Tensor
    bag: Tensor
    surrogate: Tensor
    source: Tensor


class Batches:
    """One epoch's batches, a function of the seed and the epoch.

    They come in bursts, because gathering a batch and a turn of Lightning's loop each have a fixed
    cost that shows beside a small network's step.

    Every batch has one shape, which BatchNorm and CUDA graphs both want, so the few rows that a
    shuffle leaves over sit that epoch out. With several processes, each takes its part of the
    batch that one process would have had.

    Args:
        labels: (m, K) the surrogate labels of each bag.
        bags_per_step: draw each batch in equal parts from this many bags, chosen by their size.
    """

    def __init__(
        self,
        bags: Bags,
        labels: Tensor,
        batch_size: int,
        seed: int,
        device: torch.device,
        bags_per_step: int | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.bags, self.seed, self.device, self.bags_per_step = bags, seed, device, bags_per_step
        self.rank, self.world_size = rank, world_size
        self.epoch = 0
        parts = world_size * (bags_per_step or 1)
        self.batch_size = max(parts, min(batch_size, len(bags)) // parts * parts)
        self.labels = labels.to(device)
        tensor = bags.features.tensor  # type: ignore[attr-defined]
        self.resident = fits_on(device, tensor)
        self.features = tensor.to(device) if self.resident else tensor
        self.steps = max(1, len(bags) // self.batch_size)
        batch_values = self.batch_size * math.prod(bags.features.row_shape)
        self.burst_steps = min(_MOST_STEPS_PER_BURST, max(1, _VALUES_PER_BURST // batch_values))

    def __len__(self) -> int:
        return math.ceil(self.steps / self.burst_steps)

    def __iter__(self) -> Iterator[Burst]:
        rows = self._draw_rows()[:, self.rank :: self.world_size]
        lookups, bags = self.bags.source[rows].to(self.features.device), self.bags.bag[rows].to(self.device)
        sources = lookups.to(self.device)
        for first in range(0, self.steps, self.burst_steps):
            steps = slice(first, first + self.burst_steps)
            bag = bags[steps]
            features, labels = self._gather(lookups[steps].flatten()), self.labels.index_select(0, bag.flatten())
            yield Burst(first, features.unflatten(0, bag.shape), bag, labels.unflatten(0, bag.shape), sources[steps])

    def _gather(self, source: Tensor) -> Tensor:
        if self.resident:
            return self.features.index_select(0, source)
        # Torch's pinned allocator reuses a block only once the copy from it has finished.
        staging = torch.empty((len(source), *self.features.shape[1:]), dtype=self.features.dtype, pin_memory=True)
        return torch.index_select(self.features, 0, source, out=staging).to(self.device, non_blocking=True)

    def _draw_rows(self) -> Tensor:
        """(steps, batch_size) row numbers."""
        generator = torch.Generator().manual_seed(derived_seed(self.seed, self.epoch))
        shuffled = torch.randperm(len(self.bags), generator=generator)
        if self.bags_per_step is None:
            return shuffled[: self.steps * self.batch_size].view(self.steps, -1)
        # A part is a run of one bag's shuffled rows, from a random row on; small bags wrap around.
        by_bag = shuffled[self.bags.bag[shuffled].argsort(stable=True)]
        first = torch.randint(len(self.bags), (self.steps * self.bags_per_step, 1), generator=generator)
        bag = self.bags.bag[by_bag[first]]
        start, size = (self.bags.sizes.cumsum(0) - self.bags.sizes)[bag], self.bags.sizes[bag]
        offsets = (first - start + torch.arange(self.batch_size // self.bags_per_step)) % size
        return by_bag[start + offsets].view(self.steps, -1)
