"""Reading a table from a file of any format, whole or a chunk at a time."""

import gzip
import logging
import re
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.delimited import delimited_cells
from umauc_lightning.readers.layout import Hints, find_table
from umauc_lightning.readers.limits import most_unpacked_bytes, require_columns, require_memory
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.workbooks import sheet_cells

log = logging.getLogger(__name__)
_STATISTICAL = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".xpt": "xport", ".sas7bdat": "sas7bdat"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".gz", ".zip", *_WORKBOOKS, *_STATISTICAL)
# By content, since exports often carry the wrong ending.
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"\x1f\x8b": "gzip"}
_CELLS_PER_CHUNK = 4_000_000
# Bytes of memory while fitting, for each byte of a file and for each cell of a typed one.
_MEMORY_PER_BYTE, _MEMORY_PER_CELL = 6, 30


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
    with _unpacked(path, hints) as file:
        kind = _kind(file)
        if whole and kind != "parquet":
            require_memory(_MEMORY_PER_BYTE * file.stat().st_size, source)
        tables: Iterator[Table]
        if kind == "parquet":
            tables = (Table(frame, source, conventions) for frame in _parquet_frames(file, source, whole))
        elif kind == "workbook":
            if zipfile.is_zipfile(file):
                _members(file, source)
            blocks, percent = sheet_cells(file, source, conventions.sheet, [*hints.columns, *hints.groups])
            tables = find_table(blocks, source, replace(conventions, delimiter=None), hints, percent)
        elif kind == "text":
            blocks, conventions = delimited_cells(file, source, conventions)
            tables = find_table(blocks, source, conventions, hints)
        else:
            tables = _statistical_tables(file, source, kind, conventions)
        for table in tables:
            rows += len(table.frame)
            if len(table.frame):
                yield table
    if not rows:
        raise InputError(f"{path} has a header but no rows.")


def table_name(name: str) -> str:
    """A file's name without the endings of its format."""
    return re.sub(rf"(?i)(?<=.)({'|'.join(map(re.escape, (*TABLE_SUFFIXES, '.npz')))})+$", "", name)


def _kind(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    kind = _SIGNATURES.get(start) or _SIGNATURES.get(start[:2]) or _STATISTICAL.get(path.suffix.lower(), "text")
    return "zip" if kind == "workbook" and path.suffix.lower() == ".zip" else kind


def _members(path: Path, source: str) -> list[str]:
    """The files in a ZIP archive, unless they would unpack to more than the limit."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{source} is a damaged archive: {error}.") from error
    if (size := sum(member.file_size for member in members)) > most_unpacked_bytes(path):
        raise InputError(f"{source} would unpack to {size:,} bytes; the limit is {most_unpacked_bytes(path):,}.")
    return [member.filename for member in members if not member.filename.startswith("__MACOSX")]


@contextmanager
def _unpacked(path: Path, hints: Hints) -> Iterator[Path]:
    """``path``, or a temporary copy of the table that it packs."""
    if (kind := _kind(path)) not in ("gzip", "zip"):
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            member = _table_in_zip(path, hints) if kind == "zip" else None
            copy = Path(folder, "table" + Path(member.name if member else path.stem).suffix)
            with member.open("rb") if member else gzip.open(path) as packed, copy.open("wb") as file:
                while block := packed.read(1 << 22):
                    file.write(block)
                    if file.tell() > (limit := most_unpacked_bytes(path)):
                        raise InputError(f"{path} unpacks to more than the limit of {limit:,} bytes. Unpack it first.")
        except (zipfile.BadZipFile, OSError, EOFError, zlib.error, RuntimeError) as error:
            raise InputError(f"{path} cannot be unpacked: {error}.") from error
        yield copy


def _table_in_zip(path: Path, hints: Hints) -> zipfile.Path:
    """Offices pack notes and a list of columns with the table, which is the one that names the most of ``hints``."""
    matches = {}
    for name in _members(path, str(path)):
        if name.lower().endswith(TABLE_SUFFIXES):
            with zipfile.Path(path, name).open("rb") as file:
                start = file.read(1 << 18).lower()
            named = sum(word.lower().encode() in start for word in [*hints.columns, *list(hints.groups)[:200]])
            matches[name] = not re.search("(?i)meta|notes|readme|codebook|dictionary", name), named
    best = [name for name in matches if matches[name] == max(matches.values())]
    if len(best) != 1:
        raise InputError(f"{path} holds {listing(best) or 'no table'}. Unpack it, and name the files to read.")
    if len(matches) > 1:
        log.warning("%s: reading only %r, and not %s.", path, best[0], listing(sorted(matches.keys() - set(best))))
    return zipfile.Path(path, best[0])


def _parquet_frames(path: Path, source: str, whole: bool) -> Iterator[pd.DataFrame]:
    # Nullable integers, because long ids would not survive as floats.
    integers, first_row = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}, 1
    try:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:  # Nanoseconds overflow in 2262.
            types = {field.name: getattr(field.type, "storage_type", field.type) for field in file.schema_arrow}
            require_columns(len(types), source)
            require_memory(_MEMORY_PER_CELL * file.metadata.num_rows * len(types) if whole else 0, source)
            if nested := [name for name in types if pa.types.is_nested(types[name])]:
                log.warning("%s: columns of lists or records are not read: %s.", source, listing(nested))
            names = [name for name in types if name not in nested and not name.startswith("__index_level_")]
            for batch in file.iter_batches(min(100_000, _CELLS_PER_CHUNK // max(1, len(names))), columns=names):
                frame = batch.replace_schema_metadata().to_pandas(types_mapper=integers.get)
                yield frame.set_axis(range(first_row, first_row + len(frame)))
                first_row += len(frame)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{source} is a damaged Parquet file: {error}") from error


def _statistical_tables(path: Path, source: str, kind: str, conventions: Conventions) -> Iterator[Table]:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]  # Where SAS keeps value labels.
    catalog = next(filter(Path.exists, catalogs), None) if kind == "sas7bdat" else None
    try:
        about = read(str(path), metadataonly=True)[1]
        require_columns(about.number_columns, source)
        require_memory(_MEMORY_PER_CELL * (about.number_rows or 0) * about.number_columns, source)
        frame, about = read(str(path))
        sets = pyreadstat.read_sas7bcat(str(catalog))[1] if catalog else about
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"{source} cannot be read as a {path.suffix} file: {error}. Export it as CSV.") from error
    labels = {name: sets.value_labels.get(which, {}) for name, which in about.variable_to_label.items()}
    frame = frame.rename(columns=str).set_axis(range(1, len(frame) + 1))
    yield Table(frame, source, replace(conventions, delimiter=None), labels=labels)
