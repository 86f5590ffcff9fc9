"""A user's own `Method`, on the network and the recipe that `auto` would train by gradient steps."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.analyst.learners.base import GradientLearner
from umauc_lightning.analyst.learners.cnn import CNNLearner
from umauc_lightning.analyst.learners.two_layer import TwoLayerLearner
from umauc_lightning.core.bags import Bags, Split
from umauc_lightning.methods.base import Method
from umauc_lightning.training.fit import BagSource


@dataclass(frozen=True)
class OwnMethodLearner(GradientLearner):
    """``rates`` are the (G,) groups', and reach the method only if it ``needs`` priors or proportions."""

    prototype: Method
    rates: np.ndarray | None

    def method(self) -> Method:
        return copy.deepcopy(self.prototype)  # Each training starts afresh, and the user's object stays as it was.

    def bag_source(self, bags: Bags | Split) -> BagSource | Bags | Split:
        if self.rates is None:
            return bags
        training = bags.training if isinstance(bags, Split) else bags
        assert self.settings.group is not None
        by_bag = np.zeros(len(training.sizes), np.float32)
        by_bag[training.bag.numpy()] = self.rates[self.settings.group[training.source.numpy()]]
        return _RatedBags(bags, torch.from_numpy(by_bag))


class OwnMethodOnRows(OwnMethodLearner, TwoLayerLearner):
    pass


class OwnMethodOnImages(OwnMethodLearner, CNNLearner):
    pass


@dataclass(frozen=True)
class _RatedBags:
    rows: Bags | Split
    rates: Tensor

    def bags(self) -> Bags | Split:
        return self.rows

    def priors(self) -> Tensor:
        return self.rates

    proportions = priors
