"""The residual network for CIFAR."""

from torch import Tensor, nn
from torch.nn import functional

from umauc_lightning.networks.backbone import Backbone, image_channels


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.added_channels = outputs - inputs
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride=2 if self.added_channels else 1, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added_channels)) if self.added_channels else x
        return self.residual(x).add_(shortcut).relu_()


class ResNet32(Backbone):
    """He et al. (2016), section 4.2: 3 × 5 blocks of 16, 32 and 64 channels, with zero-padded shortcuts."""

    width = 64

    def __init__(self, input_shape: tuple[int, ...]) -> None:
        super().__init__()
        channels = [16] * 6 + [32] * 5 + [64] * 5
        self.layers = nn.Sequential(
            nn.Conv2d(image_channels(input_shape, "ResNet-32"), 16, 3, padding=1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            *map(_Block, channels, channels[1:]),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x).mean((2, 3))
