"""The cells of a workbook's sheet. calamine reads them fast; openpyxl knows their formats and their extent."""

import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.keys import match_keys
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.limits import require_columns
from umauc_lightning.tables.text import TEXT, cell_text, column_key

log = logging.getLogger(__name__)
_HEAD_ROWS, _MOST_STYLED_CELLS, _ROWS_PER_BLOCK = 60, 300_000, 10_000
# calamine holds the whole rectangle. With more cells than this to a byte of the file, most of it is empty.
_DENSE_CELLS_PER_BYTE = 5


def sheet_cells(path: Path, source: str, chosen: str | None, hints: Hints) -> tuple[Iterator[pd.DataFrame], str]:
    """Blocks of cells as they are shown, indexed by row; and their sheet: ``chosen``, or the one that can serve."""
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
                yield from workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        except Exception as error:  # Each parser of XML or ZIP has errors of its own.
            raise InputError(f"{source}: the sheet {name!r} is damaged: {error}") from error

    tops = {name: list(islice(filter(any, rows(name, only_top=True)), _HEAD_ROWS)) for name in workbook.sheet_names}
    called = [name for name in tops if tops[name] and (not chosen or column_key(name) == column_key(chosen))]
    if not called:
        raise InputError(f"{source} has no sheet {chosen or 'at all'!r} with anything in it. It has {listing(tops)}.")
    serving = [name for name in called if name != hints.other_sheet] or called
    if len(serving) > 1:  # Notes, a codebook or a table of something else can be ruled out. Nothing else is.
        serving = _near_the_best({name: _likeness(tops[name], hints) for name in serving}, 1)
    if len(serving) > 1 and hints.groups:
        texts = {name: {cell_text(cell) for row in rows(name) for cell in row[:30]} for name in serving}
        serving = _near_the_best({name: len(match_keys([*hints.groups], [*texts[name]])) for name in serving}, 0.5)
    if len(serving) > 1:
        raise InputError(f"{source}: the table could be on the sheets {listing(serving)}. Name one with --sheet.")
    name = serving[0]
    if len(called) > 1:
        log.info("%s: reading the sheet %r, and not %s.", source, name, listing(sorted({*called} - {name})))
    # In an order, counts and percentages may take turns down a column. Elsewhere its top shows its format.
    cells = styled[name].iter_rows(max_row=None if hints.groups else _HEAD_ROWS) if name in styled else ()
    formats: dict[int, dict[int, str]] = {}
    for cell in islice(chain.from_iterable(cells), _MOST_STYLED_CELLS):
        if type(cell.value) in (int, float):
            form = re.sub(r'".*?"|[\\_*].', "", cell.number_format)
            formats.setdefault(cell.column - 1, {}).update({cell.row: form, 0: form})
    return _blocks(rows(name), formats, source), name


def _likeness(top: list[Sequence[object]], hints: Hints) -> int:
    """Above all, the expected names in one row. Then people, who share their groups, or for an order any numbers."""
    wanted, cells = set(map(column_key, hints.columns)), [[column_key(cell_text(cell)) for cell in row] for row in top]
    columns = [list(filter(None, column)) for column in zip_longest(*cells)]
    if wanted and not hints.groups:
        has_rows = any(wanted & set(column) and len(set(column)) < len(column) for column in columns)
        return 2 * max(len(wanted & set(row)) for row in cells) + has_rows
    return 2 * len(wanted & {*chain(*cells)}) + any(
        sum(bool(re.match(r"\W?\d", c)) for c in column) > 1 for column in columns
    )


def _near_the_best(scores: dict[str, int], share: float) -> list[str]:
    return [name for name in scores if scores[name] >= share * max(scores.values())]


def _blocks(rows: Iterable[Sequence[object]], formats: dict[int, dict], source: str) -> Iterator[pd.DataFrame]:
    """``formats`` are by column and row. Row 0 stands for the rows that were not looked at."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if row.count("") < len(row))
    while block := dict(islice(numbered, _ROWS_PER_BLOCK)):
        require_columns(max(map(len, block.values())), source)
        columns = dict(enumerate(zip_longest(*block.values())))
        for index, forms in formats.items():
            if index in columns and any("%" in form or form.startswith("00") for form in forms.values()):
                columns[index] = tuple(map(_as_shown, columns[index], (forms.get(row, forms[0]) for row in block)))
        texts = {index: pd.array(list(map(cell_text, cells)), dtype=TEXT) for index, cells in columns.items()}
        yield pd.DataFrame(texts, index=list(block))


def _as_shown(value: Any, form: str) -> object:
    if "%" in form and type(value) in (int, float):
        return f"{100 * value:.15g}%"
    return cell_text(value).zfill(len(form)) if re.fullmatch("00+", form) and cell_text(value).isdigit() else value
