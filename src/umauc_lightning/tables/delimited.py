"""The cells of a CSV or TSV file: charset-normalizer finds its encoding, CleverCSV its delimiter, pyarrow the rest."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from umauc_lightning.errors import InputError
from umauc_lightning.tables.limits import MOST_COLUMNS, MOST_ROW_CHARACTERS, require_columns, require_memory
from umauc_lightning.tables.spreadsheet import from_texts
from umauc_lightning.tables.table import Conventions
from umauc_lightning.tables.text import TEXT

log = logging.getLogger(__name__)
# Given a free choice, a guesser garbles short files. With "ascii" among them, it prefers UTF-8 to cp1252.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_BYTES_TO_GUESS_FROM = 1 << 26
_NOT_ASCII = bytes(range(128, 256))
_SAMPLE_CHARACTERS, _BLOCK_CHARACTERS = 1 << 13, 1 << 23
_END = "\x04"  # A last line of our own. It comes back alone unless a quotation mark is still open.
_MARKUP = re.compile(r'(?i)\s*([\[{][\s\[{]*"|<(\?xml|!doctype|html|table)\b)')
_OPEN_QUOTE = "{}, line {}: a quotation mark is left open, and swallows the rows after it."


def delimited_cells(path: Path, source: str, given: Conventions) -> tuple[Iterator[pd.DataFrame], Conventions]:
    """Blocks of cells, indexed by line and null past a line's end; and ``given``, with what was found."""
    encoding = given.encoding if given.encoding and not given.shared else _encoding(path, source, given.encoding)
    with _opened(path, source, encoding) as file:
        sample = file.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff")
    if "\0" in sample:
        raise InputError(f"{source} holds NUL characters, so it is not text. If it is UTF-16, pass --encoding.")
    if _MARKUP.match(sample):
        raise InputError(f"{source} holds JSON, HTML or XML, which is not read. Download or export the table as CSV.")
    hint = re.match(r'"?sep=(.)"?\s', sample)  # A first line that Excel obeys.
    stated = [given.delimiter, hint and hint[1], path.suffix.lower() == ".tsv" and "\t"]
    # A flag that most of this file's lines lack was meant for the other one.
    usable = [mark for mark in stated if mark and 2 * sample.count(mark) >= sample.count("\n")]
    delimiter = usable[0] if usable else _delimiter(sample)
    if given.delimiter not in (None, delimiter):
        log.info("%s has no %r, so it is split at %r despite --delimiter.", source, given.delimiter, delimiter)
    return _blocks(path, source, encoding, delimiter, skipped=1 if hint else 0), replace(given, delimiter=delimiter)


def _encoding(path: Path, source: str, stated: str | None) -> str:
    with path.open("rb") as file:
        start = file.read(_BYTES_TO_GUESS_FROM)
        start = start.rstrip(_NOT_ASCII) if file.read(1) else start  # Half a letter would rule out UTF-8.
    found, has_nuls = "ascii", b"\0" in start
    if has_nuls or not start.isascii():
        choice = [*_ENCODINGS, *(["utf_16_le", "utf_16_be"] if has_nuls else [])]
        # A table looks like noise to it, which the threshold must allow.
        match = charset_normalizer.from_bytes(start, cp_isolation=choice, steps=1, threshold=100.0).best()
        found = match.encoding if match else ""
    if stated and found not in ("utf_8", "utf_16", "utf_32", "ascii" if "16" in stated else None):
        return stated  # Unless the file is plainly Unicode.
    if not found:
        raise InputError(f"{source} is no table in UTF-8, UTF-16 or cp1252. Pass --encoding, or export it as CSV.")
    if found == "cp1252":
        log.warning("%s is not UTF-8, so it is read as cp1252. If letters look wrong, pass --encoding.", source)
    return "utf_8" if found == "ascii" else found


def _delimiter(sample: str) -> str:
    # A mark that is neither in the first line nor in three in a row is the punctuation of a column of text.
    lines = [line for line in sample.split("\n") if line.strip()]
    runs = [lines[:1], *zip(lines, lines[1:], lines[2:], strict=False)]
    marks = [mark for mark in "\t;|" if any(all(mark in line for line in run) for run in runs)]
    if not marks:
        return ","
    import clevercsv  # Slow to import, and to run.

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=[*marks, ","])
    return dialect.delimiter if dialect and dialect.delimiter else ","  # A single column has none.


