"""A learner: a method, a network and a training recipe that suit one another."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from umauc_lightning.bags import Bags, Split
from umauc_lightning.learners.splits import SELECTION_SHARE, split_for_selection
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.training.fit import Fitted, fit
from umauc_lightning.training.options import Recipe
from umauc_lightning.training.selection import HeldOut

log = logging.getLogger(__name__)
_SMALLEST_BATCH, _FEWEST_STEPS_PER_EPOCH, _MOST_EPOCHS = 32, 8, 60


@dataclass(frozen=True)
class Settings:
    """What every learner is told.

    Attributes:
        epochs: the most to train for; None leaves it to the learner.
        level_shares: for each category column of a table, each code's share of the rows.
    """

    seed: int
    epochs: int | None = None
    level_shares: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class Trial:
    """A trained model, and the recipe that it was trained by."""

    fitted: Fitted
    recipe: Recipe


@dataclass(frozen=True)
class Learner(ABC):
    """``method_name`` and ``network`` name it to the user."""

    network: ClassVar[str]
    method_name: str
    settings: Settings

    @abstractmethod
    def method(self) -> Method: ...

    @abstractmethod
    def architecture(self) -> Architecture: ...

    @abstractmethod
    def recipe(self, rows: int) -> Recipe: ...

    @property
    def name(self) -> str:
        return f"{self.method_name} with {self.network}"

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
        return fit(source, self.method(), self.architecture(), recipe, progress=log.isEnabledFor(logging.INFO))

    def _sized_recipe(self, rows: int, *, steps: int, largest_batch: int, fewest_epochs: int) -> Recipe:
        """Enough epochs for about ``steps`` steps, and batches small enough to give an epoch several."""
        batch_size = min(largest_batch, max(_SMALLEST_BATCH, rows // _FEWEST_STEPS_PER_EPOCH))
        epochs = min(max(math.ceil(steps * batch_size / rows), fewest_epochs), _MOST_EPOCHS)
        return Recipe(epochs=self.settings.epochs or epochs, batch_size=batch_size, seed=self.settings.seed)
