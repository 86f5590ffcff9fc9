"""The paper's five-layer perceptron."""

import math

from torch import Tensor, nn

from umauc_lightning.errors import require_integer, require_number
from umauc_lightning.networks.backbone import Backbone
from umauc_lightning.networks.dropout import Dropout


class MLP(Backbone):
    """Um-SSC's network (Lu et al. 2021); the heads are its fifth layer.

    Each hidden layer is a bias-free Linear, BatchNorm and ReLU, with dropout after all but the last.
    """

    def __init__(self, input_shape: tuple[int, ...], width: int = 300, depth: int = 4, dropout: float = 0.2) -> None:
        super().__init__()
        require_integer("backbone.width", width, 1)
        require_integer("backbone.depth", depth, 1)
        require_number("backbone.dropout", dropout, "[0, 0.99]")
        self.width = width
        self.layers = nn.Sequential(nn.Flatten())
        for index in range(depth):
            inputs = width if index else math.prod(input_shape)
            self.layers.extend([nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(inplace=True)])
            if index < depth - 1:
                self.layers.append(Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)
