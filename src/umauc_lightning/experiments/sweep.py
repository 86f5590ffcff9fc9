"""Launching what a grid still lacks."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from subprocess import CalledProcessError

from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig
from submitit.core.utils import UncompletedJobError

from umauc_lightning.errors import InputError
from umauc_lightning.experiments.configs import resolve_outside_job
from umauc_lightning.experiments.grid import grid_cells
from umauc_lightning.experiments.plan import DigestCache, run_folder
from umauc_lightning.files import require_writable


def sweep(
    config: DictConfig, arguments: Sequence[str], loader: ConfigLoader, launcher: Launcher, at_once: int | None
) -> list[Sequence[JobReturn]]:
    """Exits with 1 if a cell failed, after all the others have run, and with 2 on a sweep that cannot start."""
    try:
        cells = _missing_cells(config, grid_cells(config, arguments, loader), loader)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    batches = []
    size = at_once or max(1, len(cells))
    for start in range(0, len(cells), size):
        try:
            batches.append(launcher.launch(cells[start : start + size], initial_job_idx=start))
        except UncompletedJobError as error:
            raise _cluster_failure(error) from None
    failures = [
        f"{' '.join(job.overrides or ())}\n    {type(job._return_value).__name__}: {job._return_value}"
        for batch in batches
        for job in batch
        if job.status == JobStatus.FAILED
    ]
    if failures:
        print(f"\n{len(failures)} of {len(cells)} runs failed:", *failures, sep="\n  ", file=sys.stderr)
        print("Tracebacks are in their result.json. Repeat the command to try them again.", file=sys.stderr)
        raise SystemExit(1)
    print(f"The sweep is done. For the tables: umauc report {config.output_dir} --out report")
    return batches


def _cluster_failure(error: UncompletedJobError) -> SystemExit:
    if isinstance(error.__cause__, CalledProcessError):
        print(f"Error: SLURM refused the jobs. Check slurm.partition, account and gres.\n{error}", file=sys.stderr)
        return SystemExit(2)
    advice = "The others go on in the cluster. Once the queue is empty, see `umauc status`, and repeat the command."
    print(f"{error}\nA SLURM job ended with no result, perhaps out of memory. {advice}", file=sys.stderr)
    return SystemExit(1)


def _missing_cells(config: DictConfig, cells: list[list[str]], loader: ConfigLoader) -> list[list[str]]:
    """Deciding here spares a cluster the jobs that would only start, look and stop."""
    digest_of, states, missing = DigestCache(), {}, []
    for cell in cells:
        job = resolve_outside_job(loader.load_sweep_config(config, cell))
        if job["devices"] != 1:
            raise InputError("--multirun needs devices=1: DDP restarts the command, so each rank would run the sweep.")
        folder = run_folder(job, digest_of(job))
        if folder not in states:
            states[folder] = folder.state()
            if states[folder] not in ("finished", "running"):
                missing.append(cell)
    if missing:
        require_writable(Path(config.hydra.sweep.dir))
    count = Counter(states.values())
    summary = f"{count['finished']} finished, {count['running']} running elsewhere, {len(missing)} to launch"
    print(f"{len(states)} runs in this sweep: {summary}.", flush=True)
    return missing
