"""Finding the table in a sheet: past its title, with or without a header, and short of its totals and footnotes."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.tables.numbers import UNIT_ALONE
from umauc_lightning.tables.table import Conventions, Table, positional_names
from umauc_lightning.tables.text import TEXT, TOTAL, column_key, fold, says_missing

log = logging.getLogger(__name__)
_HEAD_LINES, _MOST_TITLE_LINES, _MOST_FOOTER_LINES = 205, 30, 500
_SUMMARY = re.compile(r"(?i)(average|avg|mean|median|count|minimum|maximum|mittelwert|moyenne):?")
_LIKE_A_NUMBER = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,/:\-\s%)T]*([eE][-+]?\d+)?")
_MARKED_NUMBER = re.compile(r"(\W|[LG][ET])*\d[\d.,]*%? ?(\W*|(?!CI)[A-Za-z]{1,2}|[(\[±].*)")  # <5%, 90+, 4.2 u.
_YEAR = re.compile(r"(19|20)\d\d(?![\d.,])")
_BAND = re.compile(r"[<≥]? ?\d+( ?[-–+]| \w)|[<≥]|\d+%$")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d.*)?|\d\d?[-/.]\d\d?[-/.]\d\d+|\d\d?/(19|20)\d\d")
# What a note looks like, and a name does not: a lead word or mark, a colon, or a run of lower-case words.
_NOTE_START = re.compile(r"(?i)(sources?|notes?|footnotes?|caveats|quellen?)\b|fuente:|[*†‡©#]+ ?[a-z]+ |---|___")
_PLAIN_WORD = r"(?!(de|la|las|los|da|dos|van|von|der|den)\b)[a-z]\S*"  # Not the particle of a surname.
_PAGE_FOOT = r"(?i:generated|exported|printed|page \d+|end of|confidential)\b"
_PROSE = re.compile(rf".*(:( |$)|( {_PLAIN_WORD}){{3}})|{_PAGE_FOOT}|\(")


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a table.

    Attributes:
        columns: names that its header would hold.
        groups: for an order, folded values that its data rows start with, and its header does not.
        numeric: for a table to score, its columns of numbers and dates. Anywhere else, a lone cell may be a person.
        other_sheet: for an order, the data's sheet, if that is in the same workbook.
    """

    columns: Collection[str] = ()
    groups: Collection[str] = ()
    numeric: Collection[str] | None = None
    other_sheet: str | None = None


def find_table(blocks: Iterator[pd.DataFrame], source: str, conventions: Conventions, hints: Hints) -> Iterator[Table]:
    """``blocks`` hold a sheet's trimmed cells, with nulls past a short line's end."""
    blocks, top = (block[_is_filled(block)] for block in blocks), pd.DataFrame()
    while len(top) < _HEAD_LINES and (block := next(blocks, None)) is not None:
        top = pd.concat([top, block]) if len(top) else block
    if top.empty:
        raise InputError(f"{source} is empty.")
    head = top[:_HEAD_LINES].to_numpy(object, na_value="").tolist()
    start, has_header = _find_start(head, lines := list(top.index[:_HEAD_LINES]), hints)
    filled = np.array(head[start:], dtype=object) != ""
    used = np.flatnonzero(filled[filled[:, filled[0]].any(axis=1)].any(axis=0))  # A stray cell makes no column.
    first, body = _header_rows(head, lines, start, used[0], hints) if has_header else (start, start)
    left, right = (used[0], min(used[-1] + 1, top[first:body].count(axis=1).max())) if has_header else (0, used[-1] + 1)
    title = [" ".join(filter(None, cells)) for cells in head[:first]]
    if title:
        log.info("%s, up to line %d: taken as a title: %s", source, lines[first - 1], listing(title, 3))
    if body - first > 1:
        log.warning("%s, lines %d to %d: taken as the header.", source, lines[first], lines[body - 1])
    elif not has_header and right > 1:
        log.info("%s has no header, so its columns are called column_1 to column_%d.", source, right)
    parts = _headings(head[first:body], right)
    # People's columns go by one row, since the next file to score may lack the row of labels or units.
    stated = [" ".join(cells) for cells in parts] if hints.groups or not has_header else head[start]
    names = [name or fallback for name, fallback in zip(stated, positional_names(right), strict=False)]
    lone_is_person = hints.numeric is not None and column_key(names[left]) not in map(column_key, hints.numeric)
    is_list = filled[1:].any(axis=0).sum() <= 1
    held, headings = top[body:], dict(zip(names, parts, strict=True))
    for block in chain(blocks, [None]):  # The end of each block is held back, since it may be the footer.
        end = _find_end(held, source, hints, lone_is_person, is_list) if block is None else -_MOST_FOOTER_LINES
        frame = _within(held[:end], left, right, source, is_sheet=conventions.delimiter is None)
        for cells in (cells[left:right] for cells in head[first:body] if any(cells[left:right])):  # On each page again.
            suspects = frame[frame.iloc[:, cells.index(max(cells))] == max(cells)]
            if repeats := [line for line, *row in suspects.itertuples() if row == cells]:  # Dropping none copies too.
                frame = frame.drop(index=repeats)
        notes = [" ".join(cells) for cells in held[end:].to_numpy(object, na_value="")] if block is None else []
        frame = frame.set_axis(names[left:], axis=1)
        yield Table(frame, source, conventions, has_header, headings=headings, captions=title + notes)
        held = held if block is None else pd.concat([held[end:], block])


