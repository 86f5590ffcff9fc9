"""A run scores where it trained, and keeps to its own GPU. Each test runs on pretend GPUs, and on a real one."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from sklearn.metrics import roc_auc_score

from helpers import SMALL, process, records, run_folders, train, umauc
from pretend_gpu import PretendGPUs
from umauc_lightning import load
from umauc_lightning.networks.scorer import Scorer

pytestmark = pytest.mark.release
QUICK = [*SMALL, "epochs=1", "batch_size=512"]
SCORE = """
import sys, numpy, umauc_lightning
numpy.save("s.npy", umauc_lightning.load(sys.argv[1]).decision_function(numpy.load("x.npy")))
"""


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.cuda)])
def any_gpu(request):
    if request.param == "pretend":
        request.getfixturevalue("gpu")


@pytest.fixture
def scored_on(monkeypatch):
    """The device of each pass that scores several rows. Loading a model tries one row."""
    devices, forward = [], Scorer.forward

    def watched(self, raw):
        devices.extend([raw.device.type] if len(raw) > 1 else [])
        return forward(self, raw)

    monkeypatch.setattr(Scorer, "forward", watched)
    return devices


def test_a_run_does_all_its_scoring_on_its_gpu(any_gpu, scored_on):
    result = train(*QUICK)
    assert result.code == 0, result.text
    assert set(scored_on) == {"cuda"}


@pytest.mark.parametrize("frozen", [True, False])
def test_a_timm_model_is_scored_on_the_gpu_by_predict_and_from_python(frozen, any_gpu, scored_on, images, npz):
    import timm

    torch.save(timm.create_model("test_resnet").state_dict(), "weights.pt")
    few = npz(**{key: getattr(images, key)[:60] for key in ("x_train", "y_train", "x_test", "y_test")})
    backbone = ["backbone=timm", "backbone.model=test_resnet", "backbone.weights=weights.pt", "backbone.image_size=16"]
    result = train(*backbone, f"backbone.frozen={frozen}", f"dataset.file={few}", "m=2", "epochs=1")
    assert result.code == 0, result.text
    np.savez("new.npz", x=images.x_test[:5])
    scored_on.clear()
    assert umauc("predict", run_folders()[0] / "model", "new.npz").code == 0
    model = load(run_folders()[0] / "model")
    model.decision_function(images.x_test[:5])
    assert scored_on == ["cuda", "cuda"]
    assert not any(weight.is_cuda for weight in model.network.parameters())


def test_a_worker_on_another_gpu_never_selects_the_first(tmp_path, monkeypatch):
    Path("sweep").mkdir()
    in_this_process = ["launcher=parallel", "hydra.launcher.n_jobs=1", f"hydra.sweep.dir={tmp_path / 'sweep'}"]
    with FileLock("sweep/worker-0.lock"), PretendGPUs(count=2).plugged_in() as gpus, monkeypatch.context() as patch:
        selected, select = set(), torch.cuda.set_device
        patch.setattr(torch.cuda, "set_device", lambda device: selected.add(gpus.number(device)) or select(device))
        assert train("-m", *in_this_process, *QUICK).code == 0
    assert (selected, gpus.used) == ({1}, {1})


@pytest.mark.cuda
def test_a_sweep_keeps_no_more_gpu_memory_than_one_run_and_its_models_load_without_a_gpu(images, monkeypatch):
    wide = ["-m", "backbone.width=2048", "epochs=2"]
    gc.collect()
    before = torch.cuda.memory_allocated()
    assert train(*wide, "seed=0").code == 0
    after_one = torch.cuda.memory_allocated()
    assert train(*wide, "seed=1,2,3").code == 0
    assert torch.cuda.memory_allocated() == after_one
    assert after_one - before <= 2**26  # cuBLAS's workspace.
    np.save("x.npy", images.x_test)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    result = process(sys.executable, "-c", SCORE, run_folders()[0] / "model")
    assert result.code == 0, result.text
    assert roc_auc_score(images.y_test % 2, np.load("s.npy")) == pytest.approx(records()[0]["test_auc"], abs=1e-3)
