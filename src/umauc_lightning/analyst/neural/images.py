"""Images, made ready for a small CNN or embedded by a pretrained network."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from umauc_lightning.core.stores import Store, TensorStore
from umauc_lightning.model.additive import Layout
from umauc_lightning.model.embedding import Embedding, as_input_of
from umauc_lightning.model.images import ImageEncoder, ImageFiles, as_images, resized
from umauc_lightning.networks.devices import default_device
from umauc_lightning.networks.pretrained import build_extractor
from umauc_lightning.tables.image_files import ImagePaths, choose_format
from umauc_lightning.tables.limits import require_image_side, require_memory

_BYTES_PER_PIXEL, _SMALLEST_BATCH = 450, 32  # Measured, for a step of the small CNN.


class Images:
    """Images for the small CNN; or with a ``backbone``, its features of them, which are learnt from as columns are.

    Attributes:
        store: where the images can be read again, and ``names`` their files, if they have any.
    """

    def __init__(
        self, given: Any, backbone: str | None, weights: str | os.PathLike[str] | None, side: int | None
    ) -> None:
        self.store: Store
        self.names, self.embedding, self.layout, device = [], None, None, default_device()
        if isinstance(given, ImagePaths):
            self.store = ImageFiles(given.paths, choose_format(given.paths, side))
            self.names = [f"{path.parent.name}/{path.name}" for path in given.paths]
        else:
            self.store = TensorStore(as_images(given))
            require_image_side(*self.store.row_shape[:2])
        if backbone is not None:
            with torch.random.fork_rng(devices=[]):  # Building a network draws from the caller's generator.
                extractor = build_extractor(backbone, download=True, weights=Path(weights) if weights else None)
            self.store = as_input_of(extractor, self.store, side)
            self.embedding = Embedding(backbone, extractor, self.store, device)
            self.features = self.embedding.rows.numpy()
            self.layout = Layout(vector_widths=[self.features.shape[1]])
        else:
            self.store = self.store if side is None else resized(self.store, side, self.store.row_shape[2])
            if device.type == "cpu":
                height, width, _ = self.store.row_shape
                needed = _BYTES_PER_PIXEL * min(len(self.store), _SMALLEST_BATCH) * height * width
                advice = "Make them smaller, with --image-size."
                require_memory(needed, f"Training on images of {height}×{width}", advice)
            store = self.store
            self.features = store.tensor.numpy() if isinstance(store, TensorStore) else self.take(np.arange(len(store)))
        self.encoder = ImageEncoder.of(self.store, resizes=backbone is not None or side is not None)

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.store.take(torch.from_numpy(rows)).numpy()
