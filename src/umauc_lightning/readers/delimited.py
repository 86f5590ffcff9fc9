"""The rows of a CSV or TSV file, whatever its encoding and delimiter."""

import codecs
import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from umauc_lightning.errors import InputError
from umauc_lightning.readers.table import Conventions

log = logging.getLogger(__name__)
Line = tuple[int, list[str]]
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DELIMITERS = "\t;|,"  # On a tie the comma loses, since it may be a decimal mark.
_SAMPLE_CHARACTERS = 1 << 20
_END = "\uffff"  # A last line of our own. It comes back alone unless a quotation mark is still open.
_OPEN_QUOTE = "{}, line {}: a quotation mark is left open, and swallows the rows after it."


def delimited_lines(path: Path, given: Conventions) -> tuple[Iterator[Line], Conventions]:
    """Each row's line number and cells; and ``given``, with the encoding and the delimiter that were found."""
    encoding = given.encoding or _detect_encoding(path)
    with _opened(path, encoding) as file:
        sample = file.read(_SAMPLE_CHARACTERS)
    if "\0" in sample:
        raise InputError(f"{path} is not a text file. Tables may be CSV, TSV, Parquet or Excel.")
    declared = re.match(r'"?sep=(.)"?\s', sample)  # Excel's hint.
    delimiter = given.delimiter or (declared[1] if declared else _detect_delimiter(sample))
    return _lines(path, encoding, delimiter, bool(declared)), replace(given, encoding=encoding, delimiter=delimiter)


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path} as {encoding} ({error}). Pass --encoding.") from error


def _lines(path: Path, encoding: str, delimiter: str, declared: bool) -> Iterator[Line]:
    previous = 0
    try:
        with _opened(path, encoding) as file:
            reader = csv.reader(chain(file, [_END]), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                if cells and cells[-1].endswith(_END):
                    if reader.line_num > previous + 1:
                        raise InputError(_OPEN_QUOTE.format(path, previous + 1))
                    break
                if reader.line_num > previous + 1:
                    _refuse_swallowed_rows(cells, delimiter, path, previous + 1)
                if previous or not declared:
                    yield previous + 1, cells
                previous = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {previous + 1}: {error}. Is a quotation mark left open?") from error


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
        for bom, encoding in _BOMS.items():
            if head.startswith(bom):
                return encoding
        if head.count(0) > len(head) / 3:
            return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
        file.seek(0)
        try:
            for _ in codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            # Statistical guessers garble short files, so make the one likely guess and say so.
            log.warning("%s is not UTF-8, so it is read as cp1252. If letters look wrong, pass --encoding.", path)
            return "cp1252"
    return "utf-8"


def _detect_delimiter(sample: str) -> str:
    """The one that cuts the most rows into one same number of cells."""

    def agreement(delimiter: str) -> tuple[float, bool]:
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [cells for cells in islice(reader, 200) if any(cells)]
        except csv.Error:
            return 0, False
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        share = max(widths.values(), default=0) / max(1, len(rows))
        return (round(share, 1), delimiter != ",") if share >= 0.5 else (0, delimiter == ",")

    return max(_DELIMITERS, key=agreement)


def _refuse_swallowed_rows(cells: list[str], delimiter: str, path: Path, line: int) -> None:
    """A cell may hold line breaks, but not lines that look like whole rows."""
    inner_lines = [inner for cell in cells for inner in cell.splitlines()[1:] if inner.strip()]
    like_rows = sum(inner.count(delimiter) >= max(1, len(cells) - 1) for inner in inner_lines)
    # An address has a comma in a line or two, so in a narrow table it takes more lines to tell.
    if like_rows >= (1 if len(cells) > 3 else 3) and 2 * like_rows >= len(inner_lines):
        raise InputError(_OPEN_QUOTE.format(path, line))
