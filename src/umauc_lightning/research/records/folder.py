"""A run's folder, and the record in it."""

import csv
import io
import json
import platform
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, StrictBool, ValidationError

from umauc_lightning.errors import AlreadyRunningError, InputError, NewerFormatError
from umauc_lightning.files import read_versioned_json, remove_partial_files, require_writable, write_json, write_text
from umauc_lightning.migrations.runs import upgrade_record

RECORD_FORMAT = 1
RECORD = "result.json"
_LOCK_WAIT_SECONDS = 3  # Outlasts `umauc status`, which holds the lock for an instant.


Share = Annotated[float, Field(ge=0, le=1)]
_StrictShare = Annotated[Share, Field(strict=True)]
_Count = Annotated[int, Field(strict=True, ge=0)]


class _Choice(BaseModel, coerce_numbers_to_str=True):  # YAML reads `dataset.name=2024` as a number.
    name: str


class _Imbalance(_Choice):
    tau: Annotated[float, Field(strict=True, allow_inf_nan=False)] | None = None


class _Config(BaseModel):
    score_on: Literal["test", "validation"]
    dataset: _Choice
    prior: _Choice
    imbalance: _Imbalance
    method: _Choice
    backbone: _Choice
    m: _Count
    epochs: _Count
    seed: _Count
    code_hash: dict[str, str] = {}


class _Record(BaseModel):
    """People edit records, so each value that a report or a status rests on is declared."""

    status: Literal["running", "finished", "failed"]
    config: dict[str, Any]
    variant: str = ""


class _Failed(_Record):
    error: str


class _Finished(_Record):
    config: _Config  # type: ignore[assignment]
    variant: str
    oracle: StrictBool
    data_digest: str
    versions: dict[str, str | None]
    auc: _StrictShare
    best_test_auc: _StrictShare | None = None
    test_accuracy: _StrictShare | None = None
    validation_accuracy: _StrictShare | None = None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    found = "" if problem["type"] == "missing" else f"; got {problem['input']!r:.60}"
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}{found}."


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder. The operating system lets go of it however the process ends."""
        require_writable(self.path)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise AlreadyRunningError(f"Another process is already running {self.path}.") from None
        with lock:
            remove_partial_files(self.path)
            yield

    def is_claimed(self) -> bool:
        try:
            with FileLock(self.path / ".lock", timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # A read-only copy.
            return False

    def read(self) -> dict[str, Any]:
        record = read_versioned_json(self.path / RECORD, RECORD_FORMAT)
        try:
            metric = f"{_Record(**record).config.get('score_on')}_auc"
            if record["status"] == "failed":
                _Failed.model_validate(record)
            elif record["status"] == "finished":
                _Finished.model_validate(record | {"auc": record.get(metric)})
        except ValidationError as error:
            problem = first_problem(error)
            problem = metric + problem.removeprefix("auc") if problem.startswith("auc:") else problem
            raise InputError(f"{self.path / RECORD} is damaged: {problem}") from None
        return upgrade_record(record)

    def state(self) -> str:
        """``missing``, ``damaged``, ``finished``, ``failed``, ``running``, or ``stopped`` and resumable."""
        if not (self.path / RECORD).exists():
            return "missing"
        try:
            status = self.read()["status"]
        except NewerFormatError:
            raise  # A damaged record may be rebuilt from the checkpoint; this one is not ours to replace.
        except InputError:
            return "damaged"
        return "stopped" if status == "running" and not self.is_claimed() else status

    def is_whole(self) -> bool:
        """Whether the run has finished, and still has its model."""
        files = (self.model / name for name in ("model.json", "weights.safetensors"))
        return self.state() == "finished" and all(file.is_file() for file in files)

    def write(self, record: Mapping[str, Any]) -> None:
        write_json(self.path / RECORD, {"format_version": RECORD_FORMAT, **record})

    def write_metrics(self, history: Sequence[Mapping[str, float]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list({name: None for row in history for name in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        write_text(self.path / "metrics.csv", text.getvalue())

    def read_metrics(self) -> list[dict[str, float]]:
        """A row for each epoch, without its empty cells."""
        path = self.path / "metrics.csv"
        try:
            header, *lines = filter(None, csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig"))))
            if "epoch" not in header:
                raise ValueError("it has no epochs")
            return [{name: float(cell) for name, cell in zip(header, cells, strict=True) if cell} for cells in lines]
        except (OSError, ValueError, csv.Error) as error:
            raise InputError(f"{path} is damaged: {error}.") from error


def find_runs(root: Path) -> list[RunFolder]:
    return [RunFolder(path.parent) for path in sorted(root.rglob(RECORD))]


@cache
def versions() -> dict[str, str | None]:
    packages = {name: metadata.version(name) for name in ("umauc-lightning", "torch", "lightning", "numpy")}
    return {"python": platform.python_version(), **packages, "commit": _commit()}


def _commit() -> str | None:
    checkout = Path(__file__).parents[4]
    if (checkout / ".git").exists() and (checkout / "conf").is_dir():
        try:
            git = ["git", "-C", str(checkout)]
            head = subprocess.check_output([*git, "rev-parse", "--short=10", "HEAD"], stderr=subprocess.DEVNULL)
            changes = subprocess.check_output([*git, "--no-optional-locks", "status", "--porcelain", "src", "conf"])
        except (OSError, subprocess.CalledProcessError):
            return None
        return head.decode().strip() + ("-dirty" if changes else "")
    origin = json.loads(metadata.distribution("umauc-lightning").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "")[:10] or None
