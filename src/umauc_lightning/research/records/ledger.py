"""``runs.csv``: a row for each finished run. It may be the only trace of runs whose folders are gone."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, Json, NonNegativeInt, ValidationError

from umauc_lightning.errors import InputError, NewerFormatError, listing
from umauc_lightning.files import require_writable
from umauc_lightning.research.records.folder import Share, first_problem
from umauc_lightning.tables.spreadsheet import from_text, write_csv

Result = dict[str, Any]  # A finished run: the columns below, and from a folder, more.
LEDGER_FORMAT = 1
DECIMALS = 6
_FIGURES = ("test_auc", "best_epoch_auc", "prior_error", "test_accuracy")


class _Columns(BaseModel, allow_inf_nan=False):
    dataset: str
    prior: str
    m: NonNegativeInt
    imbalance: str
    tau: float | None = None
    method: str
    backbone: str
    epochs: NonNegativeInt
    seed: NonNegativeInt
    test_auc: Share
    commit: str = ""
    variant: str = ""  # The unusual settings on its command line.
    oracle: bool = False
    settings: str = ""  # This hash and the data's decide what may be pooled.
    data: str = ""
    format_version: int = LEDGER_FORMAT
    best_epoch_auc: Share | None = None  # Only hindsight could have chosen it.
    prior_error: Share | None = None  # The mean absolute error of the estimated priors.
    test_accuracy: Share | None = None  # Of a multiclass run.
    config: Json[dict[str, Any]] | None = None  # What `settings` is the hash of.


def identity(result: Result) -> tuple:
    """Equal for two traces of one run. A row that was typed in has no hash, so its variant stands in."""
    bags = result["dataset"], result["prior"], result["m"], result["imbalance"], result["tau"] or 0
    training = result["method"], result["backbone"], result["epochs"], result["seed"]
    return *bags, *training, result["settings"] or result["variant"], result["data"]


def is_same_auc(one: float, other: float) -> bool:
    return abs(one - other) <= 10**-DECIMALS


def read_ledger(path: Path, notes: list[str]) -> list[Result]:
    """Also as a spreadsheet saves it, with semicolons and decimal commas. ``notes`` is told of all that is skipped."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        lines = csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
        header, rows = lines.fieldnames or [], [(lines.line_num, cells) for cells in lines]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table of runs in UTF-8: {error}.") from error
    if missing := [name for name, field in _Columns.model_fields.items() if field.is_required() and name not in header]:
        raise InputError(f"{path} is not a table of runs: it lacks the columns {listing(missing)}.")
    filled = {name or "(unnamed)" for _, cells in rows for name in cells if cells[name]}
    if unknown := sorted(filled - set(_Columns.model_fields)):
        notes.append(f"Skipped the columns {listing(unknown)} of {path}.")
    results = []
    for line, cells in rows:
        try:
            if stated := {name: from_text(cell.strip()) for name, cell in cells.items() if name and cell}:
                results.append(_parsed(stated, path))
        except ValidationError as error:
            notes.append(f"Skipped line {line} of {path}: {first_problem(error)}")
    return results


def _parsed(cells: dict[str, str], path: Path) -> Result:
    if (version := cells.get("format_version", "")).isdecimal() and int(version) > LEDGER_FORMAT:
        raise NewerFormatError(f"{path} is from a newer release. Upgrade umauc-lightning.")
    numbers = {name: cells[name].replace(",", ".") for name in ("tau", *_FIGURES) if name in cells}
    return dict(_Columns.model_validate({"oracle": cells.get("method") == "supervised", **cells, **numbers}))


@contextmanager
def ledger_lock(path: Path) -> Iterator[None]:
    """Hold this from reading ``path`` to writing it, so that two reports at once lose no rows."""
    path = path.resolve()
    require_writable(path.parent)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def write_ledger(path: Path, results: Sequence[Result], notes: list[str]) -> None:
    """The rows that ``path`` loses are first added to the table beside it, such as ``runs.previous.csv``."""
    path = path.resolve() if path.is_symlink() else path
    aucs = {identity(result): result["test_auc"] for result in results}
    if lost := [row for row in _read_whole(path) if not is_same_auc(row["test_auc"], aucs.get(identity(row), -1))]:
        previous = path.with_stem(f"{path.stem}.previous")
        kept = _read_whole(previous)
        _write(previous, kept + [row for row in lost if row not in kept])
        notes.append(f"{len(lost)} runs of an earlier report are not in this one; their rows are in {previous}.")
    _write(path, sorted(results, key=identity))


def _read_whole(path: Path) -> list[Result]:
    skipped: list[str] = []
    try:
        rows = read_ledger(path, skipped) if path.exists() else []
    except InputError as error:
        raise type(error)(f"{error} It is in the way of the report: move it, or name another.") from error
    if skipped:
        raise InputError(f"Rewriting {path} would lose part of it; mend it or move it first. {skipped[0]}")
    return rows


def _write(path: Path, results: Sequence[Result]) -> None:
    def cell(result: Result, name: str) -> object:
        if (value := LEDGER_FORMAT if name == "format_version" else result[name]) is None:
            return None
        if name == "config":
            return json.dumps(value, sort_keys=True, separators=(",", ":"))
        return round(value, DECIMALS) if name in _FIGURES and "folder" in result else value

    write_csv(
        path, list(_Columns.model_fields), ([cell(one, name) for name in _Columns.model_fields] for one in results)
    )
