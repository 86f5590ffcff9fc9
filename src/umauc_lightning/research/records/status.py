"""Where each run stands."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.folder import RunFolder, find_runs
from umauc_lightning.research.records.rows import checked_record


def runs_by_state(roots: Sequence[Path]) -> dict[str, list[str]]:
    """A line for each run, under ``finished``, ``running``, ``failed``, ``dead`` and, if any is, ``damaged``."""
    lines: dict[str, list[str]] = {state: [] for state in ("finished", "running", "failed", "dead")}
    for folder in (folder for root in roots for folder in find_runs(root)):
        try:
            state, detail = folder.state(), _detail(folder, checked_record(folder))
        except InputError as error:
            state, detail = "damaged", str(error)
        advice = "; repeat its command to resume" if state == "dead" else ""
        lines.setdefault(state, []).append(f"{folder.path.name}  {detail}{advice}")
    return lines


def _detail(folder: RunFolder, record: Mapping[str, Any]) -> str:
    if record["status"] == "failed":
        return record["error"].partition("\n")[0]
    if record["status"] == "finished":
        split = record["config"]["score_on"]
        return f"{split} AUC {record[f'{split}_auc']:.4f}"
    try:
        done = len(folder.read_metrics()) if (folder.path / "metrics.csv").exists() else 0
    except InputError:  # The run resumes from its checkpoint, so its state stands.
        return "its metrics.csv is damaged"
    return f"{done} of {record['config']['epochs']} epochs"
