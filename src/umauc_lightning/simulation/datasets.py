"""Labelled samples. A data set is a function from a `DataStore` to a `SampleSet`, or to a `Source` of them."""

import hashlib
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset

from umauc_lightning.core.stores import DatasetStore, Store, TensorStore, as_tensor
from umauc_lightning.errors import InputError, listing
from umauc_lightning.model.arrays import ArrayEncoder, as_rows
from umauc_lightning.model.images import ImageEncoder, are_pixels, as_images
from umauc_lightning.model.trained import Encoder
from umauc_lightning.simulation.store import DataStore
from umauc_lightning.tables.table_files import read_npz

_SAMPLES_AT_ONCE = 64


class Source(Protocol):
    """Data whose ``digest`` is the same for every seed, although a seed may split or draw it anew."""

    @property
    def digest(self) -> str: ...

    def draw(self, seed: int) -> "SampleSet": ...


@dataclass(eq=False)
class SampleSet:
    """Training and test samples, with their class ids.

    Each x is an array or a torch Dataset: of vectors, or of images in uint8 or floats.

    Attributes:
        class_names: for the ids from 0.
        groups: (N,) each training sample's natural group, of ``group_count`` in all the data.
        encoder: what made the x from raw input, if anything did.
        contents: a digest of x that are not arrays, and are too costly to read for one.
        best_test_auc: of the best possible score, where that is known.
    """

    x_train: Any
    y_train: np.ndarray
    x_test: Any
    y_test: np.ndarray
    _: KW_ONLY
    class_names: Sequence[str] = ()
    groups: np.ndarray | None = None
    group_count: int | None = None
    encoder: Encoder | None = None
    contents: str = ""
    best_test_auc: float | None = None

    def __post_init__(self) -> None:
        both = {"train": self.x_train, "test": self.x_test}
        are_images = all(not isinstance(x, Store | Dataset) and are_pixels(np.asarray(x)) for x in both.values())
        for split, x in both.items():
            samples, classes = _checked(x, f"x_{split}", are_images), np.asarray(getattr(self, f"y_{split}"))
            if classes.shape not in ((len(samples),), (len(samples), 1)):
                raise InputError(f"x_{split} has {len(samples)} samples, but y_{split} has shape {classes.shape}.")
            if classes.dtype.kind not in "iubf" or (classes % 1 != 0).any():
                raise InputError(f"y_{split} must hold whole-number class ids, not {classes.dtype} values.")
            setattr(self, f"x_{split}", samples)
            setattr(self, f"y_{split}", classes.reshape(-1).astype(np.int64))
        if _form(self.x_train) != _form(self.x_test):  # They would be preprocessed differently.
            raise InputError(f"Training samples are {_form(self.x_train)}, test ones {_form(self.x_test)}.")
        if _row_shape(self.x_train) != _row_shape(self.x_test):
            raise InputError(f"Training samples are {_row_shape(self.x_train)}, test ones {_row_shape(self.x_test)}.")

    def draw(self, seed: int) -> "SampleSet":
        return self

    def stores(self) -> tuple[Store, Store]:
        """The training and the test samples, as a scorer takes them."""
        return self._store(self.x_train), self._store(self.x_test)

    def _store(self, x: np.ndarray | Store) -> Store:
        if isinstance(x, Store):
            return x
        return TensorStore(as_tensor(x), "images") if x.ndim == 4 else TensorStore(self.model_encoder.encode(x))

    @cached_property
    def model_encoder(self) -> Encoder:
        """What takes a saved model from raw input to such samples."""
        if self.encoder is not None:
            return self.encoder
        if isinstance(self.x_train, np.ndarray) and self.x_train.ndim == 2:
            return ArrayEncoder.standardizing(as_tensor(self.x_train))
        store = self._store(self.x_train)
        return ArrayEncoder(store.row_shape) if store.first().is_floating_point() else ImageEncoder.of(store)

    @cached_property
    def train_digest(self) -> str:
        return digest(self._fingerprint(self.x_train), self.y_train)

    @cached_property
    def digest(self) -> str:
        return digest(text_bytes(self.train_digest), self._fingerprint(self.x_test), self.y_test)

    def _fingerprint(self, x: np.ndarray | Store) -> np.ndarray:
        if not isinstance(x, Store):
            return x
        contents = x.digest if isinstance(x, _DatasetRows) and not self.contents else self.contents
        return text_bytes(f"{contents} {x.row_shape}")


