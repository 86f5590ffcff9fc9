"""For tables: a sum of one term for each column, trained as in the paper. It serves ``method="umauc"``."""

from dataclasses import replace

from umauc_lightning.analyst.learners.base import GradientLearner, Trial
from umauc_lightning.core.bags import Bags
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.table import TableNetwork
from umauc_lightning.training.fit import Fitted
from umauc_lightning.training.options import Recipe


class AdditiveLearner(GradientLearner):
    network = "an additive model"
    is_additive = True

    def method(self) -> Method:
        return UmAUCAdamW(lr=0.01, weight_decay=3.0)

    def architecture(self) -> Architecture:
        return Architecture(TableNetwork, {"level_shares": self.settings.level_shares, "depth": 0})

    def recipe(self, rows: int) -> Recipe:
        return self._sized_recipe(rows, steps=300, largest_batch=512, fewest_epochs=3)

    def refit(self, bags: Bags, trial: Trial) -> Fitted:
        """Its weight decay, not its stopping point, keeps it from overfitting, so no row need be held out."""
        assert trial.recipe is not None
        return self._fit(bags, replace(trial.recipe, epochs=trial.fitted.epoch))
