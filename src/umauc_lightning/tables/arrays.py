"""Arrays as users hand them over."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.limits import require_columns, require_image_side, require_memory

_MEMORY_PER_BYTE = 1.5


def read_npz(path: Path, required: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of an ``.npz`` file. Pickled objects are refused."""
    with _opened(path, required) as archive:
        return dict(archive)


def read_rows(path: Path, column: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The array ``x``, or else the only one with several dimensions; and ``column``, with a value for each row."""
    with _opened(path, [column] if column else []) as archive:
        names = [name for name in archive if name.lower() == "x"] or [name for name in archive if name != column]
        if len(found := [rows for name in names if np.ndim(rows := archive[name]) >= 2]) != 1:
            raise InputError(f"{path} must hold its rows, N×D or images, in an array 'x'; it holds {listing(archive)}.")
        values = archive[column] if column else None
    count, *sides = found[0].shape
    require_columns(sides[0], path) if len(sides) == 1 else require_image_side(*sides[:2])
    if values is not None and values.shape not in ((count,), (count, 1)):
        raise InputError(f"{path} has {count:,} rows, but its array {column!r} has shape {values.shape}.")
    return found[0], None if values is None else values.ravel()


@contextmanager
def _opened(path: Path, required: Sequence[str]) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if missing := [name for name in required if name not in archive]:
                raise InputError(f"{path} lacks the arrays {listing(missing)}; it holds {listing(archive)}.")
            require_memory(_MEMORY_PER_BYTE * sum(member.file_size for member in archive.zip.infolist()), path)
            yield archive
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, or not an .npz file of plain arrays: {error}.") from error
