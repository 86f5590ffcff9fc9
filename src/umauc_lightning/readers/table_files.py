"""Reading CSV, TSV, Parquet and Excel files, whole or a chunk at a time."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.delimited import Line, delimited_lines
from umauc_lightning.readers.layout import Hints, find_layout
from umauc_lightning.readers.limits import require_columns, require_memory
from umauc_lightning.readers.table import Conventions, Table
from umauc_lightning.readers.text import TEXT, cell_text, column_key

log = logging.getLogger(__name__)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *_WORKBOOKS)
_CELLS_PER_CHUNK = 500_000
# Bytes of memory while fitting, for each byte of a text file and for each cell of a Parquet file.
_MEMORY_PER_BYTE, _MEMORY_PER_CELL = 6, 30


def read_table(path: Path, conventions: Conventions | None = None, hints: Hints | None = None) -> Table:
    if _kind(path) == "parquet":
        shape = _open_parquet(path).metadata
        require_memory(_MEMORY_PER_CELL * shape.num_rows * shape.num_columns, path)
    else:
        require_memory(_MEMORY_PER_BYTE * path.stat().st_size, path)
    chunks = list(table_chunks(path, conventions, hints))
    return replace(chunks[0], frame=pd.concat([chunk.frame for chunk in chunks]))


def table_chunks(path: Path, conventions: Conventions | None = None, hints: Hints | None = None) -> Iterator[Table]:
    conventions, hints, kind = conventions or Conventions(), hints or Hints(), _kind(path)
    if kind == "parquet":
        frames, has_header = _parquet_frames(path), True
    else:
        if kind == "workbook":
            lines = _workbook_lines(path, conventions.sheet, hints)
        else:
            lines, conventions = delimited_lines(path, conventions)
        layout = find_layout(lines, str(path), hints)
        frames, has_header = _text_frames(layout.rows, layout.names), layout.has_header
    empty = True
    for frame in frames:
        empty = False
        yield Table(frame, str(path), conventions, has_header)
    if empty:
        raise InputError(f"{path} has a header but no rows.")


def _kind(path: Path) -> str:
    """By content, since exports often carry the wrong ending."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}.get(magic, "text")


def _text_frames(rows: Iterator[Line], names: list[str]) -> Iterator[pd.DataFrame]:
    while chunk := list(islice(rows, max(1, _CELLS_PER_CHUNK // len(names)))):
        cells = pc.utf8_trim_whitespace(pa.array([cell for _, row in chunk for cell in row], pa.large_string()))
        flat = pd.array(cells, dtype=TEXT)
        columns = {index: flat[index :: len(names)] for index in range(len(names))}
        yield pd.DataFrame(columns, index=[number for number, _ in chunk]).set_axis(names, axis=1)


def _open_parquet(path: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from error
    require_columns(len(file.schema_arrow), path)
    return file


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    file, first_row = _open_parquet(path), 1
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    if nested := [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]:
        log.warning("%s: columns of lists or records are not read: %s.", path, listing(nested))
        names = [name for name in names if name not in nested]
    try:
        for batch in file.iter_batches(max(1, _CELLS_PER_CHUNK // max(1, len(names))), columns=names):
            # Nullable integers, because long ids would not survive as floats.
            frame = batch.to_pandas(ignore_metadata=True, types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            yield frame.set_axis(range(first_row, first_row + len(frame)))
            first_row += len(frame)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file: {error}") from error


def _workbook_lines(path: Path, chosen: str | None, hints: Hints) -> Iterator[Line]:
    """The sheet ``chosen``, or else the first with the most expected columns."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = {name: workbook.get_sheet_by_name(name) for name in workbook.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}. Save it as .xlsx or .csv.") from error
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    wanted = {column_key(name) for name in [*hints.columns, *hints.first_cells]}

    def matches(name: str) -> int:
        return len(wanted & {column_key(cell) for row in sheets[name].to_python(nrows=30) for cell in row})

    if chosen is not None and chosen not in sheets:
        raise InputError(f"{path} has no sheet {chosen!r} with anything in it. It has {listing(sheets)}.")
    if sheets:
        name = chosen or max(sheets, key=matches)
        if chosen is None and len(sheets) > 1:
            others = listing(other for other in sheets if other != name)
            log.warning("%s: reading only the sheet %r, and not %s. For data, --sheet chooses.", path, name, others)
        for number, row in enumerate(sheets[name].iter_rows(), 1):
            yield number, [cell_text(cell) for cell in row]
