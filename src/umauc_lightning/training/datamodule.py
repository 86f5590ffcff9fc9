"""The LightningDataModule: the bags, their surrogate labels, the held-out rows and the batches."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch import Tensor

from umauc_lightning.core.bags import Bags, ReservedBags, Rows, Split
from umauc_lightning.core.stores import as_store, with_workers
from umauc_lightning.errors import InputError, require_integer, require_number, require_seed
from umauc_lightning.methods.base import Method, Task
from umauc_lightning.training.batching import Batches, EpochSampler, ScoringBatches
from umauc_lightning.training.meter import PROBE_ROWS


class BagDataModule(LightningDataModule):
    """Unlabelled samples in ordered bags, for `UmAUCModule`. Make one with `from_data`.

    Attributes:
        bags: the rows to train on.
        held_out: the rows to validate on, if any.
        probe: a fixed sample of the training rows, for each epoch's figures.
    """

    def __init__(self, bags: Bags | Split, batch_size: int = 256, val_share: float = 0.0, seed: int = 0) -> None:
        super().__init__()
        require_integer("batch_size", batch_size, 2)
        require_number("val_share", val_share, "[0, 1)")
        require_seed(seed)
        self.batch_size, self.seed = int(batch_size), int(seed)
        self._given, self._val_share, self._is_users_own = bags, val_share, False
        self._batches: Batches | None = None
        self.held_out: Rows | None
        self._split()

    def _split(self, whole_bags: bool = False) -> None:
        bags, share = self._given, self._val_share
        self.bags, self.held_out = bags if isinstance(bags, Split) else (bags, None)
        self._is_trained_on = torch.ones(len(self.bags.sizes), dtype=torch.bool)  # For each of the given bags.
        if isinstance(bags, Bags) and share:
            group = bags.bag if whole_bags else None
            held = bags.reserved if isinstance(bags, ReservedBags) else bags.rows_to_hold_out(share, self.seed, group)
            self.bags, self.held_out = bags.split(held)
            self._is_trained_on = torch.bincount(bags.bag[~held], minlength=len(bags.sizes)) > 0
        if self.held_out is not None and len(self.held_out.bag.unique()) < 2:
            raise InputError(f"There are too few rows to hold out {share:.0%} of them, from two bags or more.")
        if self.held_out is not None and self._is_users_own:  # limit_val_batches needs several bags in a few batches.
            shuffled = torch.randperm(len(self.held_out.bag), generator=torch.Generator().manual_seed(0))
            self.held_out = Rows(*(column[shuffled] for column in self.held_out))
        rows = torch.randperm(len(self.bags), generator=torch.Generator().manual_seed(0))[:PROBE_ROWS]
        self.probe = Rows(self.bags.source[rows], self.bags.bag[rows], self.bags.unit[rows])

    @classmethod
    def from_data(
        cls, x: Any, bag: Any, batch_size: int = 256, val_share: float = 0.1, seed: int = 0, workers: int = 0
    ) -> "BagDataModule":
        """Bags of the samples ``x``, which reach the backbone as they are, float64 as float32.

        Args:
            x: N samples: a tensor, an array, a memory map, or a Dataset of samples or of tuples that start with one.
                A tensor that fits in half of a GPU's free memory stays on the GPU.
            bag: (N,) each sample's bag, from 0, which has the most positives, to m − 1. With several
                classes, the bags may come in any order.
            batch_size: rows in a step, over all devices together. Those that a shuffle leaves over sit that epoch out.
            val_share: the share of each bag to hold out for validation, up to 50,000 rows in all. For a method
                that is given priors, small or many bags are held out whole.
            seed: of the split, and of every epoch's shuffle.
            workers: processes that read a Dataset ahead of the steps.

        Example:
            >>> data = BagDataModule.from_data(torch.randn(300, 5), torch.arange(300) % 3, batch_size=32)
            >>> data.bags.sizes, len(data.held_out.bag), len(data.train_dataloader())
            (tensor([90, 90, 90]), 30, 8)
        """
        store, numbers = with_workers(as_store(x), workers), _bag_numbers(bag)
        if len(store) != len(numbers):
            raise InputError(f"x has {len(store):,} samples, but bag has {len(numbers):,} numbers.")
        data = cls(Bags.of_samples(store, numbers), batch_size, val_share, seed)
        data._is_users_own = True
        data._split()
        return data

    @property
    def bag_count(self) -> int:
        """With the bags that are held out whole."""
        return len(self._is_trained_on)

    def task(self, method: Method, priors: Tensor | None = None, order: Tensor | None = None) -> Task:
        """The training bags, with the cuts of their order that give ``method`` its surrogate labels.

        ``priors`` and ``order`` are of all the bags.
        """
        if self._is_users_own:
            self._split(whole_bags=priors is not None)
        known = (None if given is None else given[self._is_trained_on] for given in (priors, order))
        task = Task.of_sizes(self.bags.sizes, method.max_heads, *known)
        return replace(task, bags=self._shown_to(method)[0], batch_size=self.batch_size)

    def _shown_to(self, method: Method) -> tuple[Bags, Tensor]:
        """The training bags as ``method`` may see them, and (N,) each row's ``source`` there."""
        return (self.bags, self.bags.source) if method.needs_copies else self.bags.anonymous()

    def for_every_bag(self, estimates: Tensor) -> list[float]:
        """From a figure for each training bag. A bag that was held out gets one between its neighbours'."""
        return np.interp(np.arange(self.bag_count), np.flatnonzero(self._is_trained_on), estimates.tolist()).tolist()

    def setup(self, stage: str) -> None:
        if self.trainer is None:
            return
        module: Any = self.trainer.lightning_module
        if stage == "fit":
            module.prepare_for(self)
        elif stage == "validate" and self._is_users_own:  # On the rows that a fit left out.
            self._split(whole_bags=module.hparams.get("priors") is not None)

    def train_dataloader(self) -> Batches:
        device, bags_per_step, sources = torch.device("cpu"), None, None
        if self.trainer is not None:
            module: Any = self.trainer.lightning_module
            device, bags_per_step = self.trainer.strategy.root_device, module.method.bags_per_step
            sources = self._shown_to(module.method)[1]
        sampler = EpochSampler(self.bags, self.batch_size, self.seed, bags_per_step, *self._rank_and_world_size())
        self._batches = Batches(sampler, device, sources)
        return self._batches

    def val_dataloader(self) -> ScoringBatches | list:
        return [] if self.held_out is None else self.batches_of(self.held_out)

    def batches_of(self, rows: Rows) -> ScoringBatches:
        return ScoringBatches(self.bags.features, rows, self.batch_size, *self._rank_and_world_size())

    def batches_shown_to(self, method: Method) -> ScoringBatches:
        """All the rows of its ``task.bags``, in their order."""
        bags = self._shown_to(method)[0]
        rows = Rows(bags.source, bags.bag, bags.unit)
        return ScoringBatches(bags.features, rows, self.batch_size, *self._rank_and_world_size())

    def teardown(self, stage: str) -> None:
        if self._batches is not None:
            self._batches.release()
        self.trainer = None

    @classmethod
    def in_use_by(cls, trainer: Trainer) -> "BagDataModule | None":
        """A Trainer that is given a plain DataLoader still has the data module of its last fit, which has let go."""
        data = trainer.datamodule  # type: ignore[attr-defined]
        return data if isinstance(data, cls) and data.trainer is trainer else None

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def _rank_and_world_size(self) -> tuple[int, int]:
        return (0, 1) if self.trainer is None else (self.trainer.global_rank, self.trainer.world_size)


def _bag_numbers(bag: Any) -> Tensor:
    numbers = np.asarray(bag.cpu() if isinstance(bag, Tensor) else bag)
    is_whole = numbers.dtype.kind in "iu" or (numbers.dtype.kind == "f" and bool((numbers % 1 == 0).all()))
    if numbers.ndim != 1 or not is_whole or ((numbers < 0) | (numbers > len(numbers))).any():
        raise InputError(
            "bag must hold a whole number for each sample, from 0 for the bag with the most positives to m − 1 "
            f"for the one with the fewest; got {numbers.dtype} values of shape {numbers.shape}, such as "
            f"{numbers.ravel()[:3].tolist()}."
        )
    return torch.from_numpy(numbers.astype(np.int64))
