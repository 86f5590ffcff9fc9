"""The LightningDataModule: bags from a source, their surrogate labels, and batches."""

from typing import Protocol

import torch
from lightning.pytorch import LightningDataModule
from torch import Tensor

from umauc_lightning.bags import Bags, Rows, Split
from umauc_lightning.core import head_cuts, surrogate_labels
from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Method, Task
from umauc_lightning.training.batching import Batches
from umauc_lightning.training.options import Recipe

MOST_HELD_OUT = 50_000


class BagSource(Protocol):
    """Where bags come from. A source that knows the truth may add ``priors()`` and ``pure_bags()``."""

    def bags(self) -> Bags: ...


class BagDataModule(LightningDataModule):
    """Asks the source for no more than the method declares that it needs.

    Attributes:
        bags: the rows to train on.
        held_out: the rows that the selection rule set aside, if any.
        labels: (m, K) the ordered surrogate labels of each bag.
    """

    def __init__(self, source: BagSource | Bags | Split, method: Method, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.bags_per_step = recipe, method.bags_per_step
        self.bags, priors = _ask(source.training if isinstance(source, Split) else source, method)
        self.held_out: Rows | None = source.held_out if isinstance(source, Split) else None
        if recipe.selection.share and self.held_out is None:
            self.bags, self.held_out = self.bags.hold_out(recipe.selection.share, recipe.seed, MOST_HELD_OUT)
            if len(self.held_out.bag.unique()) < 2:
                raise InputError("There are too few rows to hold some out for choosing the epoch.")
        self.task = Task(self.bags.sizes, head_cuts(self.bags.sizes, method.max_heads), priors, self.bags)
        self.labels = surrogate_labels(torch.arange(len(self.bags.sizes)), self.task.cuts)

    def train_dataloader(self) -> Batches:
        assert self.trainer is not None
        return Batches(
            self.bags,
            self.labels,
            self.recipe.batch_size,
            self.recipe.seed,
            self.trainer.strategy.root_device,
            self.bags_per_step,
            self.trainer.global_rank,
            self.trainer.world_size,
        )


def _ask(source: BagSource | Bags, method: Method) -> tuple[Bags, Tensor | None]:
    if method.needs == "labels" and hasattr(source, "pure_bags"):
        return source.pure_bags(), None
    bags = source if isinstance(source, Bags) else source.bags()
    if method.needs == "priors" and hasattr(source, "priors"):
        return bags, source.priors()
    if method.needs != "order":
        raise InputError(f"{type(method).__name__} needs true {method.needs}, and only the order is known.")
    return bags, None
