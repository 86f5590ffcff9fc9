"""Random affine maps of a whole batch, on the training device."""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from umauc_lightning.core.settings import checked


@checked("augment.")
@dataclass(frozen=True)
class RandomAffine:
    """Each image gets its own map, with every amount drawn uniformly up to these limits.

    Attributes:
        rotate: degrees.
        scale: relative stretch, for each axis on its own.
        shear: sideways slide for each unit of height.
        shift: share of the image's side.
        flip: mirror half of the images. For photographs, not for writing.
    """

    rotate: Annotated[float, "[0, 180]"] = 12.0
    scale: Annotated[float, "[0, 1)"] = 0.15
    shear: Annotated[float, "[0, 1)"] = 0.15
    shift: Annotated[float, "[0, 1)"] = 0.08
    flip: bool = False

    def __call__(self, images: Tensor) -> Tensor:
        """(N, C, H, W) floats → the same shape."""
        count, _, height, width = images.shape
        turn, wide, tall, slide, right, down, mirror = torch.rand(7, count, device=images.device) * 2 - 1
        angle = turn * math.radians(self.rotate)
        cos, sin, shear = angle.cos(), angle.sin(), slide * self.shear
        wide, tall = 1 + wide * self.scale, 1 + tall * self.scale
        if self.flip:
            wide = wide.copysign(mirror)
        aspect = height / width  # The grid runs from −1 to 1 on both axes, whatever their lengths.
        x_row = [wide * cos, tall * (shear * cos - sin) * aspect, 2 * self.shift * right]
        y_row = [wide * sin / aspect, tall * (shear * sin + cos), 2 * self.shift * down]
        maps = torch.stack(x_row + y_row, 1).view(count * 2, 3)
        # One matrix product for all grids: several times faster on a CPU than affine_grid.
        xs, ys = ((torch.arange(side, device=images.device) * 2 + 1) / side - 1 for side in (width, height))
        points = torch.stack([xs.repeat(height), ys.repeat_interleave(width), xs.new_ones(height * width)])
        with torch.autocast(images.device.type, enabled=False):
            grid = (maps @ points).view(count, 2, height, width).permute(0, 2, 3, 1)
        # Interpolating would blur every training image, and no test image.
        moved = functional.grid_sample(images, grid, mode="nearest", padding_mode="border", align_corners=False)
        return moved.contiguous(memory_format=torch.channels_last)
