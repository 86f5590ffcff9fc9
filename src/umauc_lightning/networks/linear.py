"""No hidden layer at all."""

import math

from torch import Tensor

from umauc_lightning.networks.backbone import Backbone


class Linear(Backbone):
    """Hands the flattened input to the heads, which makes the score linear in it."""

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.width = math.prod(input_shape)

    def forward(self, x: Tensor) -> Tensor:
        # Without this, the learning rates that suit the other backbones overshoot on raw pixels.
        return x.flatten(1) * min(1.0, 8 / math.sqrt(self.width))
