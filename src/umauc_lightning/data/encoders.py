"""Encoders turn raw input into a scorer's rows, and are saved with the model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from umauc_lightning.data.arrays import as_images
from umauc_lightning.errors import InputError


class Encoder(Protocol):
    def encode(self, x: Any) -> Tensor: ...

    def to_json(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ImageEncoder:
    """uint8 images of one size. Image files are resized to it as they are read."""

    height: int
    width: int
    channels: int

    def encode(self, x: Any) -> Tensor:
        images = as_images(x)
        if images.shape[1:] != (shape := (self.height, self.width, self.channels)):
            expected = "×".join(map(str, shape[:2] if self.channels == 1 else shape))
            raise InputError(f"The model takes images of N×{expected}; got shape {np.shape(x)}.")
        return images

    def to_json(self) -> dict[str, Any]:
        return {"kind": "images", **asdict(self)}


def encoder_from_json(content: Mapping[str, Any]) -> Encoder:
    fields = {name: value for name, value in content.items() if name != "kind"}
    if content["kind"] == "images":
        return ImageEncoder(**fields)
    from umauc_lightning.data.table_encoder import TableEncoder  # Image models need not wait for pandas.

    return TableEncoder.from_json(fields)