def _is_filled(frame: pd.DataFrame) -> np.ndarray:
    """Which rows hold something. Most often the first column tells."""
    first = (frame.iloc[:, :1] != "").to_numpy(bool, na_value=False).any(axis=1)
    return first if first.all() else (frame != "").to_numpy(bool, na_value=False).any(axis=1)


def _find_start(rows: list[list[str]], lines: list[int], hints: Hints) -> tuple[int, bool]:
    """The index of the table's first line, and whether that line is a header."""
    widths = [sum(map(bool, cells)) for cells in rows]
    counts = Counter(widths)
    usual = max(counts, key=lambda width: (counts[width] > 1, counts[width] * width**2))  # Notes may outnumber rows.
    wanted = {column_key(name) for name in hints.columns if not name.isdigit()}  # A position would match data.
    matches = [len(wanted & set(map(column_key, cells))) for cells in rows[:_MOST_TITLE_LINES]]
    if max(matches):
        return max(range(len(matches)), key=lambda index: (matches[index], widths[index] >= usual)), True
    is_data = [fold(next(filter(None, cells))) in hints.groups for cells in rows]
    start = next(index for index, width in enumerate(widths) if 2 * width > usual or is_data[index])
    after_gap = [index for index in range(1, len(rows))[:_MOST_TITLE_LINES] if lines[index] > lines[index - 1] + 1]
    after_title = [index for index in after_gap if not any(is_data[:index])]
    if usual == 1:  # In a plain list, only an empty line sets a title apart.
        start = max([index for index in after_title if index < 4], default=0)
    elif (full := widths.index(usual)) in after_title and max(widths[:full]) < usual:  # Below lines such as Sex, Total.
        is_header = not any(_is_datum(cell, hints) and not _PERIOD.fullmatch(cell) for cell in rows[full])
        start = full if is_header else start
    return start, not (is_data[start] or _looks_like_data(rows[start], rows[start + 1 :], bool(hints.groups)))


def _looks_like_data(first: list[str], rest: list[list[str]], is_order: bool) -> bool:
    numbers = [cell for cell in first if _LIKE_A_NUMBER.fullmatch(cell)]
    if is_order and numbers and first[0] not in numbers and all(map(_PERIOD.fullmatch, numbers)):
        return False  # A column for each year or date.
    recurring = sum(any(cells[index] == cell for cells in rest) for index, cell in enumerate(first) if cell)
    return bool(numbers) or (2 * recurring >= sum(map(bool, first)) and first not in rest)


def _header_rows(rows: list[list[str]], lines: list[int], main: int, left: int, hints: Hints) -> tuple[int, int]:
    """The index of the header's first row, and of the row after it. Unlike a title, it reaches past column one."""
    first, body = main, main + 1
    spans = [any(cells[left + 1 :]) and not cells[left].endswith(":") for cells in rows[:main]]
    while hints.groups and first and spans[first - 1] and lines[first - 1] == lines[first] - 1:
        first -= 1
    while _is_second_header([cells[left:] for cells in rows[body : body + 20]], hints):
        body += 1
    return first, body


def _headings(rows: list[list[str]], width: int) -> list[tuple[str, ...]]:
    """Each column's cells. A merged cell stands at its left end, and spans the empty ones that have a cell below."""
    columns: list[list[str]] = []
    for index in range(width):
        cells = [row[index] for row in rows]
        own = next((depth for depth, cell in enumerate(cells) if cell), 0)
        columns.append(columns[-1][:own] + cells[own:] if columns and any(columns[-1][own:]) else cells)
    return [tuple(dict.fromkeys(" ".join(cell.split()) for cell in cells if cell)) for cells in columns]


