"""Where samples are kept: in a tensor, in a memory map, or behind a torch Dataset."""

import warnings
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from umauc_lightning.errors import InputError, require_integer

Kind = Literal["images", "vectors", "table", "other"]
MOST_CHANNELS = 4
_SAMPLES_TO_TRY_AT_ONCE = 64


class Store(ABC):
    """Samples that are fetched by their index.

    Attributes:
        kind: ``"images"`` are (H, W, C). ``"vectors"`` are (D,) floats that lie close where samples are alike, as
            embeddings do. The (D,) rows of a ``"table"`` hold its encoded columns. Any ``"other"`` input is for the
            user's own backbone to understand.
        row_shape: the shape of one sample.
        workers: how many other processes `stream` reads with.
    """

    kind: Kind
    row_shape: tuple[int, ...]
    workers: int = 0

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: Tensor) -> Tensor:
        """(n,) indices → (n, *row_shape) samples, in new memory."""

    def first(self) -> Tensor:
        """(1, *row_shape)."""
        return self.take(torch.zeros(1, dtype=torch.long))

    def stream(self, batches: Sequence[Tensor]) -> Iterator[Tensor]:
        """`take` for each of ``batches``, in their order. Workers read ahead."""
        if not self.workers or len(batches) < 2:
            return map(self.take, batches)
        # This seeds the workers' random transforms anew for each shuffle, and leaves the caller's generator alone.
        generator = torch.Generator().manual_seed(zlib.crc32(batches[0].numpy().tobytes()))
        options: dict[str, Any] = {"dataset": batches, "collate_fn": self._take_or_refusal, "batch_size": None}
        return map(_unless_refused, DataLoader(**options, num_workers=self.workers, generator=generator))

    def _take_or_refusal(self, indices: Tensor) -> Tensor | InputError:
        try:
            return self.take(indices)
        except InputError as error:  # A DataLoader would put the worker's traceback in its message.
            return error


def _unless_refused(samples: Tensor | InputError) -> Tensor:
    if isinstance(samples, InputError):
        raise samples
    return samples


class TensorStore(Store):
    """A tensor, which may lie on a memory map. Gathering from it needs no Python for each row."""

    def __init__(self, tensor: Tensor, kind: Kind | None = None) -> None:
        self.tensor, self.row_shape, self.kind = tensor, tuple(tensor.shape[1:]), kind or _kind(tensor)

    def __len__(self) -> int:
        return len(self.tensor)

    def take(self, indices: Tensor) -> Tensor:
        return in_default_precision(self.tensor.index_select(0, indices.to(self.tensor.device)))


class DatasetStore(Store):
    """A map-style Dataset. Of items that are tuples only the first part is read, so a label goes no further."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        first = self.first()
        if not isinstance(first, Tensor):
            raise InputError(f"The Dataset's samples must be tensors or arrays; got {type(first).__name__}.")
        self.row_shape, self.kind = tuple(first.shape[1:]), _kind(first)

    def __len__(self) -> int:
        return len(self.dataset)

    def take(self, indices: Tensor) -> Tensor:
        items = (self.dataset[index] for index in indices.tolist())
        samples = [np.array(sample) if isinstance(sample, Image) else sample for sample in map(first_part, items)]
        try:
            return in_default_precision(default_collate(samples))
        except (RuntimeError, TypeError) as error:
            raise InputError(f"The Dataset's samples must be tensors or arrays of one shape: {error}") from error


class Selection(Store):
    """Some of another store's samples."""

    def __init__(self, whole: Store, indices: Tensor) -> None:
        self.whole, self.indices = whole, indices
        self.kind, self.row_shape, self.workers = whole.kind, whole.row_shape, whole.workers

    def __len__(self) -> int:
        return len(self.indices)

    def take(self, indices: Tensor) -> Tensor:
        return self.whole.take(self.indices[indices.to(self.indices.device)])  # A batch has them on its GPU.


def require_readable(store: Store) -> None:
    """Take every sample that is not in a tensor once, so that a bad one stops a run before it trains."""
    if not isinstance(store, TensorStore):
        for samples in store.stream(torch.arange(len(store)).split(_SAMPLES_TO_TRY_AT_ONCE)):
            if samples.shape[1:] != store.row_shape:
                raise InputError(f"The samples differ in shape: {store.row_shape} and {tuple(samples.shape[1:])}.")


def with_workers(store: Store, workers: int | None) -> Store:
    """Set how many processes read a store whose samples are not in a tensor."""
    if workers is not None:
        require_integer("workers", workers, 0)
        if workers and isinstance(store, TensorStore):
            raise InputError("workers read files or a Dataset, and these samples are an array already. Leave it out.")
        store.workers = workers
    return store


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
    if samples.dtype == torch.uint8 and samples.ndim == 4 and samples.shape[3] <= MOST_CHANNELS:
        return "images"
    return "vectors" if samples.is_floating_point() and samples.ndim == 2 else "other"
