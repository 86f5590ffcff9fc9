"""Images, made ready for a small CNN or embedded by a pretrained network."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from umauc_lightning.analyst.inputs.prepared import Prepared
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.core.stores import Store, TensorStore
from umauc_lightning.errors import InputError
from umauc_lightning.model.embedding import Embedding, as_input_of
from umauc_lightning.model.images import ImageEncoder, ImageFiles, resized
from umauc_lightning.networks.devices import default_device
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.tables.image_files import ImagePaths, choose_format
from umauc_lightning.tables.limits import require_image_side, require_image_size, require_memory

_BYTES_PER_PIXEL, _SMALLEST_BATCH = 450, 32  # Measured, for a step of the small CNN.


@dataclass(frozen=True)
class ImageChoices:
    """A pretrained ``backbone``, a file of its ``weights``, and the ``side`` that images are brought to."""

    backbone: str | None = None
    weights: Path | None = None
    side: int | None = None

    def __post_init__(self) -> None:
        require_image_size("--image-size", self.side)
        if self.weights is not None and self.backbone is None:
            raise InputError("--weights needs --backbone to say whose weights they are.")


def prepare_images(given: Tensor | ImagePaths, groups: Groups, choices: ImageChoices) -> Prepared:
    images: Store
    names, embedding, device = [], None, default_device()
    if isinstance(given, ImagePaths):
        images = ImageFiles(given.paths, choose_format(given.paths, choices.side))
        names = [f"{path.parent.name}/{path.name}" for path in given.paths]
    else:
        require_image_side(*given.shape[1:3])
        images = TensorStore(given)
    if choices.backbone is not None:
        with torch.random.fork_rng(devices=[]):  # Building a network draws from the caller's generator.
            extractor = build_extractor(choices.backbone, download=True, weights=choices.weights)
        images = as_input_of(extractor, images, choices.side)
        embedding = Embedding(choices.backbone, extractor, images, device)
        features = embedding.rows
    else:
        images = images if choices.side is None else resized(images, choices.side, images.row_shape[2])
        if device.type == "cpu":
            height, width, _ = images.row_shape
            needed = _BYTES_PER_PIXEL * min(len(images), _SMALLEST_BATCH) * height * width
            require_memory(needed, f"Training on images of {height}×{width}", "Make them smaller, with --image-size.")
        features = images.tensor if isinstance(images, TensorStore) else images.take(torch.arange(len(images)))
    encoder = ImageEncoder.of(images, resizes=choices != ImageChoices())
    return Prepared(
        groups=groups, encoder=encoder, features=features, embedding=embedding, images=images, image_names=names
    )
