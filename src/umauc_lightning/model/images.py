"""Images as a network's rows. They are read or resized only as they are taken, so memory holds one batch of them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from umauc_lightning.core.stores import MOST_CHANNELS, Store, TensorStore, as_tensor
from umauc_lightning.errors import InputError
from umauc_lightning.tables.image_files import ImageFormat, ImagePaths, in_format, read_images


def _has_image_shape(array: np.ndarray) -> bool:
    return 0 not in array.shape[1:] and (array.ndim == 3 or (array.ndim == 4 and array.shape[3] <= MOST_CHANNELS))


def are_pixels(array: np.ndarray) -> bool:
    """Whether `as_images` takes it."""
    if not _has_image_shape(array) or array.dtype.kind not in "iuf":
        return False
    return array.dtype == np.uint8 or bool(((array >= 0) & (array <= 255) & (array % 1 == 0)).all())


def as_images(images: Any, what: str = "The images") -> Tensor:
    """N×H×W or N×H×W×C pixel values from 0 to 255 → (N, H, W, C) uint8, without a copy where possible."""
    array = np.asarray(images)
    if not _has_image_shape(array):
        raise InputError(f"{what} must be N×H×W, or N×H×W×C with up to 4 channels last; got shape {array.shape}.")
    if not are_pixels(array):
        raise InputError(f"{what} must be uint8, whole numbers from 0 to 255; got other {array.dtype} values.")
    array = np.require(array, np.uint8, ["C"])
    return as_tensor(array if array.ndim == 4 else array[..., None])


@dataclass(frozen=True)
class ImageEncoder(ImageFormat):
    """uint8 images of one size. Image files are brought to it as they are read, and arrays if it ``resizes``."""

    resizes: bool = False

    def __post_init__(self) -> None:
        low, high = self.levels or (0, 1)
        if not (0 < self.crop <= 1 and low < high and self.interpolation.upper() in Image.Resampling.__members__):
            raise ValueError("the crop, the levels or the interpolation of its images is unusable")

    @classmethod
    def of(cls, images: Store, resizes: bool = False) -> "ImageEncoder":
        if isinstance(images, FormattedImages):
            return cls(**asdict(images.form), resizes=resizes)
        return cls(*images.row_shape[:3])  # type: ignore[arg-type]

    def encode(self, x: Any) -> Tensor:
        images = self.store(x)
        return images.take(torch.arange(len(images)))

    def store(self, x: Any) -> Store:
        """The rows of `encode`, to be taken a few at a time."""
        if files := ImagePaths.among(x):
            return ImageFiles(files.paths, self)
        if np.shape(x)[1:] == (self.channels, self.height, self.width) and self.width > MOST_CHANNELS:
            x = np.moveaxis(np.asarray(x), 1, 3)  # As the train command takes them too.
        images = as_images(x)
        if self.resizes:
            if np.ndim(x) == 3 and images.shape[2] in (3, 4):
                raise InputError(f"An array of shape {np.shape(x)} looks like one colour image. Pass a list of them.")
            return ResizedImages(TensorStore(images), self)
        if images.shape[1:] != (shape := (self.height, self.width, self.channels)):
            expected = "×".join(map(str, shape[:2] if self.channels == 1 else shape))
            raise InputError(f"The model takes images of N×{expected}; got shape {np.shape(x)}.")
        return TensorStore(images)

    def example_row(self) -> Tensor:
        return torch.zeros(1, self.height, self.width, self.channels, dtype=torch.uint8)

    def to_json(self) -> dict[str, Any]:
        return {"kind": "images", **asdict(self)}

    def write_files(self, folder: Path) -> None:
        pass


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
