"""`umauc status`: where each run stands, and what a preset still lacks."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.research.configs import compose_config, grid, plain_config
from umauc_lightning.research.records.folder import RunFolder, find_runs
from umauc_lightning.research.records.ledger import Result
from umauc_lightning.research.records.results import matching

_AXES = ("prior", "m", "seed")


def runs_by_state(roots: Sequence[Path]) -> dict[str, list[str]]:
    """A line for each run, under ``finished``, ``running``, ``failed``, ``stopped`` and, if any is, ``damaged``."""
    lines: dict[str, list[str]] = {state: [] for state in ("finished", "running", "failed", "stopped")}
    for folder in (folder for root in roots for folder in find_runs(root)):
        try:
            state, detail = folder.state(), _detail(folder)
        except InputError as error:
            state, detail = "damaged", str(error)
        advice = "; repeat its command to resume" if state == "stopped" else ""
        lines.setdefault(state, []).append(f"{folder.path.name}  {detail}{advice}")
    return lines


def _detail(folder: RunFolder) -> str:
    record = folder.read()
    if record["status"] == "failed":
        return record["error"].partition("\n")[0]
    if record["status"] == "finished":
        split = record["config"]["score_on"]
        return f"{split} AUC {record[f'{split}_auc']:.4f}"
    try:
        done = len(folder.read_metrics()) if (folder.path / "metrics.csv").exists() else 0
    except InputError:  # The run resumes from its checkpoint, so its state stands.
        return "its metrics.csv is damaged"
    return f"{done} of {record['config'].get('epochs')} epochs"


def lacking(preset: str, narrowing: Sequence[str], finished: Sequence[Result]) -> tuple[list[str], int]:
    """The overrides of each of the preset's runs that has not finished under today's settings, and how many it has."""
    choice = f"experiment={preset}"
    cells = grid(compose_config([choice]), narrowing)
    composed = cache(lambda overrides: plain_config([choice, *overrides]))  # Composing is the slow part.
    missing = []
    for cell in cells:
        pairs = [override.partition("=") for override in cell]
        axes: dict[str, Any] = {key: text if key == "prior" else int(text) for key, _, text in pairs if key in _AXES}
        config = composed(tuple("".join(pair) for pair in pairs if pair[0] not in _AXES))
        if not matching(config, finished, None, **axes):
            missing.append(" ".join(cell))
    return missing, len(cells)
