"""Reading a table from a file of any format, whole or a chunk at a time; and arrays."""

import codecs
import gzip
import logging
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.delimited import delimited_cells
from umauc_lightning.tables.layout import Hints, find_table
from umauc_lightning.tables.limits import most_unpacked_bytes, require_columns, require_image_side, require_memory
from umauc_lightning.tables.table import Conventions, Table
from umauc_lightning.tables.text import STATISTICAL, TABLE_SUFFIXES
from umauc_lightning.tables.workbooks import sheet_cells

log = logging.getLogger(__name__)
# By content, since exports often carry the wrong ending.
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"\x1f\x8b": "gzip"}
_NOTES = "(?i)meta|notes|read.?me|codebook|dictionary|licen[cs]e|citation|layout|symbols|variables"
_CELLS_PER_CHUNK = 4_000_000
# Bytes of memory while fitting, for each byte of a file and for each cell of a typed one.
_MEMORY_PER_BYTE, _MEMORY_PER_CELL = 6, 30
_MEMORY_PER_ARRAY_BYTE = 1.5


def read_table(path: Path, conventions: Conventions | None = None, hints: Hints | None = None) -> Table:
    chunks = list(table_chunks(path, conventions, hints, whole=True))
    table = replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]))
    for name in [name.removesuffix(" (1)") for name in table.frame.columns if name.endswith(" (1)")]:
        first, *others = table.named(name)
        if others and all(table.frame[other].equals(table.frame[first]) for other in others):
            log.info("%s repeats the column %r, which is read once.", table.source, name)
            table = replace(table, frame=table.frame.drop(columns=others).rename(columns={first: name}))
    return table


def table_chunks(
    path: Path, conventions: Conventions | None = None, hints: Hints | None = None, whole: bool = False
) -> Generator[Table, None, None]:
    """``whole`` says that the chunks will all be kept, so that a file too large for that is refused first."""
    conventions, hints, source, rows = conventions or Conventions(), hints or Hints(), str(path), 0
    with _unpacked(path) as file:
        kind = _kind(file)
        if whole and kind != "parquet":
            require_memory(_MEMORY_PER_BYTE * file.stat().st_size, source)
        if conventions.sheet and kind != "workbook" and not conventions.shared:
            raise InputError(f"{source} is no workbook, so it has no sheet {conventions.sheet!r}.")
        chosen, conventions = conventions.sheet, replace(conventions, sheet=None)
        tables: Iterator[Table]
        if kind == "parquet":
            tables = (Table(frame, source, conventions) for frame in _parquet_frames(file, source, whole))
        elif kind == "workbook":
            _members(file, source)
            blocks, sheet = sheet_cells(file, source, chosen, hints)
            tables = find_table(blocks, source, replace(conventions, delimiter=None, sheet=sheet), hints)
        elif kind == "text":
            blocks, conventions = delimited_cells(file, source, conventions)
            tables = find_table(blocks, source, conventions, hints)
        else:
            tables = _statistical_tables(file, source, kind, conventions)
        for table in (table for table in tables if len(table.frame)):
            rows += len(table.frame)
            yield table
    if not rows:
        raise InputError(f"{path} has no rows of data.")


def _kind(path: Path) -> str:
    if path.is_dir():  # Of parts, as Spark writes them.
        return "parquet"
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    kind = _SIGNATURES.get(start) or _SIGNATURES.get(start[:2]) or STATISTICAL.get(path.suffix.lower(), "text")
    return "zip" if kind == "workbook" and path.suffix.lower() == ".zip" else kind


def _members(path: Path, source: str) -> list[str]:
    """The files in a ZIP archive, unless they would unpack to more than the limit."""
    try:
        members = zipfile.ZipFile(path).infolist() if zipfile.is_zipfile(path) else []
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{source} is a damaged archive: {error}.") from error
    if (size := sum(member.file_size for member in members)) > most_unpacked_bytes(path):
        raise InputError(f"{source} would unpack to {size:,} bytes; the limit is {most_unpacked_bytes(path):,}.")
    return [member.filename for member in members if not member.filename.startswith("__MACOSX")]


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """``path``, or a temporary copy of the table that it packs."""
    if (kind := _kind(path)) not in ("gzip", "zip"):
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            member = _table_in_zip(path) if kind == "zip" else None
            copy = Path(folder, "table" + Path(member.name if member else path.stem).suffix)
            with member.open("rb") if member else gzip.open(path) as packed, copy.open("wb") as file:
                while block := packed.read(1 << 22):
                    file.write(block)
                    if file.tell() > (limit := most_unpacked_bytes(path)):
                        raise InputError(f"{path} unpacks to more than the limit of {limit:,} bytes. Unpack it first.")
        except (zipfile.BadZipFile, OSError, EOFError, zlib.error, RuntimeError) as error:
            raise InputError(f"{path} cannot be unpacked: {error}.") from error
        yield copy


