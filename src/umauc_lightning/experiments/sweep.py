"""Launching what a grid still lacks."""

import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig
from submitit.core.utils import UncompletedJobError

from umauc_lightning.errors import InputError
from umauc_lightning.experiments.configs import resolve_outside_job
from umauc_lightning.experiments.grid import grid_cells
from umauc_lightning.experiments.launchers import largest_batch, require_launchable, share_out_cards
from umauc_lightning.experiments.plan import DigestCache, is_done, run_folder
from umauc_lightning.files import require_writable
from umauc_lightning.runs.ledger import read_ledger
from umauc_lightning.runs.rows import Row, is_among


def sweep(
    config: DictConfig, arguments: Sequence[str], loader: ConfigLoader, launcher: Launcher, at_once: int | None
) -> list[Sequence[JobReturn]]:
    """Exits with 1 if a cell failed, after all the others have run, and with 2 on a sweep that cannot start."""
    try:
        missing = _missing_cells(config, grid_cells(config, arguments, loader), loader)
        share_out_cards(config, launcher, [job for _, job in missing])
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    cells, batches = [cell for cell, _ in missing], []
    size = min(filter(None, [at_once, largest_batch(config), len(cells)]), default=1)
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


def _recorded_runs(table: str | None) -> list[Row]:
    if table is None:
        return []
    if not (path := Path(str(table)).expanduser()).is_file():
        raise InputError(f"skip_runs_in must name a runs.csv; {path} is no file.")
    notes: list[str] = []
    rows = read_ledger(path, notes)
    for note in notes:
        print(note, file=sys.stderr)
    return rows


def _missing_cells(
    config: DictConfig, cells: list[list[str]], loader: ConfigLoader
) -> list[tuple[list[str], dict[str, Any]]]:
    """Each with its config. Deciding here spares a cluster the jobs that would only start, look and stop."""
    digest_of, seen, missing = DigestCache(), set(), []
    finished, running, recorded = 0, 0, cache(_recorded_runs)
    for cell in cells:
        job = resolve_outside_job(loader.load_sweep_config(config, cell))
        require_launchable(config, job)
        digest = digest_of(job)
        folder = run_folder(job, digest)
        if folder in seen:
            continue
        seen.add(folder)
        if is_done(folder, job) or is_among(job, recorded(job["skip_runs_in"]), digest):
            finished += 1
        elif folder.state() == "running":
            running += 1
        else:
            missing.append((cell, job))
    if missing:
        require_writable(Path(config.hydra.sweep.dir))
    summary = f"{finished} finished, {running} running elsewhere, {len(missing)} to launch"
    print(f"{len(seen)} runs in this sweep: {summary}.", flush=True)
    return missing
