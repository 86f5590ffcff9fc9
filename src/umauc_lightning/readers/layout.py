"""Finding the table in a sheet: past its title, with or without a header, and short of its totals and footnotes."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from umauc_lightning.errors import InputError
from umauc_lightning.readers.delimited import Line
from umauc_lightning.readers.limits import require_columns
from umauc_lightning.readers.table import positional_names
from umauc_lightning.readers.text import column_key, fold

log = logging.getLogger(__name__)
_HEAD_LINES, _MOST_TITLE_LINES = 200, 30
_TOTALS = {"total", "totals", "grand total", "sum", "overall", "gesamt", "summe", "totaal", "totale"}
_STARTS_LIKE_A_NUMBER = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,/:\-\s%)T]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a table.

    Attributes:
        columns: names that its header would hold.
        first_cells: folded values that its data rows start with, and its header does not.
    """

    columns: Collection[str] = ()
    first_cells: Collection[str] = ()


@dataclass
class Layout:
    names: list[str]
    has_header: bool
    rows: Iterator[Line]


def find_layout(lines: Iterator[Line], source: str, hints: Hints) -> Layout:
    filled = _without_empty_rows(lines, source)
    head = [(number, [cell.strip() for cell in cells]) for number, cells in islice(filled, 5)]
    if not head:
        raise InputError(f"{source} is empty.")
    require_columns(max(len(cells) for _, cells in head), source)
    head += [(number, [cell.strip() for cell in cells]) for number, cells in islice(filled, _HEAD_LINES)]
    start, has_header = _find_start(head, hints)
    for number, cells in head[:start]:
        log.info("%s, line %d: taken as a title: %r", source, number, " ".join(filter(None, cells))[:60])
    first = head[start][1]
    used = [index for _, cells in head[start:] for index, cell in enumerate(cells) if cell]
    margin = min(used) if has_header else 0  # Empty columns to the left of the table.
    if has_header:
        first = first[: max(used) + 1]
    names = positional_names(max(len(first), 0 if has_header else max(used) + 1))
    if has_header:
        names = [name or fallback for name, fallback in zip(first, names, strict=True)]
    elif len(names) > 1:
        log.info("%s has no header, so its columns are called column_1 to column_%d.", source, len(names))
    body = chain(head[start + has_header :], filled)
    rows = _body(body, names, margin, source)
    return Layout(names[margin:], has_header, _without_totals(rows, source, hints))


def _without_empty_rows(lines: Iterator[Line], source: str) -> Iterator[Line]:
    count = 0
    for line in lines:
        if "".join(line[1]).strip():
            yield line
        else:
            count += len(line[1]) > 1
    if count:
        log.info("%s: empty rows skipped: %d.", source, count)


def _without_totals(rows: Iterator[Line], source: str, hints: Hints) -> Iterator[Line]:
    """A last row that is labelled as a total, with a label that no other row has."""
    labels, held = set(hints.first_cells), None
    for row in rows:
        if held:
            yield held
        label = next(filter(None, row[1]), "").strip().lower()
        held = row if label.rstrip(":") in _TOTALS and label not in labels else None
        if held:
            labels.add(label)
        else:
            yield row
    if held:
        log.warning("%s, line %d: taken as a row of totals, and skipped.", source, held[0])


def _find_start(head: list[Line], hints: Hints) -> tuple[int, bool]:
    """The index of the table's first line, and whether that line is a header."""
    rows = [cells for _, cells in head]
    widths = [sum(map(bool, cells)) for cells in rows]
    usual = max(Counter(widths).most_common(), key=lambda item: item[::-1])[0]
    wanted = {column_key(name) for name in hints.columns if not name.isdigit()}  # A position would match data.
    matches = [len(wanted & {column_key(cell) for cell in cells}) for cells in rows[:_MOST_TITLE_LINES]]
    if max(matches):
        return max(range(len(matches)), key=lambda index: (matches[index], widths[index] >= usual)), True
    is_data = [fold(next(filter(None, cells))) in hints.first_cells for cells in rows]
    start = next(index for index, width in enumerate(widths) if 2 * width > usual or is_data[index])
    if usual == 1:  # In a plain list, only an empty line sets a title apart.
        gaps = [index for index in range(1, min(4, len(head))) if head[index][0] > head[index - 1][0] + 1]
        start = max([index for index in gaps if not any(is_data[:index])], default=0)
    return start, not (is_data[start] or _looks_like_data(rows[start], rows[start + 1 :], bool(hints.first_cells)))


def _looks_like_data(first: list[str], rest: list[list[str]], ranked: bool) -> bool:
    numbers = [cell for cell in first if _STARTS_LIKE_A_NUMBER.fullmatch(cell)]
    if ranked and numbers and first[0] not in numbers and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers):
        return False  # A ranking with a column for each year.
    recurring = sum(
        any(cells[index : index + 1] == [cell] for cells in rest) for index, cell in enumerate(first) if cell
    )
    return bool(numbers) or (2 * recurring >= len(first) and first not in rest)


def _body(lines: Iterator[Line], names: list[str], margin: int, source: str) -> Iterator[Line]:
    width, padded = len(names), False
    lone: list[Line] = []  # Rows of one cell: footnotes, if nothing follows them.
    for number, cells in lines:
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{source}, line {number}: {len(cells)} cells, where the table has {width} columns. "
                "Is a delimiter inside a value that has no quotation marks?"
            )
        if len(cells) < width:
            if not padded and len(cells) > 1:
                log.warning("%s, line %d is short: cells left off a line's end count as empty.", source, number)
                padded = True
            cells = cells + [""] * (width - len(cells))
        if margin and "".join(cells[:margin]).strip():
            raise InputError(f"{source}, line {number}: there is a value to the left of the table.")
        if cells[-1] == names[-1] and cells[margin:] == names[margin:]:
            log.info("%s, line %d repeats the header, and is skipped.", source, number)
        elif width - margin > 1 and not cells[margin + 1] and _is_prose(cells[margin:]):
            lone.append((number, cells[margin:width]))
        else:
            if lone:
                yield from lone
                lone = []
            yield number, cells[margin:width]
    for number, cells in lone:
        log.info("%s, line %d: taken as a footnote: %r", source, number, cells[0][:60])


def _is_prose(cells: list[str]) -> bool:
    return " " in cells[0].strip() and not "".join(cells[1:]).strip()
