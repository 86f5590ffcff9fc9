"""Writing tables whose text a spreadsheet shows as text, and does not run."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, require_writable, write_text
from umauc_lightning.tables.text import TABLE_SUFFIXES, TEXT, matches

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_MOST_EXCEL_ROWS = 1_048_575
_UNWRITTEN = {*TABLE_SUFFIXES, ".bz2", ".xz", ".zst", ".npz"} - {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet"}


def as_text(cell: str) -> str:
    """Put an apostrophe before anything that would be taken for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def from_texts(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`from_text` for a column."""
    is_marked = pc.any(pc.starts_with(cells, "'")).as_py()
    return pc.replace_substring_regex(cells, f"^'({_FORMULA.pattern})", r"\1") if is_marked else cells


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    write_text(path, text.getvalue())


def require_table_name(path: Path) -> None:
    """Refuse an ending that promises a format which is not written. Any other gets CSV."""
    name = path.name.lower()
    if name.endswith((*_UNWRITTEN, ".xlsx.gz", ".parquet.gz")):
        raise InputError(f"--out {path}: tables are written as .csv, .tsv, .csv.gz, .tsv.gz, .xlsx or .parquet.")


def write_table(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """A frame at a time, in the format that the name ends in. The file appears only once it is whole."""
    require_table_name(path)
    require_writable(path.resolve().parent)
    write = {".parquet": _write_parquet, ".xlsx": _write_excel}.get(path.suffix.lower(), _write_text)
    with atomic_file(path) as partial:
        write(iter(frames), partial, path.name.lower())


def _write_text(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with pa.output_stream(path, "gzip" if name.endswith(".gz") else None) as file:
        for index, frame in enumerate(frames):
            if not index:
                file.write(_lines(pd.DataFrame([frame.columns]), delimiter))
            file.write(_lines(frame, delimiter))


def _lines(frame: pd.DataFrame, delimiter: str) -> bytes:
    """pandas writes several times more slowly, and pyarrow's own writer puts every text in quotation marks."""
    columns = [_cells(column, delimiter) for _, column in frame.items()]
    lines = pc.binary_join_element_wise(*columns, delimiter, null_handling="replace").to_pylist()
    return "\n".join([*lines, ""]).encode()


def _cells(column: pd.Series, delimiter: str) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pc.cast(pa.array(column), pa.string())
    text = column.astype(TEXT).copy()
    suspects = matches(text, f'(?s)\\W.*|.*["\n\r{delimiter}].*')  # Few cells need a closer look.
    text[suspects] = [_quoted(as_text(cell), delimiter) for cell in text[suspects]]
    return pa.array(text, pa.string())


def _quoted(cell: str, delimiter: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search(f'["\n\r{delimiter}]', cell) else cell


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_excel(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet, count = workbook.create_sheet("scores"), 0

    def typed(value: object) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        cell.data_type = "s"  # Or a leading = would make it a formula.
        return cell

    try:
        for frame in frames:
            if not count:
                sheet.append(list(map(typed, frame.columns)))
            if (count := count + len(frame)) > _MOST_EXCEL_ROWS:
                raise InputError(f"A sheet holds {_MOST_EXCEL_ROWS:,} rows. Write a .csv or .parquet file.")
            for row in frame.itertuples(index=False):
                sheet.append(list(map(typed, row)))
    finally:
        workbook.save(path)  # Also on failure, which closes the sheet's temporary file.
