"""A convolutional network that a CPU can train."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from umauc_lightning.core.settings import Count, checked
from umauc_lightning.errors import InputError
from umauc_lightning.networks.backbone import Backbone, image_channels

_NOISE_FLOOR = 0.01  # Added to each variance, so that no direction is stretched more than tenfold.


class WhitenedConv(nn.Conv2d):
    """A 3×3 convolution of whitened patches.

    Nearby pixels are so alike that plain filters learn edges and colours slowly. The whitening is
    multiplied into the filters, so it costs nothing for each image.
    """

    whitening: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)
        self.register_buffer("whitening", torch.eye(9 * inputs))

    def adapt(self, images: Tensor) -> None:
        patches = functional.unfold(functional.pad(images, (1, 1, 1, 1), "replicate"), 3).transpose(1, 2).flatten(0, 1)
        variances, axes = torch.linalg.eigh((patches.T @ patches).double() / len(patches))
        self.whitening.copy_(axes / (variances + _NOISE_FLOOR).sqrt() @ axes.T)

    def forward(self, x: Tensor) -> Tensor:
        filters = (self.weight.flatten(1) @ self.whitening).view(self.weight.shape)
        # Unlike contiguous(), to() also restrides filters of one channel, and the later layers follow suit.
        return functional.conv2d(x, filters.to(memory_format=torch.channels_last), padding=1)


@checked("backbone.")
class SmallCNN(Backbone):
    """Four 3×3 convolutions with BatchNorm, then a global average. Any image size.

    Args:
        pools: how many of the convolutions are followed by pooling, after which the width doubles.
        whiten: whiten the patches that the first convolution sees.
    """

    def __init__(
        self, input_shape: tuple[int, ...], channels: Count = 24, *, pools: Annotated[int, 0], whiten: bool
    ) -> None:
        super().__init__()
        if pools > 3:
            raise InputError(f"backbone.pools must be at most 3, got {pools}.")
        widths = [image_channels(input_shape, "The small CNN"), *(channels << min(index, pools) for index in range(4))]
        self.width = widths[-1]
        self.layers = nn.Sequential()
        for index in range(4):
            sizes = widths[index], widths[index + 1]
            is_whitened = whiten and index == 0
            self.layers.append(WhitenedConv(*sizes) if is_whitened else nn.Conv2d(*sizes, 3, padding=1, bias=False))
            if index < pools:  # Pooling first leaves BatchNorm and ReLU a quarter of the work.
                self.layers.append(nn.MaxPool2d(2, ceil_mode=True))
            self.layers.extend([nn.BatchNorm2d(sizes[1]), nn.ReLU(inplace=True)])

    def adapt(self, images: Tensor) -> None:
        if isinstance(self.layers[0], WhitenedConv):
            self.layers[0].adapt(images)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).mean((2, 3))
