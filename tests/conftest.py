import os
import re
from functools import cache
from pathlib import Path

# Before torch or wandb is imported, here or in a child process.
os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")

import numpy as np
import pytest
import torch
from hypothesis import settings

from helpers import ROOT, train, umauc
from pretend_gpu import PretendGPUs
from umauc_lightning.simulation.datasets import digits

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail, rather than skip, without a usable GPU")


def pytest_configure(config):
    if config.getoption("--require-gpu") and (reason := why_no_gpu()):
        raise pytest.UsageError(f"There is no usable GPU: {reason}")


@cache
def why_no_gpu():
    """None if a kernel runs on a GPU. Torch also calls a GPU available that its build has no kernels for."""
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds none. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on it. {error}"
    return None


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UMAUC_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("UMAUC_MIRROR", raising=False)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb-home"))


@pytest.fixture(scope="session", autouse=True)
def real_gpus():
    """Hides the machine's GPUs, from shared fixtures too: many tests ask for equal bits, which CUDA does not give."""
    why_no_gpu()  # The driver reads CUDA_VISIBLE_DEVICES once, so it must start before the variable changes.
    real = torch.cuda.is_available, torch.cuda.device_count, os.environ.get("CUDA_VISIBLE_DEVICES")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        patch.setattr(torch.cuda, "device_count", lambda: 0)
        patch.setenv("CUDA_VISIBLE_DEVICES", "-1")  # For child processes. On Windows, empty means unset.
        yield real


@pytest.fixture(autouse=True)
def real_gpus_for_cuda_tests(request, real_gpus, monkeypatch):
    if not request.node.get_closest_marker("cuda"):
        return
    if reason := why_no_gpu():
        pytest.skip(f"needs a GPU: {reason}")
    is_available, device_count, visible = real_gpus
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "device_count", device_count)
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)


@pytest.fixture
def gpu():
    """One pretend GPU, for the whole test."""
    with PretendGPUs().plugged_in() as gpus:
        yield gpus


@pytest.fixture(params=["older flag", "newer flag"])
def tf32(request):
    """A user has turned TF32 on for matrix products, in one of torch's two ways."""
    if request.param == "older flag":
        torch.set_float32_matmul_precision("high")
    else:
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.fixture(scope="session")
def images():
    return digits(None)


@pytest.fixture
def npz(images, tmp_path):
    """Writes the digits as a `dataset.file`, with some arrays replaced."""

    def write(name="digits.npz", **changes):
        arrays = {key: getattr(images, key) for key in ("x_train", "y_train", "x_test", "y_test")}
        np.savez(tmp_path / name, **arrays | changes)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The generated example's folder, with a fitted `model` in it."""
    folder = tmp_path_factory.mktemp("example")
    umauc("example", folder)
    order = ("--order", folder / "counties.csv", "--most-positive", "highest")
    result = umauc(
        "fit", folder / "people.csv", "--group", "county", *order, "--id", "person", "--out", folder / "model"
    )
    assert result.code == 0, result.text
    (folder / "fit.log").write_text(result.text)
    return folder


@pytest.fixture
def files_of_the_docs(monkeypatch):
    """Each example of docs/extending.md, saved whole under the name that it gives."""
    for block in re.findall(r"```(?:python|yaml)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S):
        path = Path(re.search(r"(?m)^# (\S+\.(?:py|yaml))$", block)[1])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block)
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """A folder of runs: two methods by two seeds."""
    folder = tmp_path_factory.mktemp("swept")
    result = train("-m", "method=umauc,supervised", "seed=0,1", "epochs=2", "backbone=linear", f"output_dir={folder}")
    assert result.code == 0, result.text
    return folder
