"""`umauc predict`: scores for a file, written as they come."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from umauc_lightning.analysis.scoring import score_chunks
from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, read_versioned_json, require_writable
from umauc_lightning.model import SUMMARY, SUMMARY_FORMAT, load
from umauc_lightning.readers.layout import Hints
from umauc_lightning.readers.table import Conventions
from umauc_lightning.readers.table_files import TABLE_SUFFIXES, table_chunks
from umauc_lightning.spreadsheet import as_text

log = logging.getLogger(__name__)
_MOST_EXCEL_ROWS = 1_048_575
_OWN_COLUMNS = ["score", "percentile", "probability"]
# Endings that promise a format which is not written. Any other gets CSV.
_UNWRITTEN = {*TABLE_SUFFIXES, ".bz2", ".xz", ".zst", ".npz"} - {".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet"}


def predict_file(
    model_path: Path,
    data: Path,
    out: Path,
    id_column: str | None,
    conventions: Conventions,
    probability: bool = False,
    overwrite: bool = False,
) -> int:
    """Returns the number of rows. ``out`` appears only once all of them are scored."""
    writer = {".parquet": _write_parquet, ".xlsx": _write_excel}.get(out.suffix.lower(), _write_text)
    if out.resolve() == data.resolve() or (
        out.resolve().parent == model_path.resolve() and out.suffix in (".json", ".safetensors")
    ):
        raise InputError(f"--out {out} would overwrite an input. Name another file.")
    if out.suffix.lower() in _UNWRITTEN or (
        out.suffix.lower() == ".gz" and Path(out.stem).suffix in (".xlsx", ".parquet")
    ):
        raise InputError(f"--out {out}: scores are written as .csv, .tsv, .csv.gz, .tsv.gz, .xlsx or .parquet.")
    if id_column in _OWN_COLUMNS:
        raise InputError(f"The id column cannot be called {id_column!r}: the output has a column of that name.")
    model = load(model_path)
    if probability and model.estimated_priors is None:
        raise InputError("This model only ranks. For probabilities, fit with --method umauc_plus.")
    _warn_of_no_signal(model_path / SUMMARY)
    count = 0

    def frames() -> Iterator[pd.DataFrame]:
        nonlocal count
        for keys, scores in score_chunks(model, data, id_column, conventions):
            if not count and not overwrite and out.is_file() and out.stat().st_size and not _holds_scores(out):
                raise InputError(f"{out} does not hold earlier scores. Name another file, or pass --overwrite.")
            count += len(scores)
            frame = pd.DataFrame(
                {keys.name: keys.array, "score": scores, "percentile": model.percentile(scores).round(2)}
            )
            yield frame.assign(probability=expit(scores)) if probability else frame

    require_writable(out.resolve().parent)
    with atomic_file(out) as partial:
        writer(frames(), partial, out.name.lower())
    return count


def _holds_scores(path: Path) -> bool:
    """Whether it has the columns that this command writes, and none that the user added."""
    try:
        with closing(table_chunks(path, hints=Hints(columns=_OWN_COLUMNS))) as chunks:
            return list(next(chunks).frame.columns[1:]) in (_OWN_COLUMNS, _OWN_COLUMNS[:2])
    except InputError:
        return False


def _warn_of_no_signal(summary: Path) -> None:
    """Scoring needs no summary, so a damaged one only draws a warning."""
    if not summary.exists():
        return
    try:
        verdict = read_versioned_json(summary, SUMMARY_FORMAT).get("verdict")
    except InputError as error:
        log.warning("Warning: the model's verdict is unknown. %s", error)
        return
    if verdict == "no_signal":
        log.warning("Warning: this model showed no evidence of signal. Its scores should not be used.")
    elif verdict != "signal":
        log.warning("Warning: the model's verdict is unknown. %s is damaged: its verdict is %r.", summary, verdict)


def _write_text(frames: Iterator[pd.DataFrame], path: Path, name: str) -> None:
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with pa.output_stream(path, "gzip" if name.endswith(".gz") else None) as file:
        for index, frame in enumerate(frames):
            key = frame.columns[0]
            safe = frame.assign(**{key: frame[key].astype(str).map(as_text)}).rename(columns=as_text)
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
