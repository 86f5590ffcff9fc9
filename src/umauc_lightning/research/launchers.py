"""What Hydra's launchers leave to us: sharing out a machine's GPUs, SLURM's limits, and outliving pre-emption."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from time import sleep
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import DictConfig
from submitit.core.job_environment import SignalHandler
from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob, SlurmJobEnvironment

from umauc_lightning.errors import InputError, require_integer

_ONE_FOR_EACH_CORE = -1
_SCONTROL_SECONDS = 60
_SECONDS_UNTIL_REQUEUE = 300
_ALSO_UNFINISHED = {
    *("SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING", "STAGE_OUT"),
    *("REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD"),
}
# A worker keeps its place for the whole sweep, or it would leave a CUDA context on every GPU.
_places: dict[Path, tuple[int, Any]] = {}


def require_launchable(config: DictConfig, job: Mapping[str, Any]) -> None:
    """A run on several devices needs a launcher that starts a process for each."""
    asked = job["devices"], job["trainer"].get("num_nodes") or 1
    if not _is_slurm(config):
        if asked != (1, 1):
            raise InputError(
                "--multirun needs devices=1 on one node, or launcher=slurm: DDP restarts the command, "
                "so each rank would run the sweep."
            )
    elif asked != (given := (config.hydra.launcher.tasks_per_node, config.hydra.launcher.nodes)):
        raise InputError(
            f"The SLURM jobs get {given[0]} task(s) on each of {given[1]} node(s), but a run asks for {asked[0]} on "
            f"each of {asked[1]}. Give `devices` and `trainer.num_nodes` one value for the whole sweep."
        )


def share_out_gpus(config: DictConfig, launcher: Any, jobs: Sequence[Mapping[str, Any]]) -> None:
    """Under joblib, run a stated number of jobs on each GPU, where it would run one for each core."""
    if config.hydra.runtime.choices["hydra/launcher"] != "joblib" or not jobs:
        return
    gpus = max(gpu_count(job["accelerator"]) for job in jobs)
    jobs_per_gpu = jobs[0].get("parallel", {}).get("jobs_per_card")
    launcher.joblib["n_jobs"] = jobs_at_once(launcher.joblib["n_jobs"], jobs_per_gpu, gpus)
    if gpus:
        print(f"Up to {launcher.joblib['n_jobs']} runs at once, spread over {gpus} GPU(s).", flush=True)


def gpu_count(accelerator: str) -> int:
    import torch  # Only a sweep that is about to train asks.

    return torch.cuda.device_count() if accelerator != "cpu" and torch.cuda.is_available() else 0


def jobs_at_once(asked: int, jobs_per_gpu: int | None, gpus: int) -> int:
    """joblib's ``n_jobs``. ``asked`` is ``hydra.launcher.n_jobs``."""
    if jobs_per_gpu is not None:
        require_integer("parallel.jobs_per_card", jobs_per_gpu, 1)
        if not gpus:
            raise InputError("parallel.jobs_per_card needs a GPU. On a CPU, set hydra.launcher.n_jobs.")
        if asked != _ONE_FOR_EACH_CORE:
            raise InputError("Set parallel.jobs_per_card or hydra.launcher.n_jobs, not both.")
    return gpus * (jobs_per_gpu or 1) if gpus and asked == _ONE_FOR_EACH_CORE else asked


def claim_gpu(sweep_folder: Path, gpus: int) -> int:
    """This worker's GPU. Workers take the first free place, and places go round the GPUs."""
    if gpus < 2:
        return 0
    places = count()
    while sweep_folder not in _places:
        place = next(places)
        with suppress(Timeout):
            _places[sweep_folder] = place, FileLock(sweep_folder / f"worker-{place}.lock").acquire(timeout=0)
    return _places[sweep_folder][0] % gpus


def largest_batch(config: DictConfig) -> int | None:
    """How many jobs the launcher takes in one go, if it has a limit: SLURM's MaxArraySize."""
    if not _is_slurm(config):
        return None
    try:
        shown = subprocess.run(
            ["scontrol", "show", "config"], capture_output=True, text=True, timeout=_SCONTROL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):  # Submitting will say what is wrong.
        return None
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", shown.stdout, re.MULTILINE)
    return max(1, int(found[1])) if found else None


def _is_slurm(config: DictConfig) -> bool:
    return config.hydra.runtime.choices["hydra/launcher"] == "submitit_slurm"


class _PatientWatcher(SlurmInfoWatcher):
    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return super().is_done(job_id, mode) and self.get_state(job_id, "cache") not in _ALSO_UNFINISHED


def wait_for_suspended_jobs() -> None:
    """For the process that submits. submitit takes each state that it does not know for the job's end."""
    SlurmJob.watcher = _PatientWatcher(delay_s=600)


@contextmanager
def outliving_preemption() -> Iterator[None]:
    """In a submitit job, an error after SIGTERM is no failure: the signal has killed a worker that reads data.

    SLURM sends SIGTERM to every process of the job. Then submitit's USR2 requeues it, or SLURM kills and requeues it.
    A job that returns a result or an error in between has ended, as far as the sweep can tell.
    """
    if not isinstance(getattr(signal.getsignal(signal.SIGTERM), "__self__", None), SignalHandler):
        yield
        return
    requeue_signal = signal.Signals[f"SIG{SlurmJobEnvironment.USR_SIG}"]
    # A forked worker would inherit submitit's handler, and requeue the job once more.
    os.register_at_fork(after_in_child=lambda: signal.signal(requeue_signal, signal.SIG_IGN))
    received: list[int] = []
    submitits = signal.signal(signal.SIGTERM, lambda number, frame: received.append(number))
    try:
        yield
    except Exception:
        if not received:
            raise
        sleep(_SECONDS_UNTIL_REQUEUE)
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, submitits)
