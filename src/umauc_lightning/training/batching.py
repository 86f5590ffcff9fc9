"""An epoch's batches, gathered with no Python for each row where the samples are a tensor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.core.bags import Bags, Rows
from umauc_lightning.core.stores import Store, TensorStore

_USABLE_SHARE_OF_FREE_MEMORY = 0.5


def derived_seed(*keys: int) -> int:
    """An independent seed for each tuple of keys, such as (seed, epoch)."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def fits_on(device: torch.device, features: Tensor) -> bool:
    if device.type != "cuda" or features.device == device:
        return True
    return features.nbytes < _USABLE_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]


class RowBatch(NamedTuple):
    """(N, …) raw samples, with each one's bag and its index in the store."""

    features: Tensor
    bag: Tensor
    source: Tensor | None = None

    def to(self, device: torch.device) -> "RowBatch":
        """Lightning calls this, where it would otherwise search the batch for tensors at every step."""
        if self.bag.device == device:
            return self
        return RowBatch._make(part if part is None else part.to(device) for part in self)


class EpochSampler:
    """Which rows make each step of an epoch: a function of the seed and the epoch, which Lightning sets.

    Every batch has one shape, which BatchNorm and CUDA graphs both want, so the few rows that a
    shuffle leaves over sit that epoch out. With several processes, each takes its part of the
    batch that one process would have had.

    Args:
        bags_per_step: draw each batch in equal parts from this many bags, chosen by their size. Where a part holds
            the largest bag, an epoch has each bag once, whole.
    """

    def __init__(
        self,
        bags: Bags,
        batch_size: int,
        seed: int,
        bags_per_step: int | None = None,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.bags, self.seed, self.bags_per_step = bags, seed, bags_per_step
        self.rank, self.world_size = rank, world_size
        parts = world_size * (bags_per_step or 1)
        self.batch_size = max(parts, min(batch_size, len(bags)) // parts * parts)
        self.steps = max(1, len(bags) // self.batch_size)
        self.whole_bags = False
        if bags_per_step and bags_per_step <= len(bags.sizes) and bags.sizes.max() <= self.batch_size // bags_per_step:
            self.whole_bags, self.steps = True, len(bags.sizes) // bags_per_step
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def rows(self) -> Tensor:
        """(steps, batch_size / world_size) row numbers."""
        generator = torch.Generator().manual_seed(derived_seed(self.seed, self.epoch))
        shuffled = torch.randperm(len(self.bags), generator=generator)
        if self.bags_per_step is None:
            drawn = shuffled[: self.steps * self.batch_size]
        else:
            drawn = self._runs_of_one_bag(shuffled, self.bags_per_step, generator)
        return drawn.view(self.steps, -1)[:, self.rank :: self.world_size]

    def _runs_of_one_bag(self, shuffled: Tensor, runs_per_step: int, generator: torch.Generator) -> Tensor:
        """Each run starts at a random row, and goes on through that bag's shuffled rows; small bags wrap around."""
        by_bag = shuffled[self.bags.bag[shuffled].argsort(stable=True)]
        starts, runs = self.bags.sizes.cumsum(0) - self.bags.sizes, self.steps * runs_per_step
        if self.whole_bags:
            first = starts[torch.randperm(len(starts), generator=generator)[:runs, None]]
        else:
            first = torch.randint(len(self.bags), (runs, 1), generator=generator)
        bag = self.bags.bag[by_bag[first]]
        start, size = starts[bag], self.bags.sizes[bag]
        return by_bag[start + (first - start + torch.arange(self.batch_size // runs_per_step)) % size]


class Batches:
    """The training batches, on ``device``. A tensor that fits there is moved once, and kept until `release`.

    Args:
        shown_sources: (N,) what a batch gives as each row's ``source``, in place of its own.
    """

    def __init__(self, sampler: EpochSampler, device: torch.device, shown_sources: Tensor | None = None) -> None:
        self.sampler, self.device = sampler, device
        self.shown_sources = sampler.bags.source if shown_sources is None else shown_sources
        self._resident: Store | None = None

    def __len__(self) -> int:
        return self.sampler.steps

    def __iter__(self) -> Iterator[RowBatch]:
        bags, rows = self.sampler.bags, self.sampler.rows()
        store = bags.features
        if self._resident is None and isinstance(store, TensorStore) and fits_on(self.device, store.tensor):
            self._resident = TensorStore(store.tensor.to(self.device))
        on_host = bags.source[rows]
        samples = (
            map(self._send, store.stream(on_host.unbind()))
            if self._resident is None
            else self._resident.stream(on_host.to(self.device).unbind())
        )
        yield from map(RowBatch, samples, bags.bag[rows].to(self.device), self.shown_sources[rows].to(self.device))

    def release(self) -> None:
        self._resident = None

    def _send(self, features: Tensor) -> Tensor:
        if self.device.type == "cuda" and features.device.type == "cpu":
            # Torch's pinned allocator reuses a block only once the copy from it has finished.
            return features.pin_memory().to(self.device, non_blocking=True)
        return features.to(self.device)


class ScoringBatches:
    """(samples, bag) for each of ``rows`` once, in order. Each process takes one stretch of them."""

    def __init__(self, features: Store, rows: Rows, batch_size: int, rank: int = 0, world_size: int = 1) -> None:
        self.features = features
        self.sources = rows.source.tensor_split(world_size)[rank].split(batch_size)
        self.bags = rows.bag.tensor_split(world_size)[rank].split(batch_size)

    def __len__(self) -> int:
        return len(self.bags)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        return zip(self.features.stream(self.sources), self.bags, strict=True)
