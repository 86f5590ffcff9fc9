"""SLURM's signals and states, against submitit's own handlers and watcher. test_slurm.py has a real cluster."""

import os
import signal
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from lightning.pytorch import Callback
from submitit.core.job_environment import SignalHandler
from submitit.slurm.slurm import SlurmJob

from helpers import epoch_seconds, records, train
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.run import run

QUICK = ["backbone=linear", "epochs=3", "progress=false"]


class InEpochs(Callback):
    """Calls each action as its epoch starts, from the second on."""

    def __init__(self, *actions):
        self.actions = dict(enumerate(actions, start=1))

    def on_train_epoch_start(self, trainer, module):
        self.actions.get(trainer.current_epoch, lambda: None)()


def terminate():
    signal.raise_signal(signal.SIGTERM)


def ask_for_requeue(*_):
    signal.raise_signal(signal.SIGUSR2)


def lose_a_worker():
    raise RuntimeError("DataLoader worker is killed by signal: Terminated.")


@pytest.fixture
def requeue():
    """Installs the handlers of a submitit job. What it returns stands for `scontrol requeue`."""
    environment = SimpleNamespace(global_rank=0, _requeue=Mock())
    handler = SignalHandler(environment, None, SimpleNamespace(function=None, _timeout_min=240, _timeout_countdown=3))
    ours = {signal.SIGTERM: handler.bypass, signal.SIGUSR2: handler.checkpoint_and_try_requeue}
    before = {number: signal.signal(number, handle) for number, handle in ours.items()}
    yield environment._requeue
    for number, handle in before.items():
        signal.signal(number, handle)


def test_a_preempted_job_trains_on_until_it_is_requeued_and_then_resumes(requeue):
    with pytest.raises(SystemExit):
        run(plain_config(QUICK), callbacks=[InEpochs(terminate, ask_for_requeue)])
    timed = epoch_seconds()
    assert (requeue.call_count, len(timed)) == (1, 2)
    assert run(plain_config(QUICK))["status"] == "finished"
    assert epoch_seconds()[:2] == timed


def test_a_worker_that_dies_of_the_preemption_fails_no_run(requeue, monkeypatch):
    monkeypatch.setattr("umauc_lightning.research.launchers.sleep", ask_for_requeue)
    with pytest.raises(SystemExit):
        run(plain_config(QUICK), callbacks=[InEpochs(terminate, lose_a_worker)])
    assert (requeue.call_count, records()[0]["status"]) == (1, "running")
    with pytest.raises(RuntimeError, match="worker"):
        run(plain_config(QUICK), callbacks=[InEpochs(lambda: None, lose_a_worker)])
    assert records()[0]["status"] == "failed"


def test_a_sweep_waits_for_a_job_that_is_suspended_or_has_yet_to_start(tmp_path, monkeypatch):
    states = {"SUSPENDED": False, "CONFIGURING": False, "RUNNING": False, "FAILED": True, "CANCELLED by 0": True}
    rows = "\n".join(f"{job}|{state}|node" for job, state in enumerate(states))
    (tmp_path / "sacct").write_text(f"#!/bin/sh\necho 'JobID|State|NodeList\n{rows}'\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    train("--cfg", "job")
    assert {state: SlurmJob(tmp_path, str(job)).done() for job, state in enumerate(states)} == states
