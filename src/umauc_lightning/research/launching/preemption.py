"""What submitit lacks for a SLURM job to outlive pre-emption.

SLURM sends SIGTERM to every process of the job. Then submitit's USR2 requeues it, or SLURM kills and requeues it.
A job that returns a result or an error in between has ended, as far as the sweep can tell.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep

from submitit.core.job_environment import SignalHandler
from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob, SlurmJobEnvironment

_SECONDS_UNTIL_REQUEUE = 300
_ALSO_UNFINISHED = {
    *("SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING", "STAGE_OUT"),
    *("REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD"),
}


class _PatientWatcher(SlurmInfoWatcher):
    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        return super().is_done(job_id, mode) and self.get_state(job_id, "cache") not in _ALSO_UNFINISHED


def wait_for_suspended_jobs() -> None:
    """For the process that submits. submitit takes each state that it does not know for the job's end."""
    SlurmJob.watcher = _PatientWatcher(delay_s=600)


@contextmanager
def outliving_preemption() -> Iterator[None]:
    """In a submitit job, an error after SIGTERM is no failure: the signal has killed a worker that reads data."""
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