def _is_second_header(rows: list[list[str]], hints: Hints) -> bool:
    """Labels or units: words above the columns of numbers, and no cell that a row below has too."""
    if len(rows) < 2 or set(rows[0]) == {"", "-"}:  # Units, of columns that have none.
        return len(rows) > 1
    data = [cell for cell in rows[0] if _is_datum(cell, hints)]
    if hints.groups and not any(fold(cell) in hints.groups for cell in data):  # Years and ages may label its columns.
        has_no_stub = not rows[0][0] and any(cells[0] for cells in rows[1:4])
        data = [cell for cell in data if not _YEAR.match(cell) and not (has_no_stub and _BAND.match(cell))]
    below = [cells for cells in rows if cells != rows[0]] or rows  # Each page may repeat it.
    columns = [(top, rest) for top, *rest in zip(rows[0], *below, strict=True) if not says_missing(top)]
    above_numbers = {top for top, rest in columns if np.mean([_is_datum(cell, Hints()) for cell in rest]) > 0.25}
    # Among people, a single word may be a slip in the first row, or its way to say missing.
    are_labels = len(above_numbers) >= (1 if hints.groups else 2) and not any(top in rest for top, rest in columns)
    return not data and (are_labels or any(map(UNIT_ALONE.fullmatch, above_numbers)))


def _is_datum(cell: str, hints: Hints) -> bool:
    """A number, with or without marks; or a group's name, alone or before more words."""
    name = fold(cell)
    starts = [name[: end.start()] for end in re.finditer("[ ,]|$", name[:100])]
    is_number = _LIKE_A_NUMBER.fullmatch(cell) or _MARKED_NUMBER.fullmatch(cell)
    return bool(is_number) or any(start in hints.groups for start in starts)


def _find_end(frame: pd.DataFrame, source: str, hints: Hints, lone_is_person: bool, is_list: bool) -> int:
    """How many rows come before the totals and the notes."""
    end, notes = len(frame), []
    while end > 0 and len(frame) - end < _MOST_FOOTER_LINES:
        row = frame.iloc[end - 1].dropna()
        label, *rest = cells = row[row != ""]
        if fold(label) in hints.groups or (is_list and lone_is_person):
            break
        is_summary = _SUMMARY.fullmatch(label) and all(map(_LIKE_A_NUMBER.fullmatch, rest))
        if (TOTAL.fullmatch(label) or is_summary) and (frame[cells.index[0]] == label).sum() == 1:
            log.warning("%s, line %d: taken as a row of totals, and skipped.", source, row.name)
        elif (not rest and not is_list) or (
            _NOTE_START.match(label) and " " in label and not any(map(_LIKE_A_NUMBER.fullmatch, rest[1:]))
        ):
            notes.append((end - 1, label))
        else:
            break
        end -= 1
    # Lone cells are data, up to the first that is plainly a note.
    lone = notes[::-1]
    while lone and lone[0][0] == end:
        label, after_gap = lone[0][1], frame.index[end] > frame.index[max(0, end - 1)] + 1
        if _NOTE_START.match(label) or _PROSE.match(label) or (" " in label and (after_gap or not lone_is_person)):
            break
        end, lone = end + 1, lone[1:]
    if lone:
        log.warning("%s, from line %d: taken as a footnote: '%s'", source, frame.index[lone[0][0]], lone[0][1][:60])
    return end


def _within(frame: pd.DataFrame, left: int, right: int, source: str, is_sheet: bool) -> pd.DataFrame:
    """The table's own columns."""
    beside = _is_filled(frame.iloc[:, np.r_[:left, right : frame.shape[1]]])
    inside = frame.reindex(columns=range(left, right))
    if beside.any() and not is_sheet:
        problem = f"line {frame.index[beside][0]}: {frame[beside].iloc[0].count()} cells, for {right - left} columns"
        raise InputError(f"{source}, {problem}. Is a delimiter inside a value that has no quotation marks?")
    if beside.any():
        log.warning("%s, row %d: cells beside the table are not read.", source, frame.index[beside][0])
        inside = inside[_is_filled(inside)]
    if (short := inside.iloc[:, -1].isna()).any():
        log.warning("%s, line %d is short: cells left off a line's end count as empty.", source, short.idxmax())
    return inside.astype(TEXT).fillna("") if short.any() else inside
