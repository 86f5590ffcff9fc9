"""``runs.csv``: one row for each finished run. It may be the only trace of runs whose folders are gone."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from umauc_lightning.errors import InputError, NewerFormatError, listing, require_number
from umauc_lightning.files import atomic_file, require_writable
from umauc_lightning.research.records.rows import Key, Row
from umauc_lightning.tables.spreadsheet import from_text, write_csv

LEDGER_FORMAT = 1
DECIMALS = 6
_REQUIRED = ("dataset", "prior", "m", "imbalance", "tau", "method", "backbone", "epochs", "seed", "test_auc", "commit")
_COLUMNS = (*_REQUIRED, "variant", "oracle", "settings", "data", "format_version", "best_epoch_auc", "prior_error")


def read_ledger(path: Path, notes: list[str]) -> list[Row]:
    """Also as a spreadsheet saves it: with a BOM, semicolons or tabs, and decimal commas."""
    from umauc_lightning.tables.delimited import delimited_cells  # Training and `status` need not wait for pandas.
    from umauc_lightning.tables.table import Conventions

    blocks, _ = delimited_cells(path, str(path), Conventions())
    lines = ((line, cells) for block in blocks for line, *cells in block.fillna("").itertuples() if any(cells))
    headers = ([name.lower() for name in cells] for _, cells in lines)
    header = next((names for names in headers if "test_auc" in names), [])
    if missing := [name for name in _REQUIRED if name not in header]:
        raise InputError(f"{path} is not a table of runs: it lacks the columns {listing(missing)}.")
    if unknown := [name for name in header if name and name not in _COLUMNS]:
        notes.append(f"Skipped the columns {listing(unknown)} of {path}.")
    rows: dict[object, Row] = {}
    for line, cells in lines:
        try:
            row = _parse({name: from_text(cell) for name, cell in zip(header, cells, strict=False)})
            if rows.setdefault(row.identity, row).auc != row.auc:
                raise ValueError("an earlier line has the same run, with another AUC")
        except NewerFormatError as error:
            raise NewerFormatError(f"{path} {error}") from None
        except (ValueError, KeyError) as error:
            notes.append(f"Skipped line {line} of {path}: {error}")
    return list(rows.values())


def _parse(cells: dict[str, str]) -> Row:
    if float(cells.get("format_version") or LEDGER_FORMAT) > LEDGER_FORMAT:
        raise NewerFormatError("is from a newer release. Upgrade umauc-lightning.")
    key = Key(
        dataset=cells["dataset"],
        prior=cells["prior"],
        m=_whole_number(cells, "m"),
        imbalance=cells["imbalance"],
        tau=_optional_number(cells, "tau", "(-inf, inf)"),
        method=cells["method"],
        backbone=cells["backbone"],
        epochs=_whole_number(cells, "epochs"),
        seed=_whole_number(cells, "seed"),
        settings=cells.get("settings", ""),
    )
    return Row(
        key=key,
        auc=_number(cells, "test_auc", "[0, 1]"),
        commit=cells["commit"],
        variant=cells.get("variant", ""),
        oracle=cells.get("oracle", "").lower() == "true" or key.method == "supervised",
        data=cells.get("data", ""),
        best_epoch_auc=_optional_number(cells, "best_epoch_auc", "[0, 1]"),
        prior_error=_optional_number(cells, "prior_error", "[0, 1]"),
    )


def _whole_number(cells: dict[str, str], name: str) -> int:
    try:
        return int(cells[name].removesuffix(".0"))
    except ValueError:
        raise InputError(f"{name} must be a whole number; got {cells[name]!r}.") from None


def _number(cells: dict[str, str], name: str, interval: str) -> float:
    try:
        number = float(cells[name].replace(",", "."))
    except ValueError:
        raise InputError(f"{name} must be a number; got {cells[name]!r}.") from None
    require_number(name, number, interval)
    return number


def _optional_number(cells: dict[str, str], name: str, interval: str) -> float | None:
    return _number(cells, name, interval) if cells.get(name) else None


@contextmanager
def ledger_lock(path: Path) -> Iterator[None]:
    """Hold this from reading ``path`` to writing it, so that two reports at once lose no rows."""
    path = path.resolve()
    require_writable(path.parent)
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def write_ledger(path: Path, rows: Iterable[Row]) -> Path | None:
    """Write ``path``. If any line that it had is gone or changed, return the file beside it that keeps that line."""
    if path.is_symlink():
        path = path.resolve()
    in_order = sorted(rows, key=lambda row: (row.key._replace(tau=row.key.tau or 0.0), row.data))
    with atomic_file(path) as partial:
        write_csv(partial, _COLUMNS, map(_cells, in_order))
        lost = _lost_text(path.read_bytes(), partial.read_bytes()) if path.exists() else b""
        return _keep_beside(path, lost) if lost else None


def _cells(row: Row) -> list[object]:
    figures = {"test_auc": row.auc, "best_epoch_auc": row.best_epoch_auc, "prior_error": row.prior_error}
    rounded = {name: None if figure is None else round(figure, DECIMALS) for name, figure in figures.items()}
    values = row.key._asdict() | vars(row) | rounded | {"format_version": LEDGER_FORMAT}
    return [values[name] for name in _COLUMNS]


def _lost_text(old: bytes, new: bytes) -> bytes:
    """The lines of ``old`` that ``new`` lacks, under their header; or all of it, if it is laid out otherwise.

    Bytes are compared, not rows, so that what `read_ledger` passes over is kept too.
    """
    old_lines, new_lines = old.splitlines(), new.splitlines()
    if old_lines[:1] != new_lines[:1]:
        return old
    kept = set(new_lines)
    lost = [line for line in old_lines if line and line not in kept]
    return b"\n".join([old_lines[0], *lost, b""]) if lost else b""


def _keep_beside(path: Path, content: bytes) -> Path:
    """Save ``content`` as runs.previous.csv, or runs.previous-2.csv and so on: none of these is ever replaced."""
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (path.with_stem(f"{path.stem}.previous{ending}") for ending in endings)
    backup = next(name for name in names if not name.exists() or name.read_bytes() == content)
    if not backup.exists():
        with atomic_file(backup) as partial:
            partial.write_bytes(content)
    return backup