@contextmanager
def _opened(path: Path, source: str, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding) as file:
            yield file
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {source} as {encoding} ({error}). Pass --encoding.") from error


def _blocks(path: Path, source: str, encoding: str, delimiter: str, skipped: int) -> Iterator[pd.DataFrame]:
    text, line, size = "", 1 + skipped, _BLOCK_CHARACTERS
    with _opened(path, source, encoding) as file:
        for _ in range(skipped):
            file.readline()
        while more := file.read(size):
            text += more + (rest := file.readline(MOST_ROW_CHARACTERS))
            if len(rest) == MOST_ROW_CHARACTERS:
                raise InputError(f"{source} has a line longer than the limit of {MOST_ROW_CHARACTERS:,} characters.")
            cells, lines = _numbered_rows(text, delimiter, source, line)
            if cells[0][-1].as_py() == _END and lines[-1] == line + text.count("\n", 0, -1) + 1:
                yield cells[:-1].to_pandas(types_mapper=lambda _: TEXT).set_axis(lines[:-1]).rename(columns=int)
                text, line = "", int(lines[-1])
                size = _BLOCK_CHARACTERS * min(4, 1 + cells.num_columns // 500)  # Each block pays for each column.
            elif len(text) > 2 * size + MOST_ROW_CHARACTERS:
                break
    if text:
        raise InputError(_OPEN_QUOTE.format(source, lines[-1]))


def _numbered_rows(text: str, delimiter: str, source: str, first_line: int) -> tuple[pa.Table, np.ndarray]:
    """The trimmed cells of ``text`` and a last row of `_END`, and the line that each row starts on."""
    mark = re.escape(delimiter)
    if delimiter == " " or ('"' in text and re.search(f'{mark}  ?"', text)):  # Spaces that pyarrow would keep.
        text = re.sub(rf'(?m)(?:^|(?<={mark})) *("(?:[^"]|"")*+")?', r"\1", text)
    if not delimiter.isascii():
        text, delimiter, mark = text.replace(delimiter, "\x1f"), "\x1f", "\x1f"
    widths = [line.count(delimiter) + 1 for line in text[: 1 << 18].split("\n")[:200]]
    width = min(int(np.median(widths)), MOST_COLUMNS)
    text += ("" if text.endswith("\n") else "\n") + _END + delimiter * (width - 1) + "\n"
    cells = _parse(text, delimiter, width, source)
    spans = np.ones(len(cells), dtype=int)
    if len(cells) < text.count("\n"):  # A cell may hold line breaks, but not lines that look like whole rows.
        spans += sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in cells.columns)
        whole_row = rf"\n([^\n{mark}]*{mark}){{{min(max(1, len(cells.columns) - 1), 500)}}}"
        like_rows = sum(pc.count_substring_regex(column, whole_row).fill_null(0).to_numpy() for column in cells.columns)
        # An address has a comma in a line or two, so in a narrow table it takes more lines to tell.
        swallowing = (like_rows >= (1 if len(cells.columns) > 3 else 3)) & (2 * like_rows >= spans - 1)
        if swallowing[:-1].any():  # The last row is the caller's to judge.
            raise InputError(_OPEN_QUOTE.format(source, first_line + spans[: swallowing.argmax()].sum()))
    trimmed = [from_texts(pc.utf8_trim_whitespace(column)) for column in cells.columns]
    return pa.table(trimmed, names=cells.column_names), first_line + np.cumsum(spans) - spans


def _parse(text: str, delimiter: str, width: int, source: str) -> pa.Table:
    """pyarrow reads rows of one ``width``. It hands back the others, which are read by their own and merged in."""
    others: dict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    require_columns(width, source)
    names, content = [str(index) for index in range(width)], text.removeprefix("\ufeff").encode("utf-8-sig")
    usual = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    if not others:
        return usual
    places = [place for rows in others.values() for place in rows]
    require_memory(16 * (len(usual) + len(places)) * max(others), source)
    # The row of an open quotation mark is the last of all, so it is the last of its width too.
    parts = [_parse("\n".join(rows.values()) + "\n", delimiter, count, source) for count, rows in others.items()]
    places_of_usual = np.delete(np.arange(len(usual) + len(places)), places)
    merged = pa.concat_tables([usual, *parts], promote_options="default")
    return merged.take(np.argsort(np.concatenate([places_of_usual, places]), kind="stable"))
