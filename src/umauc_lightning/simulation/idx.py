"""MNIST and its relatives, in the IDX format."""

import gzip
import math
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError
from umauc_lightning.simulation.datasets import SampleSet
from umauc_lightning.simulation.store import DataStore

_STEMS = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


def load(store: DataStore, folder: str, url: str | Sequence[str], md5: Mapping[str, str]) -> SampleSet:
    """Read the four files, gzipped or unpacked.

    Args:
        md5: the checksums of ``x_train``, ``y_train``, ``x_test`` and ``y_test``.
    """
    unpacked = {stem: store.root / folder / stem for stem in _STEMS}
    checksums = dict(zip(_STEMS, (md5[key] for key in ("x_train", "y_train", "x_test", "y_test")), strict=True))
    store.fetch(folder, {f"{stem}.gz": checksums[stem] for stem in _STEMS if not unpacked[stem].is_file()}, url)
    return SampleSet(*(_read(path if path.is_file() else path.with_suffix(".gz")) for path in unpacked.values()))


def _read(path: Path) -> np.ndarray:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):  # Browsers sometimes unpack a file and keep its name.
            content = gzip.decompress(content)
        if not content.startswith(b"\0\0\x08"):
            raise ValueError("not an IDX file of bytes")
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4).tolist()
        values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
        if len(values) != math.prod(shape):
            raise ValueError(f"{len(values):,} of {math.prod(shape):,} values")
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, EOFError, ValueError, IndexError, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Delete it to download it again.") from error
    return values.reshape(shape)
