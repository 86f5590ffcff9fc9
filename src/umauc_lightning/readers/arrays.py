"""Arrays as users hand them over."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.limits import require_memory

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