class _DatasetRows(DatasetStore):
    def __init__(self, dataset: Dataset, what: str) -> None:
        self.what = what
        super().__init__(dataset)
        self.kind = "images" if len(self.row_shape) == 3 else "vectors"

    def take(self, indices: Tensor) -> Tensor:
        samples = super().take(indices)
        return as_rows(samples, f"The samples of {self.what}") if isinstance(samples, Tensor) else samples

    @cached_property
    def digest(self) -> str:
        """Of every sample. Empty, if two readings differ, as where a transform has an unseeded generator."""
        parts = torch.arange(len(self)).split(_SAMPLES_AT_ONCE)
        return self._digest_of(parts) if self._digest_of(parts[:1]) == self._digest_of(parts[:1]) else ""

    def _digest_of(self, parts: Sequence[Tensor]) -> str:
        with _fixed_randomness():
            return digest(text_bytes("".join(digest(self.take(part).detach().cpu().numpy()) for part in parts)))


@contextmanager
def _fixed_randomness() -> Iterator[None]:
    """Seed the global generators, which random transforms draw from, and put them back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        for seed in (torch.default_generator.manual_seed, np.random.seed, random.seed):
            seed(0)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _checked(x: Any, what: str, are_images: bool) -> np.ndarray | Store:
    if isinstance(x, Store):
        return x
    if isinstance(x, IterableDataset):
        raise InputError(f"{what} is an IterableDataset, and drawing bags needs a Dataset that can be indexed.")
    if isinstance(x, Dataset):
        return _DatasetRows(x, what)
    return (as_images(x, what) if are_images else as_rows(as_tensor(np.asarray(x)), what)).numpy()


def _form(x: np.ndarray | Store) -> str:
    if isinstance(x, Store):
        return f"a Dataset of {'floats' if x.first().is_floating_point() else 'uint8'}"
    return f"an array of {'uint8' if x.dtype == np.uint8 else 'floats'}"


def _row_shape(x: np.ndarray | Store) -> tuple[int, ...]:
    return x.row_shape if isinstance(x, Store) else x.shape[1:]


def text_bytes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)


def digest(*arrays: np.ndarray) -> str:
    state = hashlib.sha256()
    for array in arrays:
        state.update(repr((array.dtype.str, array.shape)).encode())
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def binary_labels(classes: np.ndarray, positives: Any, split: str, names: Sequence[str] = ()) -> np.ndarray:
    """Class ids → booleans. ``positives`` is ``"odd"``, or a list of ids or of the classes' ``names``."""
    if positives != "odd" and not isinstance(positives, list | tuple):
        raise InputError(f"dataset.positives must be `odd` or a list of class ids or names, as in [{positives}].")
    ids = positives
    if names and positives != "odd":
        if unknown := set(map(str, positives)) - set(names):
            raise InputError(f"dataset.positives has {listing(unknown)}, and the classes are {listing(names, 20)}.")
        ids = [names.index(str(name)) for name in positives]
    labels = classes % 2 == 1 if positives == "odd" else np.isin(classes, ids)
    if labels.all() or not labels.any():
        raise InputError(
            f"The {split} samples need positives and negatives, with dataset.positives={positives}. List some of "
            f"their classes there: {listing(names or np.unique(classes).tolist(), 10)}."
        )
    return labels


def class_numbers(classes: np.ndarray, among: np.ndarray, split: str) -> np.ndarray:
    """Class ids → their places ``among`` the sorted ids of training."""
    if len(unknown := np.setdiff1d(classes, among)):
        raise InputError(f"The {split} samples have the classes {listing(unknown.tolist())}, which training lacks.")
    if len(np.unique(classes)) < 2:
        raise InputError(f"The {split} samples are all of one class.")
    return np.searchsorted(among, classes)


def from_datasets(store: DataStore, train: Dataset, test: Dataset) -> SampleSet:
    """Two torch Datasets of (sample, class id)."""
    return SampleSet(train, _class_ids(train, "dataset.train"), test, _class_ids(test, "dataset.test"))


def _class_ids(dataset: Any, key: str) -> np.ndarray:
    if hasattr(dataset, "targets") and getattr(dataset, "target_transform", None) is None:
        return np.asarray(dataset.targets)  # As torchvision's have. It spares a pass over the samples.
    if not (hasattr(dataset, "__len__") and isinstance(dataset[0], tuple | list) and len(dataset[0]) > 1):
        raise InputError(f"{key} must be the _target_ of a Dataset that has a length, and gives (sample, class id).")
    ids = (dataset[index][1] for index in range(len(dataset)))
    return np.array([one.tolist() if isinstance(one, Tensor) else one for one in ids])


def from_npz(path: Path) -> SampleSet:
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise InputError(f"{path} is a table. Add dataset=table, with dataset.label and dataset.positive.")
    names = ("x_train", "y_train", "x_test", "y_test")
    arrays = read_npz(path, names)
    return SampleSet(*(arrays[name] for name in names))


def digits(store: DataStore) -> SampleSet:
    """scikit-learn's 8×8 digits, with pixel values from 0 to 16. Every fourth image is a test image."""
    from sklearn.datasets import load_digits  # Slow to import.

    bunch = load_digits()
    test = np.arange(len(bunch.target)) % 4 == 0
    return SampleSet(bunch.images[~test], bunch.target[~test], bunch.images[test], bunch.target[test])
