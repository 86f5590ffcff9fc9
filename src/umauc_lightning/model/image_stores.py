"""Images that are read or resized only as they are taken, so that memory holds one batch of their pixels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from umauc_lightning.core.stores import Store
from umauc_lightning.errors import InputError
from umauc_lightning.tables.image_files import ImageFormat, in_format, read_images


class FormattedImages(Store):
    """(H, W, C) uint8 images in one ``form``."""

    kind = "images"

    def __init__(self, form: ImageFormat) -> None:
        self.form, self.row_shape = form, (form.height, form.width, form.channels)


class ImageFiles(FormattedImages):
    def __init__(self, paths: Sequence[Path], form: ImageFormat) -> None:
        super().__init__(form)
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, indices: Tensor) -> Tensor:
        return torch.from_numpy(read_images([self.paths[index] for index in indices.tolist()], self.form))


class ResizedImages(FormattedImages):
    """The uint8 images of another store, brought to ``form`` just as their files would be."""

    def __init__(self, images: Store, form: ImageFormat) -> None:
        super().__init__(form)
        self.images = images

    def __len__(self) -> int:
        return len(self.images)

    def take(self, indices: Tensor) -> Tensor:
        pictures = (Image.fromarray(pixels) for pixels in self.images.take(indices).squeeze(3).numpy())
        resized = np.array([in_format(picture, self.form) for picture in pictures], np.uint8)
        return torch.from_numpy(resized.reshape(-1, *self.row_shape))


def resized(images: Store, side: int, channels: int, crop: float = 1.0, resample: str = "bicubic") -> FormattedImages:
    """The same images as squares. Files are read at that size, and not enlarged from a smaller one."""
    form = ImageFormat(side, side, channels, crop, resample, on_white=True)
    if isinstance(images, ImageFiles):
        return ImageFiles(images.paths, replace(form, levels=images.form.levels))
    if images.kind != "images" or images.first().dtype != torch.uint8:
        raise InputError("A pretrained backbone takes image files or uint8 images, and does its own preprocessing.")
    return ResizedImages(images, form)
