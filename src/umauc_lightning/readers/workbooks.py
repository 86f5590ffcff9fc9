"""The cells of a workbook's sheet. calamine reads them fast; openpyxl knows their formats and their extent."""

import logging
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.limits import require_columns
from umauc_lightning.readers.text import TEXT, cell_text, column_key

log = logging.getLogger(__name__)
_HEAD_ROWS, _ROWS_PER_BLOCK = 60, 10_000
# calamine holds the whole rectangle. With more cells than this to a byte of the file, most of it is empty.
_DENSE_CELLS_PER_BYTE = 5


def sheet_cells(
    path: Path, source: str, chosen: str | None, expected: Collection[str]
) -> tuple[Iterator[pd.DataFrame], set[int]]:
    """Blocks of cells, indexed by row, and the positions of the columns that are shown as percentages.

    The sheet is ``chosen``, or else the first whose top rows hold the most ``expected`` names.
    """
    from openpyxl import load_workbook

    with path.open("rb") as file:
        try:
            workbook = CalamineWorkbook.from_filelike(file)
        except CalamineError as error:
            raise InputError(f"{source} is not a workbook that can be read: {error}. Save it as .csv.") from error
    styled: dict[str, Any] = {}
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It reads .xlsx alone.
        book = load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True, keep_links=False)
        styled = {sheet.title: sheet for sheet in book.worksheets}
    dense_cells = _DENSE_CELLS_PER_BYTE * path.stat().st_size
    sparse = {name for name, s in styled.items() if (s.max_row or dense_cells) * (s.max_column or 2) > dense_cells}
    for sheet in styled.values():
        sheet.reset_dimensions()

    def rows(name: str, only_top: bool = False) -> Iterator[Sequence[object]]:
        try:
            if name in styled and (only_top or name in sparse):
                yield from styled[name].iter_rows(values_only=True)
            else:
                yield from workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        except Exception as error:  # Each parser of XML or ZIP has errors of its own.
            raise InputError(f"{source}: the sheet {name!r} is damaged: {error}") from error

    filled = {name: filter(any, rows(name, only_top=True)) for name in workbook.sheet_names}
    tops = {name: top for name in filled if (top := {column_key(c) for row in islice(filled[name], 30) for c in row})}
    if not tops or chosen not in (None, *tops):
        raise InputError(f"{source} has no sheet {chosen or 'at all'!r} with anything in it. It has {listing(tops)}.")
    name = chosen or max(tops, key=lambda name: len(tops[name] & set(map(column_key, expected))))
    if chosen is None and len(tops) > 1:
        others = listing(other for other in tops if other != name)
        log.warning("%s: reading only the sheet %r, and not %s. For data, --sheet chooses.", source, name, others)
    head = islice(styled[name].iter_rows(), _HEAD_ROWS) if name in styled else ()
    formats = {cell.column - 1: cell.number_format for row in head for cell in row if type(cell.value) in (int, float)}
    digits = {index: len(form) for index, form in formats.items() if re.fullmatch("00+", form)}
    percent = {index for index, form in formats.items() if "%" in re.sub(r'".*?"|\\.', "", form)}
    return _blocks(rows(name), digits, source), percent


def _blocks(rows: Iterable[Sequence[object]], digits: dict[int, int], source: str) -> Iterator[pd.DataFrame]:
    """``digits`` holds the width of each column that shows its whole numbers with leading zeros."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if row.count("") < len(row))
    while block := dict(islice(numbered, _ROWS_PER_BLOCK)):
        require_columns(max(map(len, block.values())), source)
        columns = {}
        for index, cells in enumerate(zip_longest(*block.values())):
            texts = list(map(cell_text, cells))
            if index in digits:
                texts = [text.zfill(digits[index]) if text.isdigit() else text for text in texts]
            columns[index] = pd.array(texts, dtype=TEXT)
        yield pd.DataFrame(columns, index=list(block))
