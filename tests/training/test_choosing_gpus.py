"""Choosing a GPU, sharing GPUs out, and leaving the process as it was found. The GPUs are pretend ones."""

import gc
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from tiny_runs import tiny_fit

from helpers import SMALL, assert_refused, records, train
from pretend_gpu import PretendGPUs, gpu_of
from umauc_lightning import InputError
from umauc_lightning.methods.llp_vat import LLPVAT
from umauc_lightning.networks import devices
from umauc_lightning.networks.scorer import HeadedNetwork
from umauc_lightning.research.launchers import jobs_at_once
from umauc_lightning.training.options import Processes, find_processes

QUICK = [*SMALL, "epochs=1", "n=512"]


def test_a_run_names_its_gpu_and_leaves_the_process_as_it_was():
    with PretendGPUs(count=2).plugged_in():
        torch.manual_seed(77)
        before = [torch.get_rng_state(), *torch.cuda.get_rng_state_all()]
        gc.disable()  # So that only the product can have let go of the batches.
        try:
            assert "Device: cuda:0 (Pretend GPU 0)" in train(*QUICK).text
            tensors = [one for one in gc.get_objects() if type(one) is torch.Tensor and one.dtype == torch.uint8]
        finally:
            gc.enable()
        assert not [tensor for tensor in tensors if gpu_of(tensor) is not None]
        assert all(map(torch.equal, [torch.get_rng_state(), *torch.cuda.get_rng_state_all()], before))
    assert not torch.backends.cudnn.benchmark


def test_vat_runs_without_tf32_however_the_user_turned_it_on(gpu, tf32, monkeypatch):
    seen, loss = set(), LLPVAT.loss

    def precisions():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision

    monkeypatch.setattr(LLPVAT, "loss", lambda *arguments: seen.add(precisions()) or loss(*arguments))
    tiny_fit("llp_vat", batch_size=384)
    assert (seen, precisions()) == ({("ieee", "ieee")}, ("tf32", "tf32"))


def test_emulated_bf16_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert_refused(train(*QUICK, "precision=bf16"), "no bf16")


@pytest.mark.release
@pytest.mark.parametrize(("batches", "mode"), [(1, "reduce-overhead"), (2, None)])
def test_cuda_graphs_are_off_while_gradients_accumulate(batches, mode, gpu, monkeypatch):
    modes = []
    monkeypatch.setattr(torch, "compile", lambda step, mode, **_: modes.append(mode) or step)
    assert train(*QUICK, "compile=true", f"trainer.accumulate_grad_batches={batches}").code == 0
    assert modes == [mode]


@pytest.mark.parametrize(("device", "passes"), [("cpu", [32, 28]), ("cuda", [55, 5])])
def test_large_images_are_scored_in_batches(device, passes, gpu):
    network, sizes = HeadedNetwork(torch.nn.Identity(), 1).to(device), []
    network.standardize = lambda images: sizes.append(len(images)) or images[:, 0, 0, :1].float()
    network.score(torch.zeros(60, 224, 224, 3, dtype=torch.uint8))
    assert sizes == passes


def test_a_gpu_that_torch_has_no_kernels_for_is_not_trusted(gpu, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(devices, "torch", type("Torch", (), {**vars(torch), "ones": fail}))
    assert_refused(train(*QUICK, "accelerator=cuda"), "no kernel image")
    text = train(*QUICK).text
    assert ("has a GPU, but the CPU is used" in text, records()[0]["device"]) == (True, "cpu")


def test_a_slurm_job_that_cannot_use_its_gpu_stops(monkeypatch):
    for variable, value in {"SLURM_JOB_GPUS": "0", "SLURM_GPUS_ON_NODE": "1"}.items():
        monkeypatch.delenv("SLURM_JOB_GPUS", raising=False)
        monkeypatch.setenv(variable, value)
        assert_refused(train(*QUICK), "holds a GPU", "accelerator=cpu")
    assert not records()
    assert train(*QUICK, "accelerator=cpu").code == 0


@pytest.mark.release
def test_every_run_of_a_sweep_is_compiled(monkeypatch):
    graphs, compile_with = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda step, **_: compile_with(step, backend=backend, dynamic=False))
    monkeypatch.setattr(torch._dynamo.config, "cache_size_limit", 1)
    assert train("-m", "m=2,3", "backbone=linear", "method=um_ssc", "epochs=1", "compile=true").code == 0
    assert len(graphs) == 2


@pytest.mark.parametrize(
    ("asked", "jobs_per_card", "count", "expected"),
    [(-1, None, 0, -1), (-1, None, 4, 4), (-1, 3, 2, 6), (5, None, 2, 5)],
)
def test_the_parallel_launcher_runs_a_stated_number_of_jobs_on_each_gpu(asked, jobs_per_card, count, expected):
    assert jobs_at_once(asked, jobs_per_card, count) == expected


def test_jobs_per_card_is_refused_where_it_would_be_ignored():
    sweep = ["-m", "launcher=parallel", "parallel.jobs_per_card=2", *QUICK]
    assert_refused(train(*sweep), "needs a GPU")
    with PretendGPUs().plugged_in():
        assert_refused(train(*sweep, "hydra.launcher.n_jobs=3"), "not both")


@pytest.mark.parametrize(("workers_before", "expected"), [(1, 1), pytest.param(2, 0, marks=pytest.mark.release)])
def test_each_worker_of_a_parallel_sweep_takes_the_next_gpu(workers_before, expected, tmp_path):
    Path("sweep").mkdir()
    others = [FileLock(f"sweep/worker-{place}.lock").acquire() for place in range(workers_before)]
    in_this_process = ["hydra.launcher.n_jobs=1", f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    with PretendGPUs(count=2).plugged_in() as pretend:
        result = train("-m", "launcher=parallel", *in_this_process, "seed=0,1", *QUICK)
    assert "spread over 2 GPU(s)" in result.text
    assert [record["device"] for record in records()] == [f"Pretend GPU {expected}"] * 2
    assert (pretend.used, len(others)) == ({expected}, workers_before)


SRUN = {"SLURM_NTASKS": 4, "SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_NUM_NODES": 2, "SLURM_PROCID": 3, "SLURM_LOCALID": 1}
TORCHRUN = {"TORCHELASTIC_RUN_ID": 1, "WORLD_SIZE": 4, "LOCAL_WORLD_SIZE": 2, "RANK": 2, "LOCAL_RANK": 0}


@pytest.mark.parametrize(
    ("environment", "devices", "expected"),
    [
        (SRUN, 2, Processes("srun", nodes=2, rank=3, local_rank=1)),
        (SRUN, 1, Processes()),
        (TORCHRUN, 2, Processes("torchrun", nodes=2, rank=2, local_rank=0)),
        ({"SLURM_NTASKS": 2, "SLURM_PROCID": 0, "LOCAL_RANK": 1}, 2, Processes("lightning", rank=1, local_rank=1)),
        (SRUN | {"SLURM_PTY_PORT": 1}, 2, Processes()),
    ],
)
def test_the_processes_are_those_that_were_really_started(environment, devices, expected, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    assert find_processes(devices, None) == expected


def test_tasks_that_do_not_match_the_devices_are_refused(monkeypatch):
    for name, value in SRUN.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(InputError, match="srun started 4 processes on 2 node"):
        find_processes(4, None)
