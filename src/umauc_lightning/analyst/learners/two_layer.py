"""For tables whose columns interact: two hidden layers."""

from dataclasses import replace

from umauc_lightning.analyst.learners.base import GradientLearner
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.methods.umauc_plus import UmAUCPlus
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.table import TableNetwork
from umauc_lightning.training.options import Recipe


class TwoLayerLearner(GradientLearner):
    network = "a two-layer network"

    def method(self) -> Method:
        if self.method_name == "umauc_plus":
            return UmAUCPlus(lr=5e-3, weight_decay=3.0)
        return UmAUCAdamW(lr=5e-3, weight_decay=0.3)

    def architecture(self) -> Architecture:
        return Architecture(TableNetwork, {"level_shares": self.settings.level_shares, "depth": 2})

    def recipe(self, rows: int) -> Recipe:
        return replace(self._sized_recipe(rows, steps=600, largest_batch=512, fewest_epochs=3), average=1.0)
