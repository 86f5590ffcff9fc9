"""The finished runs in some folders and runs.csv files, each once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.folder import RunFolder, find_runs
from umauc_lightning.research.records.identity import is_dev_run
from umauc_lightning.research.records.ledger import DECIMALS, read_ledger
from umauc_lightning.research.records.rows import Row, checked_record, folder_row


@dataclass
class Collection:
    """What was found.

    Attributes:
        rows: the runs that were scored on the test set.
        validation_rows: those that were not, such as the trials of tuning.
        notes: on everything else that was skipped.
    """

    rows: list[Row] = field(default_factory=list)
    validation_rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def collect(sources: Sequence[Path]) -> Collection:
    found = Collection()
    folders: dict[Path, RunFolder] = {}
    for source in sources:
        if source.is_dir():
            folders |= {folder.path.resolve(): folder for folder in find_runs(source)}
        elif source.exists():
            found.rows += read_ledger(source, found.notes)
        else:
            raise InputError(f"{source} does not exist.")
    for folder in folders.values():  # Folders last, since they know more and later rows win.
        _add_folder(folder, found)
    found.rows, found.validation_rows = (_each_once(rows, found.notes) for rows in (found.rows, found.validation_rows))
    return found


def _add_folder(folder: RunFolder, found: Collection) -> None:
    try:
        record = checked_record(folder)
    except InputError as error:
        found.notes.append(f"Skipped a record: {error}")
        return
    if record["status"] == "failed" and record.get("diverged") and record["config"].get("score_on") == "validation":
        return  # A trial may diverge, and tuning has said so.
    if record["status"] != "finished":
        found.notes.append(f"Skipped {folder.path}: it is {folder.state()}.")
    elif is_dev_run(record["config"]) and record.get("unused_keys") is not None:  # 0.1.0 ignored the setting.
        found.notes.append(f"Skipped {folder.path}: it is a fast_dev_run.")
    elif record["config"]["score_on"] == "validation":
        found.validation_rows.append(folder_row(folder, record, found.notes))
    else:
        found.rows.append(folder_row(folder, record, found.notes))


def _each_once(rows: Sequence[Row], notes: list[str]) -> list[Row]:
    latest: dict[object, Row] = {}
    for row in rows:
        earlier = latest.get(row.identity, row)
        if math.isclose(earlier.auc, row.auc, abs_tol=10**-DECIMALS):
            latest[row.identity] = _completed(row, earlier)
        else:
            latest[row.identity] = row
            run = row.folder.path if row.folder else f"{row.key.method} on {row.key.dataset}, seed {row.key.seed}"
            notes.append(f"Took the AUC {row.auc:.6f} for {run}, and skipped another, {earlier.auc:.6f}.")
    return list(latest.values())


def _completed(row: Row, earlier: Row) -> Row:
    """``row``, with what only an earlier trace of the same run still has."""
    return replace(
        row,
        commit=row.commit or earlier.commit,
        variant=row.variant or earlier.variant,
        best_epoch_auc=earlier.best_epoch_auc if row.best_epoch_auc is None else row.best_epoch_auc,
        prior_error=earlier.prior_error if row.prior_error is None else row.prior_error,
    )
