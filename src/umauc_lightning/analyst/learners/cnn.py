"""For images: a small CNN, with augmentation."""

from dataclasses import replace

from umauc_lightning.analyst.learners.base import GradientLearner
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.methods.umauc_plus import UmAUCPlus
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.small_cnn import SmallCNN
from umauc_lightning.training.augmentation import RandomAffine
from umauc_lightning.training.options import Recipe


class CNNLearner(GradientLearner):
    network = "a small CNN"

    def method(self) -> Method:
        return UmAUCPlus() if self.method_name == "umauc_plus" else UmAUCAdamW()

    def architecture(self) -> Architecture:
        return Architecture(SmallCNN, {"pools": 3, "whiten": True})

    def recipe(self, rows: int) -> Recipe:
        sized = self._sized_recipe(rows, steps=1000, largest_batch=128, fewest_epochs=10)
        return replace(sized, augment=RandomAffine(), average=1.0)
