"""What a weak method may see: rows, the bag of each, and the order of the bags."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from umauc_lightning.errors import InputError


@dataclass(frozen=True, eq=False)
class Bags:
    """Unlabelled rows in ordered bags. Bag 0 has the most positives.

    Attributes:
        features: (S, H, W, C) uint8 images or (S, D) float32 rows, each stored once.
        source: (N,) for each row, its index in ``features``. An image may be in several bags.
        bag: (N,) for each row, its bag, from 0 to m − 1 with none left out.
    """

    features: Tensor
    source: Tensor
    bag: Tensor

    def __post_init__(self) -> None:
        if self.source.shape != self.bag.shape:
            raise InputError(f"{len(self.source)} rows were given {len(self.bag)} bag numbers.")
        if len(self.sizes) < 2:
            raise InputError("Ranking needs at least 2 bags.")
        if not self.sizes.all():
            raise InputError(f"Bag {int(self.sizes.argmin())} has no rows.")

    @classmethod
    def of_rows(cls, features: Tensor, bag: Tensor) -> "Bags":
        """One row of ``features`` for each row. Copies of a row within a bag get the first as their source.

        So a duplicated record is never held out from its twin. Where rows repeat across bags too, as
        with a few categorical columns, they are taken to be different individuals.
        """
        rows = enumerate(zip(bag.tolist(), features.flatten(1).numpy(), strict=True))
        first: dict[tuple[int, int], int] = {}
        source = torch.tensor([first.setdefault((number, hash(row.tobytes())), index) for index, (number, row) in rows])
        patterns = len({content for _, content in first})
        repeats_across_bags = 1 - patterns / max(1, len(first))
        return cls(features, source if repeats_across_bags < 0.1 and patterns >= 40 else torch.arange(len(bag)), bag)

    def __len__(self) -> int:
        return len(self.bag)

    @cached_property
    def sizes(self) -> Tensor:
        """(m,) rows in each bag."""
        return torch.bincount(self.bag)

    def hold_out(self, share: float, seed: int, most: int) -> tuple["Bags", "Rows"]:
        """Set aside about ``share`` of each bag, and about ``most`` rows at most.

        The split is by source row, so no image is on both sides. Every bag keeps a row.
        """
        share = min(share, most / len(self))
        generator = torch.Generator().manual_seed(seed)
        shuffled = torch.randperm(len(self), generator=generator)
        # One row stands for each source; taking every (1/share)th of them, bag by bag, stratifies.
        delegate = torch.full((len(self.features),), len(self))
        delegate.scatter_reduce_(0, self.source[shuffled], torch.arange(len(self)), "amin")
        delegates = shuffled[delegate[delegate < len(self)].sort().values]
        delegates = delegates[self.bag[delegates].argsort(stable=True)]
        quota = (torch.arange(len(delegates) + 1, dtype=torch.float64) * share + 0.5).floor()
        held_source = torch.zeros(len(self.features), dtype=torch.bool)
        held_source[self.source[delegates[quota.diff() > 0]]] = True
        emptied = torch.bincount(self.bag[~held_source[self.source]], minlength=len(self.sizes)) == 0
        held_source[self.source[emptied[self.bag]]] = False
        held = held_source[self.source]
        return Bags(self.features, self.source[~held], self.bag[~held]), Rows(self.source[held], self.bag[held])


class Rows(NamedTuple):
    """Some rows of a `Bags`, to score and not to train on. Bags may be missing from them."""

    source: Tensor
    bag: Tensor


class Batch(NamedTuple):
    """One step's rows, on the training device.

    Attributes:
        features: (N, C, H, W) or (N, D), standardised, and augmented if that is on.
        clean: the same rows without augmentation.
        bag: (N,) each row's bag.
        surrogate: (N, K) the ordered surrogate labels.
        source: (N,) each row's index in the bags' ``features``.
    """

    features: Tensor
    clean: Tensor
    bag: Tensor
    surrogate: Tensor
    source: Tensor
