"""Arrays as users hand them over."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.data.limits import require_memory
from umauc_lightning.errors import InputError, listing

_MEMORY_PER_BYTE = 1.5


def read_npz(path: Path, required: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of an ``.npz`` file. Pickled objects are refused."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if missing := [name for name in required if name not in archive]:
                raise InputError(f"{path} lacks the arrays {listing(missing)}; it holds {listing(archive)}.")
            require_memory(_MEMORY_PER_BYTE * sum(member.file_size for member in archive.zip.infolist()), path)
            return {name: archive[name] for name in archive}
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, or not an .npz file of plain arrays: {error}.") from error


def as_images(images: Any, what: str = "The images") -> Tensor:
    """N×H×W or N×H×W×C pixel values from 0 to 255 → (N, H, W, C) uint8, without a copy where possible."""
    array = np.asarray(images)
    if array.ndim not in (3, 4) or 0 in array.shape[1:] or (array.ndim == 4 and array.shape[3] > 4):
        raise InputError(f"{what} must be N×H×W, or N×H×W×C with up to 4 channels last; got shape {array.shape}.")
    if array.dtype != np.uint8:
        whole = array.dtype.kind in "iuf" and bool(((array >= 0) & (array <= 255) & (array % 1 == 0)).all())
        if not whole:
            raise InputError(f"{what} must be uint8, whole numbers from 0 to 255; got other {array.dtype} values.")
    array = np.require(array, np.uint8, ["C", "W"])
    return torch.from_numpy(array if array.ndim == 4 else array[..., None])
