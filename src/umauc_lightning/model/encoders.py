"""Encoders turn raw input into a scorer's rows, and are saved with the model."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, get_args

import numpy as np
import torch
from PIL.Image import Resampling
from torch import Tensor

from umauc_lightning.core.stores import MOST_CHANNELS, Store, TensorStore, as_tensor
from umauc_lightning.errors import InputError
from umauc_lightning.model.array_encoder import ArrayEncoder
from umauc_lightning.model.image_stores import FormattedImages, ImageFiles, ResizedImages
from umauc_lightning.tables.image_files import ImageFormat, ImagePaths

TEXT_ENCODERS = "text_encoders"  # Their folder within a model's.


class Encoder(Protocol):
    def encode(self, x: Any) -> Tensor: ...

    def to_json(self) -> dict[str, Any]: ...

    def write_files(self, folder: Path) -> None:
        """Add to a model folder whatever is too large for its JSON."""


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

    def to_json(self) -> dict[str, Any]:
        return {"kind": "images", **asdict(self)}

    def write_files(self, folder: Path) -> None:
        pass


def encoder_from_json(content: Mapping[str, Any], folder: Path = Path()) -> Encoder:
    fields = {name: value for name, value in content.items() if name != "kind"}
    if content["kind"] == "images":
        return ImageEncoder(**fields)
    if content["kind"] == "array":
        return ArrayEncoder(**fields)
    from umauc_lightning.model.table_encoder import TableEncoder  # Image models need not wait for pandas.

    return TableEncoder.from_json(fields, folder)


def example_row(encoder: Encoder) -> Tensor:
    """One encoded row that every stored setting has a part in. It raises where one of them is unusable."""
    if isinstance(encoder, ArrayEncoder):
        return encoder.encode(np.zeros((1, *encoder.shape)))
    if isinstance(encoder, ImageEncoder):
        low, high = encoder.levels or (0, 1)
        if not (0 < encoder.crop <= 1 and low < high and encoder.interpolation.upper() in Resampling.__members__):
            raise ValueError("the crop, the levels or the interpolation of its images is unusable")
        return torch.zeros(1, encoder.height, encoder.width, encoder.channels, dtype=torch.uint8)
    from umauc_lightning.model.table_encoder import TableEncoder
    from umauc_lightning.tables.columns import Kind

    assert isinstance(encoder, TableEncoder)
    texts = [*encoder.missing, *(text for feature in encoder.features for text in (feature.name, *feature.levels))]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError("names, levels and spellings of missing values must be text")
    if encoder.decimal not in (None, ".", ",") or encoder.dates not in (None, "dmy", "mdy", "ymd"):
        raise ValueError(f"decimal {encoder.decimal!r} or dates {encoder.dates!r} is unknown")
    if unknown := [feature.name for feature in encoder.features if feature.kind not in get_args(Kind)]:
        raise ValueError(f"the column {unknown[0]!r} is of an unknown kind")
    numbers = [
        value for one in encoder.features for value in (one.centre, one.scale, *one.knots, *one.ranks, *one.far_values)
    ]
    if not all(isinstance(value, int | float) and math.isfinite(value) for value in numbers):
        raise ValueError("centres, scales, knots and ranks must be finite numbers")
    # A category's last level has its highest code.
    with np.errstate(divide="raise", invalid="raise"):
        inputs = [feature.transform(np.zeros(1, int), ["a word", *feature.levels][-1:]) for feature in encoder.features]
    return torch.from_numpy(np.concatenate(inputs, axis=1)).float()
