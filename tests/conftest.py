import os

# Before torch or wandb is imported, here or in a child process.
os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")

import numpy as np
import pytest
import torch
from hypothesis import settings

from helpers import train, umauc
from umauc_lightning.simulation.datasets import digits

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UMAUC_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("UMAUC_MIRROR", raising=False)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb-home"))


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Many tests ask for equal bits, which CUDA does not give."""
    if not request.node.get_closest_marker("cuda"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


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


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """A folder of runs: two methods by two seeds."""
    folder = tmp_path_factory.mktemp("swept")
    result = train("-m", "method=umauc,supervised", "seed=0,1", "epochs=2", "backbone=linear", f"output_dir={folder}")
    assert result.code == 0, result.text
    return folder
