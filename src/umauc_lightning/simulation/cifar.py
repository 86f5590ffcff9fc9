"""CIFAR-10 and CIFAR-100, in their Python format."""

import io
import pickle
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from umauc_lightning.errors import InputError
from umauc_lightning.simulation.datasets import SampleSet
from umauc_lightning.simulation.store import DataStore

_ARRAY_BUILDERS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),
}


class _ArrayUnpickler(pickle.Unpickler):
    """The batches are pickles; this one builds arrays and calls nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in _ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return super().find_class(module, name)


def load(
    store: DataStore,
    url: str | Sequence[str],
    archive: str,
    md5: str,
    folder: str,
    train: Sequence[str],
    test: str,
    labels: str,
) -> SampleSet:
    """Read the batches from ``folder`` if it is unpacked, else straight from ``archive``."""
    names = [*train, test]
    unpacked = all((store.root / folder / name).is_file() for name in names)
    path = store.root / folder if unpacked else store.fetch("", {archive: md5}, url)[0]
    try:
        contents = {name: (path / name).read_bytes() for name in names} if unpacked else _read_archive(path)
        images, classes = zip(*(_parse(contents[name], labels) for name in names), strict=True)
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, zlib.error, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Delete it to download it again.") from error
    return SampleSet(np.concatenate(images[:-1]), np.concatenate(classes[:-1]), images[-1], classes[-1])


def _read_archive(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        return {Path(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))}


def _parse(content: bytes, labels: str) -> tuple[np.ndarray, np.ndarray]:
    loaded = _ArrayUnpickler(io.BytesIO(content), encoding="latin1").load()
    batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in loaded.items()}
    return batch["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), np.asarray(batch[labels])
