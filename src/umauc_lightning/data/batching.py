"""Batches gathered from resident tensors, with no Python per row."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.bags import Bags

_USABLE_SHARE_OF_FREE_MEMORY = 0.5


def derived_seed(*keys: int) -> int:
    """An independent seed for each tuple of keys, such as (seed, epoch)."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def fits_on(device: torch.device, features: Tensor) -> bool:
    if device.type != "cuda":
        return True
    return features.nbytes < _USABLE_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]


class Batches:
    """One epoch of ``(raw features, bag, surrogate labels)``, a function of the seed and the epoch.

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
        self.resident = fits_on(device, bags.features)
        self.features = bags.features.to(device) if self.resident else bags.features

    def __len__(self) -> int:
        return max(1, len(self.bags) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        rows = self._draw_rows()[:, self.rank :: self.world_size]
        sources, bags = self.bags.source[rows].to(self.features.device), self.bags.bag[rows].to(self.device)
        for source, bag in zip(sources, bags, strict=True):
            yield self._gather(source), bag, self.labels.index_select(0, bag)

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
            return shuffled[: len(self) * self.batch_size].view(len(self), -1)
        # A part is a run of one bag's shuffled rows, from a random row on; small bags wrap around.
        by_bag = shuffled[self.bags.bag[shuffled].argsort(stable=True)]
        first = torch.randint(len(self.bags), (len(self) * self.bags_per_step, 1), generator=generator)
        bag = self.bags.bag[by_bag[first]]
        start, size = (self.bags.sizes.cumsum(0) - self.bags.sizes)[bag], self.bags.sizes[bag]
        offsets = (first - start + torch.arange(self.batch_size // self.bags_per_step)) % size
        return by_bag[start + offsets].view(len(self), -1)