def _table_in_zip(path: Path) -> zipfile.Path:
    """Offices pack notes and a list of columns with the table."""
    names = [name for name in _members(path, str(path)) if name.lower().endswith(TABLE_SUFFIXES)]
    tables = [name for name in names if not re.search(_NOTES, Path(name).name)] or names
    if len(tables) != 1:
        raise InputError(f"{path} holds {listing(tables) or 'no table'}. Unpack it, and name the files to read.")
    log.info("%s: reading %r.", path, tables[0])
    return zipfile.Path(path, tables[0])


def _parquet_frames(path: Path, source: str, whole: bool) -> Iterator[pd.DataFrame]:
    import pyarrow.dataset as ds

    # Nullable integers, because long ids would not survive as floats.
    integers, first_row = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}, 1
    form = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")  # Nanoseconds overflow in 2262.
    try:
        data = ds.dataset(path, format=form, partitioning="hive" if path.is_dir() else None)
        schemas = [data.schema, *(part.physical_schema for part in data.get_fragments())]  # It reads the first alone.
        data = data.replace_schema(pa.unify_schemas(schemas))
        types = {field.name: getattr(field.type, "storage_type", field.type) for field in data.schema}
        require_columns(len(types), source)
        require_memory(_MEMORY_PER_CELL * data.count_rows() * len(types) if whole else 0, source)
        if nested := [name for name in types if pa.types.is_nested(types[name])]:
            log.warning("%s: columns of lists or records are not read: %s.", source, listing(nested))
        names = [name for name in types if name not in nested and not name.startswith("__index_level_")]
        size = min(100_000, _CELLS_PER_CHUNK // max(1, len(names)))
        for batch in data.to_batches(columns=names, batch_size=size, batch_readahead=0, fragment_readahead=0):
            frame = batch.replace_schema_metadata().to_pandas(types_mapper=integers.get)
            yield frame.set_axis(range(first_row, first_row + len(frame)))
            first_row += len(frame)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{source} is a damaged Parquet file, or a folder that holds others: {error}") from error


def _statistical_tables(path: Path, source: str, kind: str, conventions: Conventions) -> Iterator[Table]:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]  # Where SAS keeps value labels.
    catalog = next(filter(Path.exists, catalogs), None) if kind == "sas7bdat" else None
    try:
        stated = conventions.encoding if kind != "por" else None  # That format names its own letters.
        options = {"encoding": codecs.lookup(stated).name.replace("_", "-")} if stated else {}  # As iconv spells it.
        about = read(str(path), metadataonly=True, **options)[1]
        require_columns(about.number_columns, source)
        require_memory(_MEMORY_PER_CELL * (about.number_rows or 0) * about.number_columns, source)
        frame, about = read(str(path), **options)
        sets = pyreadstat.read_sas7bcat(str(catalog), options.get("encoding"))[1] if catalog else about
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError, LookupError) as error:
        raise InputError(f"{source} cannot be read ({error}). Pass --encoding, or export it as CSV.") from error
    labels = {name: sets.value_labels.get(which, {}) for name, which in about.variable_to_label.items()}
    frame = frame.rename(columns=str).set_axis(range(1, len(frame) + 1))
    yield Table(frame, source, replace(conventions, delimiter=None), labels=labels)


def read_npz(path: Path, required: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The arrays of an ``.npz`` file. Pickled objects are refused."""
    with _opened_npz(path, required) as archive:
        return dict(archive)


def read_rows(path: Path, column: str | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The array ``x``, or else the only one with several dimensions; and ``column``, with a value for each row."""
    with _opened_npz(path, [column] if column else []) as archive:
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
def _opened_npz(path: Path, required: Sequence[str]) -> Iterator[np.lib.npyio.NpzFile]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip is not None
            if missing := [name for name in required if name not in archive]:
                raise InputError(f"{path} lacks the arrays {listing(missing)}; it holds {listing(archive)}.")
            require_memory(_MEMORY_PER_ARRAY_BYTE * sum(member.file_size for member in archive.zip.infolist()), path)
            yield archive
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, or not an .npz file of plain arrays: {error}.") from error
