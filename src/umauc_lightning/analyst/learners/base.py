"""A learner: one way from bags to a scorer."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch

from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.analyst.learners.splits import SELECTION_SHARE, split_for_selection
from umauc_lightning.core.bags import Bags, Split
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.training.fit import BagSource, Fitted, fit
from umauc_lightning.training.options import Hardware, Recipe
from umauc_lightning.training.selection import HeldOut

log = logging.getLogger(__name__)
_SMALLEST_BATCH, _FEWEST_STEPS_PER_EPOCH = 32, 8


@dataclass(frozen=True)
class Settings:
    """What every learner is told.

    Attributes:
        epochs: the most to train for; None leaves it to the learner, up to ``most_epochs``.
        level_shares: for each category column of a table, each code's share of the rows.
        number_widths: for each number column of a table, how many inputs it has.
        vector_widths: likewise for each embedding, of a text column or of images.
        group: each sample's group, which tells tied groups apart; None makes each bag a group.
        weights: each sample's survey weight.
    """

    seed: int
    epochs: int | None = None
    most_epochs: int = 60
    hardware: Hardware | None = None
    level_shares: Sequence[Sequence[float]] = ()
    number_widths: Sequence[int] = ()
    vector_widths: Sequence[int] = ()
    group: np.ndarray | None = None
    weights: np.ndarray | None = None

    def basis(self, bags: Bags) -> Basis:
        return Basis(bags.features, bags.source, self.number_widths, self.level_shares, self.vector_widths)

    def members(self, bags: Bags) -> Membership:
        rows = bags.source.numpy()
        group = bags.bag.numpy() if self.group is None else self.group[rows]
        return Membership.of(group, None if self.weights is None else self.weights[rows])


@dataclass(frozen=True)
class Trial:
    """A trained model, and the recipe that it was trained by, if it took gradient steps."""

    fitted: Fitted
    recipe: Recipe | None


@dataclass(frozen=True)
class Learner(ABC):
    """``method_name`` and ``network`` name it to the user.

    One that needs more than the order declares a field for the `Knowledge`. No other is given it.
    """

    network: ClassVar[str]
    is_additive: ClassVar[bool] = False
    method_name: str
    settings: Settings

    @property
    def name(self) -> str:
        return f"{self.method_name} with {self.network}"

    @abstractmethod
    def train(self, bags: Bags, split: Split | None) -> Trial:
        """Learn from ``bags``. With a ``split`` of them, its held-out rows may only steer the training."""

    @abstractmethod
    def refit(self, bags: Bags, trial: Trial) -> Fitted:
        """Learn again, from more rows than ``trial`` had."""


class GradientLearner(Learner):
    """A method, a network and a training recipe that suit one another."""

    @abstractmethod
    def method(self) -> Method: ...

    @abstractmethod
    def architecture(self) -> Architecture: ...

    @abstractmethod
    def recipe(self, rows: int) -> Recipe: ...

    def train(self, bags: Bags, split: Split | None) -> Trial:
        """Keep the epoch that the held-out rows of ``split`` choose; with no split, train on ``bags`` to the end."""
        recipe = self.recipe(len(bags))
        if split is None:
            return Trial(self._fit(bags, recipe), recipe)
        return Trial(self._fit(split, replace(recipe, selection=HeldOut(share=SELECTION_SHARE))), recipe)

    def refit(self, bags: Bags, trial: Trial) -> Fitted:
        """Train again on more rows than ``trial`` had. A network still needs some held out, to stop overfitting."""
        return self.train(bags, split_for_selection(bags, self.settings.seed)).fitted

    def _fit(self, source: Bags | Split, recipe: Recipe) -> Fitted:
        if (weights := self.settings.weights) is not None:
            if isinstance(source, Split):
                source = Split(_resampled(source.training, weights), source.held_out)
            else:
                source = _resampled(source, weights)
        parts = self.bag_source(source), self.method(), self.architecture(), recipe, self.settings.hardware
        return fit(*parts, progress=log.isEnabledFor(logging.INFO))

    def bag_source(self, bags: Bags | Split) -> BagSource | Bags | Split:
        """The bags, with whatever more the method needs to know of them."""
        return bags

    def _sized_recipe(self, rows: int, *, steps: int, largest_batch: int, fewest_epochs: int) -> Recipe:
        """Enough epochs for about ``steps`` steps, and batches small enough to give an epoch several."""
        batch_size = min(largest_batch, max(_SMALLEST_BATCH, rows // _FEWEST_STEPS_PER_EPOCH))
        epochs = min(max(math.ceil(steps * batch_size / rows), fewest_epochs), self.settings.most_epochs)
        return Recipe(epochs=self.settings.epochs or epochs, batch_size=batch_size, seed=self.settings.seed)


def _resampled(bags: Bags, weights: np.ndarray) -> Bags:
    """Each bag at its own size, with its rows repeated in proportion to their weights (systematic resampling)."""
    order = bags.bag.argsort(stable=True)
    bag, weight = bags.bag[order], torch.from_numpy(weights)[bags.source[order]]
    expected = weight * (bags.sizes / torch.bincount(bag, weight))[bag]
    rows = order[torch.searchsorted(expected.cumsum(0), torch.arange(len(bag)) + 0.5)]
    return Bags(bags.features, bags.source[rows], bags.bag[rows], bags.unit[rows])
