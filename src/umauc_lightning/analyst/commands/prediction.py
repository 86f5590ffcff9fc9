"""`umauc predict`: scores for a file, written as they come."""

import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from umauc_lightning.analyst.commands.scoring import Chunk, Source, read_and_score
from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, read_versioned_json, require_writable
from umauc_lightning.model.trained import SUMMARY, SUMMARY_FORMAT, VERDICTS, Model, load
from umauc_lightning.tables.layout import Hints
from umauc_lightning.tables.spreadsheet import as_text
from umauc_lightning.tables.table_files import TABLE_SUFFIXES, table_chunks

log = logging.getLogger(__name__)
_MOST_EXCEL_ROWS = 1_048_575
_OWN_COLUMNS = ["score", "percentile", "probability"]
# Endings that promise a format which is not written. Any other gets CSV.
_UNWRITTEN = {*TABLE_SUFFIXES, ".bz2", ".xz", ".zst", ".npz"} - {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet"}


@dataclass(frozen=True)
class Wanted:
    """The flags of `umauc predict` that say what to write."""

    id_column: str | None = None
    probability: bool = False
    keep: Sequence[str] = ()
    top: str | None = None

    def __post_init__(self) -> None:
        if self.id_column in _OWN_COLUMNS:
            raise InputError(
                f"The id column cannot be called {self.id_column!r}: the output has a column of that name."
            )
        self.rows_to_write(1)

    def rows_to_write(self, count: int) -> int:
        if self.top is None:
            return count
        if (percent := re.fullmatch(r"(\d*\.?\d+) ?%", self.top)) and 0 < Fraction(percent[1]) <= 100:
            return math.ceil(count * Fraction(percent[1]) / 100)
        if re.fullmatch(r"[1-9]\d*", self.top):
            return min(count, int(self.top))
        raise InputError(f"--top takes a share up to 100%, as in 10%, or a number of rows; got {self.top!r}.")


def predict_file(
    model_path: Path, source: Source, out: Path, wanted: Wanted, overwrite: bool = False
) -> tuple[int, int]:
    """Returns how many rows were scored, and how many written. ``out`` appears only once all of them are scored."""
    writer = {".parquet": _write_parquet, ".xlsx": _write_excel}.get(out.suffix.lower(), _write_text)
    if out.resolve() == source.path.resolve() or (
        out.resolve().parent == model_path.resolve() and out.suffix in (".json", ".safetensors")
    ):
        raise InputError(f"--out {out} would overwrite an input. Name another file.")
    if out.suffix.lower() in _UNWRITTEN or (
        out.suffix.lower() == ".gz" and Path(out.stem).suffix in (".xlsx", ".parquet")
    ):
        raise InputError(f"--out {out}: scores are written as .csv, .tsv, .csv.gz, .tsv.gz, .xlsx or .parquet.")
    model = load(model_path)
    if wanted.probability and not model.gives_probabilities:
        raise InputError("This model only ranks. For probabilities, fit with --of, --label or --method umauc_plus.")
    _repeat_the_verdict(model, model_path / SUMMARY)
    count = 0

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal count
        for chunk, scores in read_and_score(model, source, wanted.id_column, wanted.keep):
            frame = _frame(chunk, scores, model, wanted.probability)
            if not count and not overwrite and out.is_file() and out.stat().st_size and not _holds_scores(out, frame):
                raise InputError(f"{out} does not hold earlier scores. Name another file, or pass --overwrite.")
            count += len(frame)
            yield frame

    def highest() -> Iterator[pd.DataFrame]:
        everyone = pd.concat(frames(), ignore_index=True)
        yield everyone.sort_values("score", ascending=False, kind="stable")[: wanted.rows_to_write(count)]

    require_writable(out.resolve().parent)
    with atomic_file(out) as partial:
        writer(frames() if wanted.top is None else highest(), partial, out.name.lower())
    return count, wanted.rows_to_write(count)


def _frame(chunk: Chunk, scores: np.ndarray, model: Model, probability: bool) -> pd.DataFrame:
    percentiles = model.percentile(scores, with_groups=chunk.groups is not None).round(2)
    columns = {chunk.keys.name: chunk.keys.array, "score": scores, "percentile": percentiles}
    if probability:
        columns["probability"] = expit(scores)
    for column in chunk.kept:
        if column.name in columns:
            raise InputError(f"--keep {column.name}: the output already has a column of that name.")
        columns[column.name] = column.array
    return pd.DataFrame(columns)


def _holds_scores(path: Path, new: pd.DataFrame) -> bool:
    """Whether it has the columns that this command writes, and none but those of ``new`` besides."""
    try:
        with closing(table_chunks(path, hints=Hints(columns=_OWN_COLUMNS))) as chunks:
            names = list(next(chunks).frame.columns[1:])
            return names[:2] == _OWN_COLUMNS[:2] and set(names) <= {*_OWN_COLUMNS, *new.columns}
    except InputError:
        return False


def _repeat_the_verdict(model: Model, path: Path) -> None:
    """A model from release 0.1.0 has its verdict only in the summary."""
    summary = _intact_summary(path) if path.exists() else {}
    verdict = model.verdict or summary.get("verdict")
    if verdict == "signal":
        log.info("This model's verdict: there is a signal.")
    elif verdict == "no_signal":
        log.warning("Warning: this model showed no evidence of signal. Its scores should not be used.")
    cautions = model.cautions if model.verdict else summary.get("cautions")
    for caution in cautions if isinstance(cautions, list) else ():
        log.warning("Caution: %s", caution)


def _intact_summary(path: Path) -> dict[str, Any]:
    """Scoring needs no summary, so a damaged one only draws a warning."""
    try:
        summary = read_versioned_json(path, SUMMARY_FORMAT)
        if summary.get("verdict") not in VERDICTS:
            raise InputError(f"{path} is damaged: its verdict is {summary.get('verdict')!r}.")
    except InputError as error:
        log.warning("Warning: the summary's verdict is unknown. %s", error)
        return {}
    return summary


def _write_text(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with pa.output_stream(path, "gzip" if name.endswith(".gz") else None) as file:
        for index, frame in enumerate(frames):
            texts = {name: cells.map(as_text) for name, cells in frame.select_dtypes(exclude="number").items()}
            safe = frame.assign(**texts).rename(columns=as_text)
            file.write(safe.to_csv(sep=delimiter, header=not index, index=False, lineterminator="\n").encode())


def _write_parquet(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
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
