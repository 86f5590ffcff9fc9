"""A sweep through a real one-node SLURM on loopback."""

import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import torch
from lightning.pytorch import Callback
from safetensors.torch import load

from helpers import (
    ROOT,
    TRAIN,
    assert_refused,
    epoch_seconds,
    process,
    records,
    run_folders,
    train,
    wait_for,
    weights,
)

pytestmark = pytest.mark.release

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=3
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=debug Nodes=localhost Default=YES GraceTime=120 State=UP
PartitionName=urgent Nodes=localhost PriorityTier=2 State=UP
"""
# With no accounting database there is no sacct, which submitit polls.
SACCT = "#!/bin/sh\necho 'JobID|State|NodeList'; squeue -h -r -t all -o '%i|%T|%N'\n"
SETTINGS = ["backbone=linear", "epochs=3", "threads=1", "accelerator=cpu", "selection=held_out"]


class Gated(Callback):
    """Before each epoch but the first, waits for the test to open the way."""

    def on_train_epoch_start(self, trainer, module):
        if epoch := trainer.current_epoch:
            trainer.strategy.barrier()
            Path(f"reached{epoch}").touch()
            wait_for(Path(f"open{epoch}").exists)


@pytest.fixture
def gated(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [ROOT / "src", ROOT / "tests", Path(__file__).parent])))
    return [f"+callbacks.gate._target_={__name__}.Gated"]


@pytest.fixture
def cluster(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        for folder in ("state", "spool", "bin"):
            (home / folder).mkdir()
        with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
            ports = first.getsockname()[1], second.getsockname()[1]
        (home / "slurm.conf").write_text(CONFIG.format(home=home, ports=ports))
        (home / "bin/sacct").write_text(SACCT)
        (home / "bin/sacct").chmod(0o755)
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}:/usr/sbin")
        subprocess.run(["mungekey", "-c", "-k", home / "munge.key"], check=True)
        files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munged.pid", "seed-file": "munged.seed"}
        daemons = [subprocess.Popen(["munged", "-F", *(f"--{flag}={home / file}" for flag, file in files.items())])]
        try:
            wait_for((home / "munge.sock").exists, 20)
            daemons += [subprocess.Popen(command.split()) for command in ("slurmctld -D -c", "slurmd -D -N localhost")]
            wait_for(lambda: "idle" in process("sinfo", "-h", "-o", "%T").text, 60)
            yield
            process("scancel", "--partition=debug")
            wait_for(lambda: not process("squeue", "-h").text.strip(), 60)
        finally:
            for daemon in reversed(daemons):
                daemon.send_signal(signal.SIGTERM)
                daemon.wait(30)


def test_a_preempted_job_on_two_devices_is_requeued_and_ends_as_an_unbroken_run_does(cluster, gated):
    slurm = ["launcher=slurm", "slurm.partition=debug", "slurm.gres=null", "slurm.cpus=1", "slurm.memory_gb=4"]
    with subprocess.Popen([*TRAIN, *SETTINGS, "devices=2", *slurm, "logger=wandb", *gated]) as sweep:
        try:
            wait_for(Path("reached1").exists)
            job = process("squeue", "-h", "-o", "%i").text.strip()
            subprocess.run(["sbatch", "--partition=urgent", "--exclusive", "--mem=1G", "--wrap=true"], check=True)
            wait_for(lambda: "PreemptTime=2" in process("scontrol", "show", "job", job).text, 60)
            time.sleep(1)  # For SLURM's SIGTERM to arrive.
            Path("open1").touch()
            wait_for(Path("reached2").exists, 60)
            timed = epoch_seconds()
            subprocess.run(["scancel", "--signal=USR2", job])  # SLURM sends it too, but takes up to a minute.
            wait_for(lambda: time.sleep(0.5) or "Restarts=1" in process("scontrol", "show", "job", job).text, 60)
            Path("open2").touch()
            assert sweep.wait(300) == 0
        finally:
            sweep.kill()
    assert [record["status"] for record in records()] == ["finished"]
    assert epoch_seconds()[: len(timed)] == timed != []
    assert_refused(train(*slurm, "slurm.partition=absent", "output_dir=refused"), "SLURM refused", "partition")
    assert sum("Resuming" in log.read_text() for log in Path("runs/.sweeps").rglob("*.out")) == 1
    assert len({log.name for log in run_folders()[0].glob("wandb/offline-run-*/*.wandb")}) == 1
    assert train(*SETTINGS, "output_dir=unbroken").code == 0
    torch.testing.assert_close(load(weights()), load(weights("unbroken")), rtol=1e-4, atol=1e-5)


def test_ddp_agrees_with_one_process_however_slurm_starts_it_and_ends_with_143_on_sigterm(cluster, gated):
    command = shlex.join([*TRAIN, *SETTINGS, "devices=2"])
    stopped = submit("--ntasks-per-node=2", f"exec {command} {gated[0]} output_dir=stopped")
    ways = {
        "with_srun": submit("--ntasks=2", f"srun {command} output_dir=with_srun"),
        "without_srun": submit("--ntasks-per-node=2", f"{command} output_dir=without_srun"),
    }
    wait_for(Path("reached1").exists)
    subprocess.run(["scancel", "--batch", "--signal=TERM", stopped], check=True)
    wait_for(lambda: time.sleep(0.5) or not process("squeue", "-h").text.strip())
    logs = "".join(path.read_text() for path in Path().glob("*.out"))
    assert [exit_code(job) for job in (stopped, *ways.values())] == ["143:0", "0:0", "0:0"], logs
    assert (logs.count("as one of 2 processes"), logs.count("Finished in")) == (3, 2)
    assert train(*SETTINGS, "output_dir=alone").code == 0
    for way in ways:
        torch.testing.assert_close(load(weights(way)), load(weights("alone")), rtol=1e-4, atol=1e-5)


def submit(tasks, script):
    return process("sbatch", "--parsable", "--mem=4G", tasks, f"--wrap={script}", check=True).text.strip()


def exit_code(job):
    return re.search(r"\bExitCode=(\S+)", process("scontrol", "show", "job", job).text)[1]
