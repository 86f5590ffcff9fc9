"""Labelled image sets. A data set is a function from a `DataStore` to an `ImageSet`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from umauc_lightning.data.encoders import as_images
from umauc_lightning.errors import InputError
from umauc_lightning.readers.arrays import read_npz
from umauc_lightning.simulation.store import DataStore


@dataclass(eq=False)
class ImageSet:
    """uint8 images, N×H×W or N×H×W×C, with their class ids."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def __post_init__(self) -> None:
        for split in ("train", "test"):
            images = as_images(getattr(self, f"x_{split}"), f"x_{split}").numpy()
            classes = np.asarray(getattr(self, f"y_{split}"))
            if classes.shape not in ((len(images),), (len(images), 1)):
                raise InputError(f"x_{split} has {len(images)} images, but y_{split} has shape {classes.shape}.")
            if classes.dtype.kind not in "iubf" or (classes % 1 != 0).any():
                raise InputError(f"y_{split} must hold whole-number class ids, not {classes.dtype} values.")
            setattr(self, f"x_{split}", images)
            setattr(self, f"y_{split}", classes.reshape(-1).astype(np.int64))
        if self.x_train.shape[1:] != self.x_test.shape[1:]:
            raise InputError(f"Training images are {self.x_train.shape[1:]}, test images {self.x_test.shape[1:]}.")

    @cached_property
    def train_digest(self) -> str:
        return digest(self.x_train, self.y_train)

    @cached_property
    def digest(self) -> str:
        return digest(np.frombuffer(self.train_digest.encode(), np.uint8), self.x_test, self.y_test)


def digest(*arrays: np.ndarray) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr((array.dtype.str, array.shape)).encode())
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def binary_labels(classes: np.ndarray, positives: str | Sequence[int], split: str) -> np.ndarray:
    """Class ids → booleans. ``positives`` is ``"odd"`` or a list of ids."""
    if positives != "odd" and not isinstance(positives, list | tuple):
        raise InputError(f"dataset.positives must be `odd` or a list of class ids; got {positives!r}.")
    labels = classes % 2 == 1 if positives == "odd" else np.isin(classes, positives)
    if labels.all() or not labels.any():
        raise InputError(f"The {split} images need positives and negatives, with dataset.positives={positives}.")
    return labels


def from_npz(path: Path) -> ImageSet:
    names = ("x_train", "y_train", "x_test", "y_test")
    arrays = read_npz(path, names)
    return ImageSet(*(arrays[name] for name in names))


def digits(store: DataStore) -> ImageSet:
    """scikit-learn's 8×8 digits, with pixel values from 0 to 16. Every fourth image is a test image."""
    from sklearn.datasets import load_digits  # Slow to import.

    bunch = load_digits()
    test = np.arange(len(bunch.target)) % 4 == 0
    return ImageSet(bunch.images[~test], bunch.target[~test], bunch.images[test], bunch.target[test])
