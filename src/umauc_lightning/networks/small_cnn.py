"""A convolutional network that a CPU can train."""

from torch import Tensor, nn

from umauc_lightning.errors import require_integer
from umauc_lightning.networks.backbone import Backbone, image_channels


class SmallCNN(Backbone):
    """Four 3×3 convolutions with BatchNorm, pooled after the first two, then a global average. Any image size."""

    def __init__(self, input_shape: tuple[int, ...], channels: int = 24) -> None:
        super().__init__()
        require_integer("backbone.channels", channels, 1)
        widths = [image_channels(input_shape, "The small CNN"), channels, 2 * channels, 4 * channels, 4 * channels]
        self.width = widths[-1]
        self.layers = nn.Sequential()
        for index in range(4):
            self.layers.append(nn.Conv2d(widths[index], widths[index + 1], 3, padding=1, bias=False))
            if index < 2:  # Pooling first leaves BatchNorm and ReLU a quarter of the work.
                self.layers.append(nn.MaxPool2d(2, ceil_mode=True))
            self.layers.extend([nn.BatchNorm2d(widths[index + 1]), nn.ReLU(inplace=True)])

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).mean((2, 3))
