"""Where samples are kept: in a tensor, in a memory map, or behind a torch Dataset."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, IterableDataset, default_collate

from umauc_lightning.errors import InputError

Kind = Literal["images", "table", "other"]
_MOST_CHANNELS = 4


class Store(ABC):
    """Samples that are fetched by their index.

    Attributes:
        kind: ``"images"`` are (H, W, C) uint8, and the rows of a ``"table"`` are (D,) floats. Any
            ``"other"`` input is for the user's own backbone to understand.
        row_shape: the shape of one sample.
    """

    kind: Kind
    row_shape: tuple[int, ...]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: Tensor) -> Tensor:
        """(n,) indices → (n, *row_shape) samples, in new memory."""


class TensorStore(Store):
    """A tensor, which may lie on a memory map. Gathering from it needs no Python for each row."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.row_shape, self.kind = tensor, tuple(tensor.shape[1:]), _kind(tensor)

    def __len__(self) -> int:
        return len(self.tensor)

    def take(self, indices: Tensor) -> Tensor:
        return in_default_precision(self.tensor.index_select(0, indices.to(self.tensor.device)))


class DatasetStore(Store):
    """A map-style Dataset. Of items that are tuples only the first part is read, so a label goes no further."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        first = self.take(torch.zeros(1, dtype=torch.long))
        if not isinstance(first, Tensor):
            raise InputError(f"The Dataset's samples must be tensors or arrays; got {type(first).__name__}.")
        self.row_shape, self.kind = tuple(first.shape[1:]), _kind(first)

    def __len__(self) -> int:
        return len(self.dataset)

    def take(self, indices: Tensor) -> Tensor:
        items = (self.dataset[index] for index in indices.tolist())
        return in_default_precision(default_collate([first_part(item) for item in items]))


def as_store(samples: Any) -> Store:
    """A store for a tensor, an array or a Dataset, with no copy of the data."""
    if isinstance(samples, Store):
        return samples
    if isinstance(samples, IterableDataset):
        raise InputError("An IterableDataset cannot be indexed. Pass the Trainer a DataLoader of (x, bag) instead.")
    if isinstance(samples, Dataset):
        return DatasetStore(samples)
    return TensorStore(samples.detach() if isinstance(samples, Tensor) else as_tensor(np.asarray(samples)))


def as_tensor(array: np.ndarray) -> Tensor:
    """A tensor on the array's memory, even if that is a read-only map. It must not be written to."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"The samples must be numbers; got an array of {array.dtype}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array if min(array.strides, default=0) >= 0 else array.copy())


def first_part(item: Any) -> Any:
    """The samples of ``x``, ``(x,)`` or ``(x, y)``."""
    return item[0] if isinstance(item, tuple | list) else item


def in_default_precision(samples: Any) -> Any:
    """NumPy's float64 is an accident of the array, and would not meet a network's weights."""
    is_double = isinstance(samples, Tensor) and samples.dtype == torch.float64
    return samples.to(torch.get_default_dtype()) if is_double else samples


def _kind(samples: Tensor) -> Kind:
    if samples.dtype == torch.uint8 and samples.ndim == 4 and samples.shape[3] <= _MOST_CHANNELS:
        return "images"
    return "table" if samples.is_floating_point() and samples.ndim == 2 else "other"
