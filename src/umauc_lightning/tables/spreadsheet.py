"""CSV cells that a spreadsheet shows as text, and does not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from umauc_lightning.files import write_text

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """Put an apostrophe before anything that would be taken for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([header, *cells])
    write_text(path, text.getvalue())
