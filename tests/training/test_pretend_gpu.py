"""Device placement, through the real commands and Lightning's CUDA accelerator."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from sklearn.metrics import roc_auc_score
from torch.optim.optimizer import register_optimizer_step_post_hook

from helpers import SMALL, epoch_seconds, records, run_folders, train, umauc, weights
from pretend_gpu import PretendGPUs, gpu_of
from umauc_lightning import UmAUCRanker
from umauc_lightning.methods.catalogue import BUILT_IN
from umauc_lightning.methods.um_ssc import UmSSC
from umauc_lightning.methods.umauc import UmAUC

METHODS = sorted(BUILT_IN)
EXTRAS = ["augment=affine", "average=1", "selection=held_out"]


class ForgetsToRegister(UmAUC):
    def prepare(self, task):
        self.bag_weights = task.sizes / task.sizes.sum()
        return super().prepare(task)

    def loss(self, scorer, batch, teacher):
        return super().loss(scorer, batch, teacher) * self.bag_weights[batch.bag].mean()


class ReadsItsLoss(UmAUC):
    def loss(self, scorer, batch, teacher):
        loss = super().loss(scorer, batch, teacher)
        self.latest = loss.item()
        return loss


def reads_in_each_step(gpu, *settings):
    """Trains for an epoch, and counts the reads from the end of each optimiser step on the GPU to the next."""
    totals = []

    def note(optimizer, args, kwargs):
        if all(param.is_cuda for group in optimizer.param_groups for param in group["params"]):
            totals.append(gpu.reads)

    with register_optimizer_step_post_hook(note):
        result = train(*settings, "epochs=1")
    assert result.code == 0, result.text
    return np.diff(totals).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_on_the_gpu_unasked_and_no_step_reads_a_value_back(method, gpu):
    assert set(reads_in_each_step(gpu, *SMALL, f"method={method}", *EXTRAS)) == {0}
    assert records()[0]["device"] == "Pretend GPU 0"
    if method == "umauc_plus":  # Its label propagation keeps tensors of its own, but only where it finds a signal.
        assert "vote_weight" in (run_folders()[0] / "metrics.csv").read_text()


def test_no_logger_or_progress_bar_reads_a_value_back_in_a_long_epoch(gpu):
    reads = reads_in_each_step(gpu, "backbone=linear", "batch_size=20")
    assert len(reads) > 50  # Lightning logs at every 50th step.
    assert set(reads) == {0}


def test_a_value_read_in_the_loss_is_caught(gpu):
    assert set(reads_in_each_step(gpu, *SMALL, f"method._target_={__name__}.ReadsItsLoss")) == {1}


def test_a_tensor_left_on_the_cpu_is_caught():
    settings = [*SMALL, "epochs=1", f"method._target_={__name__}.ForgetsToRegister"]
    assert train(*settings, "output_dir=cpu").code == 0
    with PretendGPUs().plugged_in():
        result = train(*settings)
    assert result.code == 1
    assert "on the same device" in result.text


def test_data_that_does_not_fit_comes_through_pinned_memory_and_trains_alike(gpu):
    assert train(*SMALL, "epochs=2", "output_dir=resident").code == 0
    assert gpu.pinned_copies == 0
    gpu.free_bytes = 1000
    assert train(*SMALL, "epochs=2", "output_dir=pinned").code == 0
    assert gpu.pinned_copies > 0
    assert weights("pinned") == weights("resident")


@pytest.mark.parametrize("method", ["umauc", "um_ssc"])  # PESG's state, and Adam's.
def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(method, gpu, monkeypatch):
    def interrupt_in_the_last_epoch(self, optimizer, step):
        if step.index == step.total - 1:
            raise KeyboardInterrupt
        schedule(self, optimizer, step)

    settings = [*SMALL, f"method={method}", *EXTRAS, "epochs=2", "batch_size=512"]
    kind = {"umauc": UmAUC, "um_ssc": UmSSC}[method]
    schedule = kind.schedule
    with monkeypatch.context() as patch:
        patch.setattr(kind, "schedule", interrupt_in_the_last_epoch)
        assert train(*settings).code == 130
    (first_epoch,) = epoch_seconds()
    result = train(*settings)
    assert result.code == 0, result.text
    assert epoch_seconds()[0] == first_epoch  # So it was not trained again.
    assert train(*settings, "output_dir=unbroken").code == 0
    assert weights() == weights("unbroken")


def test_a_model_from_the_gpu_scores_the_same_without_one(images):
    with PretendGPUs().plugged_in():
        assert train(*SMALL, "epochs=2", "batch_size=512").code == 0
    np.savez("new.npz", x=images.x_test)
    result = umauc("predict", run_folders()[0] / "model", "new.npz")
    assert result.code == 0, result.text
    with Path("scores.csv").open(encoding="utf-8-sig") as file:
        scores = [float(row["score"]) for row in csv.DictReader(file)]
    assert roc_auc_score(images.y_test % 2, scores) == pytest.approx(records()[0]["test_auc"], abs=1e-3)


def test_an_analysts_fit_uses_the_gpu(gpu):
    rng = np.random.default_rng(0)
    group = np.arange(400) % 10
    rows = [f"g{number},{rng.normal(3 * (rng.random() < number / 10)):.3f},{rng.normal():.3f}" for number in group]
    Path("rows.csv").write_text("\n".join(["group,signal,noise", *rows]))
    Path("order.csv").write_text("\n".join(["group,rate", *(f"g{number},0.{number}" for number in range(10))]))
    order = ("--order", "order.csv", "--most-positive", "highest")
    result = umauc("fit", "rows.csv", "--group", "group", *order, "--epochs", 10)
    assert result.code == 0, result.text
    assert gpu.used == {0}
    assert json.loads(Path("model/summary.json").read_text())["verdict"] == "signal"


def test_a_pretrained_backbone_uses_the_gpu_to_fit_and_again_to_score(gpu, images, monkeypatch):
    torch.save(timm.create_model("test_resnet").state_dict(), "weights.pt")
    options = {"backbone": "timm:test_resnet", "backbone_weights": "weights.pt", "image_size": 16, "epochs": 1}
    where, forward = [], timm.models.ResNet.forward
    monkeypatch.setattr(timm.models.ResNet, "forward", lambda self, x: where.append(gpu_of(x)) or forward(self, x))
    ranker = UmAUCRanker(**options).fit(images.x_train[:64], np.arange(64) % 2)
    assert where.count(0) == 2  # 32 images at a time.
    assert len(ranker.decision_function(images.x_test[:5])) == 5
    assert where.count(0) == 3
    assert {gpu_of(weight) for weight in ranker.model_.network.parameters()} == {None}


def test_pretend_gpus_refuse_and_allow_what_cuda_does():
    with PretendGPUs(count=2).plugged_in():
        host, first, second = torch.ones(3), torch.ones(3).cuda(), torch.ones(3, device="cuda:1")
        assert [gpu_of(x) for x in (host, first[1:], second * 2, second.cpu())] == [None, 0, 1, None]
        assert (first.device, second.is_cuda, host.is_cuda) == (torch.device("cuda:0"), True, False)
        assert gpu_of(first[torch.tensor([0, 2])] * torch.tensor(2.0)) == 0
        for mixed in (
            lambda: first + host,
            lambda: first + second,
            lambda: host[first.long()],
            lambda: first.index_select(0, host.long()),
            lambda: torch.zeros(()).add_(first.sum()),
        ):
            with pytest.raises(RuntimeError, match="same device"):
                mixed()
        with pytest.raises(TypeError, match="numpy"):
            first.numpy()
        with pytest.raises(RuntimeError, match="invalid device"):
            host.to("cuda:2")


@pytest.mark.parametrize(
    "read", [float, bool, torch.Tensor.cpu, torch.Tensor.tolist, torch.nonzero, lambda x: x[x > 0]]
)
def test_each_way_of_waiting_for_the_gpu_counts_once(read, gpu):
    read(torch.ones(1))
    assert gpu.reads == 0
    read(torch.ones(1, device="cuda"))
    assert gpu.reads == 1


def test_each_pretend_gpu_has_its_own_random_state():
    with PretendGPUs(count=2).plugged_in():
        torch.manual_seed(5)
        cpu_state, states = torch.get_rng_state(), torch.cuda.get_rng_state_all()
        drawn = torch.rand(3, device="cuda:1")
        assert torch.equal(torch.get_rng_state(), cpu_state)
        assert list(map(torch.equal, torch.cuda.get_rng_state_all(), states)) == [True, False]
        torch.cuda.set_rng_state(states[1], 1)
        assert torch.equal(torch.rand(3, device="cuda:1"), drawn)
