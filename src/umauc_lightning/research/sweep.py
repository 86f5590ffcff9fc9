"""A sweep: launching the runs that its grid still lacks."""

import sys
from collections.abc import Sequence
from contextlib import suppress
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
from umauc_lightning.files import require_writable
from umauc_lightning.research.configs import resolve_outside_job
from umauc_lightning.research.launchers import largest_batch, require_launchable, share_out_gpus
from umauc_lightning.research.plan import is_done, load_data, run_folder
from umauc_lightning.research.records.folder import RunFolder
from umauc_lightning.research.records.ledger import Result, read_ledger
from umauc_lightning.research.records.results import matching
from umauc_lightning.simulation.store import DownloadError

Cell = tuple[str, ...]  # One run's overrides.
_UNREADABLE = ("missing", "damaged")
AFTER_FAILURES = "A failed run's traceback is in its result.json. Once the cause is mended, repeat the command."


class Sweep:
    """Launches runs, ``at_once`` at a time, and finds their records."""

    def __init__(self, config: DictConfig, loader: ConfigLoader, launcher: Launcher, at_once: int | None) -> None:
        self.config, self.launcher, self.at_once = config, launcher, at_once
        self.job_config = cache(lambda cell: resolve_outside_job(loader.load_sweep_config(config, list(cell))))
        self._ledger, self._launched = cache(_read_ledger), 0
        self._digests: dict[str, str | None] = {}

    def _digest_of(self, job: dict[str, Any]) -> str | None:
        """Each data set is read once. None, where it is absent or faulty, as its runs will say."""
        key = str([job["dataset"], job["data_dir"]])
        if key not in self._digests:
            self._digests[key] = None
            with suppress(InputError):
                self._digests[key] = load_data(job, download=False).digest
        return self._digests[key]

    def _rows_of(self, job: dict[str, Any]) -> list[Result]:
        return matching(job, self._ledger(job["skip_runs_in"]), self._digest_of(job))

    def folder(self, cell: Cell) -> RunFolder:
        """A run that failed before it had its data has another folder than it would have had."""
        job = self.job_config(cell)
        folders = run_folder(job, self._digest_of(job)), run_folder(job, None)
        return next((folder for folder in folders if folder.state() not in _UNREADABLE), folders[0])

    def record(self, cell: Cell) -> dict[str, Any]:
        """Empty, if the run has none that can be read."""
        folder = self.folder(cell)
        return {} if folder.state() in _UNREADABLE else folder.read()

    def test_auc(self, cell: Cell) -> float | None:
        """From the run's record, or from its row in ``skip_runs_in``."""
        traces = [self.record(cell), *self._rows_of(self.job_config(cell))]
        return next((one["test_auc"] for one in traces if one.get("test_auc") is not None), None)

    def launch(self, cells: Sequence[Cell]) -> list[JobReturn]:
        """Those of ``cells`` that are missing. One that fails does not stop the others."""
        configs = list(map(self.job_config, cells))
        for config in configs:
            require_launchable(self.config, config)
        self._download_data(configs)
        missing = self._missing(cells)
        share_out_gpus(self.config, self.launcher, list(map(self.job_config, missing)))
        size = min(filter(None, [self.at_once, largest_batch(self.config), len(missing)]), default=1)
        jobs: list[JobReturn] = []
        for start in range(0, len(missing), size):
            batch = [list(cell) for cell in missing[start : start + size]]
            try:
                jobs += self.launcher.launch(batch, initial_job_idx=self._launched)
            except UncompletedJobError as error:
                raise _cluster_failure(error) from None
            self._launched += len(batch)
        self._digests.clear()  # The jobs may have brought data that this process could not.
        return jobs

    def _download_data(self, jobs: Sequence[dict[str, Any]]) -> None:
        """Here and once, so that no job holds a GPU while it waits, and none starts if the hosts are down."""
        lacking = [job for job in jobs if self._digest_of(job) is None and not self._rows_of(job)]
        for job in {str([job["dataset"], job["data_dir"]]): job for job in lacking}.values():
            try:
                load_data(job)
            except DownloadError:
                raise
            except InputError:
                continue  # Its runs fail with this error, and the others go on.
            self._digests.clear()

    def _missing(self, cells: Sequence[Cell]) -> list[Cell]:
        """Deciding here spares a cluster the jobs that would only start, look and stop."""
        seen, missing, finished, running = set(), [], 0, 0
        for cell in cells:
            job = self.job_config(cell)
            if (folder := run_folder(job, self._digest_of(job))) in seen:
                continue
            seen.add(folder)
            if is_done(folder, job) or self._rows_of(job):
                finished += 1
            elif folder.state() == "running":
                running += 1
            else:
                missing.append(cell)
        if missing:
            require_writable(Path(self.config.hydra.sweep.dir))
        summary = f"{finished} finished, {running} running elsewhere, {len(missing)} to launch"
        print(f"{len(seen)} runs in this sweep: {summary}.", flush=True)
        return missing


def run_grid(sweep: Sweep, cells: Sequence[Cell]) -> list[JobReturn]:
    """Exits with 1 if a cell failed, after all the others have run."""
    jobs = sweep.launch(cells)
    if failures := failures_among(jobs):
        print(f"\n{len(failures)} of {len(jobs)} runs failed:", *failures, sep="\n  ", file=sys.stderr)
        print(AFTER_FAILURES, file=sys.stderr)
        raise SystemExit(1)
    folder = sweep.config.output_dir
    print(f"The sweep is done. For tables: umauc compare {folder}, or umauc report {folder} for the paper's.")
    return jobs


def failures_among(jobs: Sequence[JobReturn]) -> list[str]:
    return [
        f"{' '.join(job.overrides or ())}\n    {type(job._return_value).__name__}: {job._return_value}"
        for job in jobs
        if job.status == JobStatus.FAILED
    ]


def _cluster_failure(error: UncompletedJobError) -> SystemExit:
    if isinstance(error.__cause__, CalledProcessError):
        print(f"Error: SLURM refused the jobs. Check slurm.partition, account and gres.\n{error}", file=sys.stderr)
        return SystemExit(2)
    advice = "The others go on in the cluster. Once the queue is empty, see `umauc status`, and repeat the command."
    print(f"{error}\nA SLURM job ended with no result, perhaps out of memory. {advice}", file=sys.stderr)
    return SystemExit(1)


def _read_ledger(table: str | None) -> list[Result]:
    if table is None:
        return []
    if not (path := Path(str(table)).expanduser()).is_file():
        raise InputError(f"skip_runs_in must name a runs.csv; {path} is no file.")
    notes: list[str] = []
    rows = read_ledger(path, notes)
    for note in notes:
        print(note, file=sys.stderr)
    return rows
