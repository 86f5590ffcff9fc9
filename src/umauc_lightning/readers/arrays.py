"""Arrays as users hand them over."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.limits import require_columns, require_image_side, require_memory

_MEMORY_PER_BYTE = 1.5


def read_npz(path: Path, required: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of an ``.npz`` file. Pickled objects are refused."""
    with _opened(path, required) as (archive, _):
        return {name: archive[name] for name in archive}


def read_rows(path: Path, column: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The array ``x``, or else the only one with several dimensions; and ``column``, with a value for each row."""
    with _opened(path, [column] if column else []) as (archive, shapes):
        names = [name for name, shape in shapes.items() if len(shape) >= 2 and name != column]
        names = [name for name in names if name.lower() == "x"] or names
        if len(names) != 1:
            raise InputError(f"{path} must hold its rows, N×D or images, in an array 'x'; it holds {listing(shapes)}.")
        count, *sides = shapes[names[0]]
        require_columns(sides[0], path) if len(sides) == 1 else require_image_side(*sides[:2])
        if column and shapes[column] not in ((count,), (count, 1)):
            raise InputError(f"{path} has {count:,} rows, but its array {column!r} has shape {shapes[column]}.")
        values = archive[column].reshape(-1) if column else None
        if values is not None and values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
        return archive[names[0]], values


@contextmanager
def _opened(path: Path, required: Sequence[str]) -> Iterator[tuple[np.lib.npyio.NpzFile, dict[str, tuple[int, ...]]]]:
    """The archive and each array's shape, which its header tells before anything is unpacked."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if missing := [name for name in required if name not in archive]:
                raise InputError(f"{path} lacks the arrays {listing(missing)}; it holds {listing(archive)}.")
            require_memory(_MEMORY_PER_BYTE * sum(member.file_size for member in archive.zip.infolist()), path)
            shapes = {}
            for member in (member for member in archive.zip.infolist() if member.filename.endswith(".npy")):
                with archive.zip.open(member) as content:
                    is_first_version = npy.read_magic(content) == (1, 0)
                    shape, _, kind = (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(
                        content
                    )
                if not kind.hasobject and math.prod(shape) * kind.itemsize > member.file_size:
                    raise ValueError(f"{member.filename} is too short for its shape {shape}")
                shapes[member.filename.removesuffix(".npy")] = shape
            yield archive, shapes
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, or not an .npz file of plain arrays: {error}.") from error
