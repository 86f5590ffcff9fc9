"""What a weak method may see: rows, the bag of each, and the order of the bags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.errors import InputError
from umauc_lightning.stores import Kind, Store, TensorStore, as_store

# Equal rows are copies of one individual only where chance seldom makes them. With few distinct rows,
# or with many that recur across bags, as a few categorical columns give, they are different individuals.
_FEWEST_DISTINCT_ROWS = 40
_MOST_RECURRING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Bags:
    """Unlabelled rows in ordered bags. Bag 0 has the most positives.

    Attributes:
        features: the samples, each stored once.
        source: (N,) for each row, its index in ``features``. A sample may be in several bags.
        bag: (N,) for each row, its bag, from 0 to m − 1 with none left out.
        unit: (N,) for each row, the index in ``features`` of its first copy. A split never parts a unit.
    """

    features: Store
    source: Tensor
    bag: Tensor
    unit: Tensor

    def __post_init__(self) -> None:
        if self.source.shape != self.bag.shape:
            raise InputError(f"{len(self.source)} rows were given {len(self.bag)} bag numbers.")
        if len(self.sizes) < 2:
            raise InputError("Ranking needs at least 2 bags.")
        if not self.sizes.all():
            raise InputError(f"Bag {int(self.sizes.argmin())} has no rows. Number the bags from 0, with no gaps.")

    @classmethod
    def of_samples(cls, samples: Any, bag: Tensor, source: Tensor | None = None) -> "Bags":
        """Rows that are ``samples[source]``, by default each sample once. Every sample is a unit."""
        features = as_store(samples)
        source = torch.arange(len(features)) if source is None else source
        return cls(features, source, bag, unit=source)

    @classmethod
    def of_rows(cls, rows: Tensor, bag: Tensor, kind: Kind | None = None) -> "Bags":
        """A row for each of ``rows``. Copies within a bag make one unit, so none is held out from its twin."""
        source = torch.arange(len(rows))
        contents = np.fromiter((hash(row.tobytes()) for row in rows.numpy()), np.int64, len(rows))
        _, first, which = np.unique(contents ^ bag.numpy(), return_index=True, return_inverse=True)
        unit, distinct = torch.from_numpy(first[which]), len(np.unique(contents))
        are_copies = distinct >= _FEWEST_DISTINCT_ROWS and 1 - distinct / len(first) < _MOST_RECURRING_SHARE
        return cls(TensorStore(rows, kind), source, bag, unit if are_copies else source)

    def __len__(self) -> int:
        return len(self.bag)

    @cached_property
    def sizes(self) -> Tensor:
        """(m,) rows in each bag."""
        return torch.bincount(self.bag)

    def subset(self, keep: Tensor) -> "Bags":
        """The rows where the (N,) ``keep`` is true, with their bags numbered anew."""
        return Bags(self.features, self.source[keep], self.bag[keep].unique(return_inverse=True)[1], self.unit[keep])

    def hold_out(self, share: float, seed: int, most: int) -> "Split":
        """Set aside about ``share`` of each bag, and about ``most`` rows at most. Every bag keeps a row."""
        share = min(share, most / len(self))
        generator = torch.Generator().manual_seed(seed)
        shuffled = torch.randperm(len(self), generator=generator)
        # One row stands for each unit; taking every (1/share)th of them, bag by bag, stratifies.
        delegate = torch.full((len(self.features),), len(self))
        delegate.scatter_reduce_(0, self.unit[shuffled], torch.arange(len(self)), "amin")
        delegates = shuffled[delegate[delegate < len(self)].sort().values]
        delegates = delegates[self.bag[delegates].argsort(stable=True)]
        quota = (torch.arange(len(delegates) + 1, dtype=torch.float64) * share + 0.5).floor()
        held_unit = torch.zeros(len(self.features), dtype=torch.bool)
        held_unit[self.unit[delegates[quota.diff() > 0]]] = True
        emptied = torch.bincount(self.bag[~held_unit[self.unit]], minlength=len(self.sizes)) == 0
        held_unit[self.unit[emptied[self.bag]]] = False
        held = held_unit[self.unit]
        return Split(
            training=Bags(self.features, self.source[~held], self.bag[~held], self.unit[~held]),
            held_out=Rows(self.source[held], self.bag[held], self.unit[held]),
        )


class Rows(NamedTuple):
    """Some rows of a `Bags`, to score and not to train on. Bags may be missing from them."""

    source: Tensor
    bag: Tensor
    unit: Tensor

    def without_copies(self) -> "Rows":
        """Less the rows that `Bags.of_rows` found to repeat another."""
        is_first = self.source == self.unit
        return Rows(self.source[is_first], self.bag[is_first], self.unit[is_first])


class Split(NamedTuple):
    training: Bags
    held_out: Rows


class Batch(NamedTuple):
    """One step's rows, on the training device.

    Attributes:
        features: (N, C, H, W) or (N, D), standardised, and augmented if that is on.
        clean: the same rows without augmentation.
        bag: (N,) each row's bag.
        surrogate: (N, K) the ordered surrogate labels.
        source: (N,) each row's index in the bags' ``features``; None for the rows of a plain DataLoader.
    """

    features: Tensor
    clean: Tensor
    bag: Tensor
    surrogate: Tensor
    source: Tensor | None
