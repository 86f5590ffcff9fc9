"""What a weak method may see: rows, the bag of each, and the order of the bags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.core.stores import Kind, Selection, Store, TensorStore, as_store
from umauc_lightning.errors import InputError

# Equal rows are copies of one individual only where chance seldom makes them. With few distinct rows,
# or with many that recur across bags, as a few categorical columns give, they are different individuals.
_FEWEST_DISTINCT_ROWS = 40
_MOST_RECURRING_SHARE = 0.1
_MOST_HELD_OUT = 50_000
# Of a few large groups none can be spared, and some rows hardly move a large group's share of positives.
_MANY_GROUPS, _FEWEST_GROUPS, _SMALL_GROUP = 20, 5, 100
_FEWEST_UNSEEN_SHARE = 0.1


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

    def anonymous(self) -> tuple["Bags", Tensor]:
        """The same rows, each as a sample of its own, shuffled within the bags; and (N,) each row's new index.

        A sample's place in its file, and the number of its copies, can both give its label away.
        """
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(0))
        order = order[self.bag[order].argsort(stable=True)]
        return Bags.of_samples(Selection(self.features, self.source[order]), self.bag[order]), order.argsort()

    def hold_out(self, share: float, seed: int, most: int) -> "Split":
        return self.split(self._some_of_each_bag(share, seed, most))

    def split(self, held: Tensor) -> "Split":
        """Hold out the rows where the (N,) ``held`` is true. One with a copy among the others is in neither part."""
        unseen = self._unseen(held)
        return Split(self.subset(~held), Rows(self.source[unseen], self.bag[unseen], self.unit[unseen]))

    def _unseen(self, held: Tensor) -> Tensor:
        return held & ~torch.isin(self.unit, self.unit[~held])

    def rows_to_hold_out(self, share: float, seed: int, group: Tensor | None) -> Tensor:
        """(N,) true for whole ones of the (N,) ``group`` where they can be spared, and else for some of each bag."""
        whole = None if group is None else self._whole_groups(group, share, seed)
        return self._some_of_each_bag(share, seed, _MOST_HELD_OUT) if whole is None else whole

    def _whole_groups(self, group: Tensor, share: float, seed: int) -> Tensor | None:
        """(N,) the rows of about ``share`` of the groups, spread over the order. None if the groups cannot be spared.

        The share of positives of a group that is held out in part would count the held-out labels.
        """
        names, group = group.unique(return_inverse=True)
        if len(names) < (_FEWEST_GROUPS if len(self) < _SMALL_GROUP * len(names) else _MANY_GROUPS):
            return None
        held = self._spread_over_the_order(group, share, seed)
        unseen = self._unseen(held)
        has_two_orders = min(len(self.bag[rows].unique()) for rows in (unseen, ~held)) >= 2
        return held if has_two_orders and unseen.sum() >= _FEWEST_UNSEEN_SHARE * held.sum() else None

    def _spread_over_the_order(self, group: Tensor, share: float, seed: int) -> Tensor:
        count, generator = int(group.max()) + 1, torch.Generator().manual_seed(seed)
        bag_of_group = torch.zeros(count, dtype=torch.long).scatter_(0, group, self.bag)
        shuffled = torch.randperm(count, generator=generator)
        in_order = shuffled[bag_of_group[shuffled].argsort(stable=True)]
        wanted = max(2, round(min(share, _MOST_HELD_OUT / len(self)) * count))
        places = (torch.arange(wanted) * count + torch.randint(count, (), generator=generator)) // wanted
        return torch.isin(group, in_order[places])

    def reserving_whole_bags(self, share: float, seed: int) -> "ReservedBags":
        if len(self.sizes) < 4:
            raise InputError(f"Holding whole bags out takes at least 4 bags, and there are {len(self.sizes)}.")
        held = self._spread_over_the_order(self.bag, share, seed)
        return ReservedBags(self.features, self.source, self.bag, self.unit, held, scores_copies=True)

    def _some_of_each_bag(self, share: float, seed: int, most: int) -> Tensor:
        """(N,) true for about ``share`` of each bag, and about ``most`` rows at most. Every bag keeps a row."""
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
        return held_unit[self.unit]


@dataclass(frozen=True, eq=False)
class ReservedBags(Bags):
    """Bags whose maker has chosen the rows to hold out: those where the (N,) ``reserved`` is true.

    With ``scores_copies``, rows that training also has stay among them, so that their bags keep their proportions.
    """

    reserved: Tensor
    scores_copies: bool = False

    def _unseen(self, held: Tensor) -> Tensor:
        return held if self.scores_copies else super()._unseen(held)


class Rows(NamedTuple):
    """Some rows of a `Bags`, to score and not to train on. Bags may be missing from them."""

    source: Tensor
    bag: Tensor
    unit: Tensor


class Split(NamedTuple):
    training: Bags
    held_out: Rows


class Batch(NamedTuple):
    """One step's rows, on the training device.

    Attributes:
        features: (N, C, H, W) or (N, D), standardised, and augmented if that is on.
        clean: the same rows without augmentation.
        bag: (N,) each row's bag, where 0 has the most positives.
        surrogate: (N, K) the ordered surrogate labels.
        source: (N,) each row's index in ``task.bags.features``, for state kept by sample. None with a plain loader.
    """

    features: Tensor
    clean: Tensor
    bag: Tensor
    surrogate: Tensor
    source: Tensor | None
