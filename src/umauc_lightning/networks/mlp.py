"""The paper's five-layer perceptron."""

import math
from typing import Annotated

from torch import Tensor, nn

from umauc_lightning.core.settings import Count, checked
from umauc_lightning.networks.backbone import Backbone
from umauc_lightning.networks.dropout import Dropout


@checked("backbone.")
class MLP(Backbone):
    """Um-SSC's network (Lu et al. 2021); the heads are its fifth layer.

    Each hidden layer is a bias-free Linear, BatchNorm and ReLU, with dropout after all but the last.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        width: Count = 300,
        depth: Count = 4,
        dropout: Annotated[float, "[0, 0.99]"] = 0.2,
    ) -> None:
        super().__init__()
        self.width = width
        self.layers = nn.Sequential(nn.Flatten())
        for index in range(depth):
            inputs = width if index else math.prod(input_shape)
            self.layers.extend([nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(inplace=True)])
            if index < depth - 1:
                self.layers.append(Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)
