"""Device placement, through the real commands and Lightning's CUDA accelerator."""

import csv
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from tiny_runs import tiny_fit, tiny_plan
from torch.optim.optimizer import register_optimizer_step_post_hook

from helpers import SMALL, epoch_seconds, records, run_folders, train, umauc, weights
from pretend_gpu import PretendGPUs, gpu_of
from umauc_lightning import UmAUCRanker
from umauc_lightning.core.bags import Bags
from umauc_lightning.methods.catalogue import BUILT_IN
from umauc_lightning.methods.um_ssc import UmSSC
from umauc_lightning.methods.umauc import UmAUC
from umauc_lightning.training.augmentation import RandomAffine
from umauc_lightning.training.selection import HeldOut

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


def reads_in_each_step(gpu, training):
    """Counts the reads from the end of each optimiser step on the GPU to the next."""
    totals = []

    def note(optimizer, args, kwargs):
        if all(param.is_cuda for group in optimizer.param_groups for param in group["params"]):
            totals.append(gpu.reads)

    with register_optimizer_step_post_hook(note):
        training()
    return np.diff(totals).tolist()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_on_the_gpu_unasked_and_no_step_reads_a_value_back(method, gpu):
    training = partial(tiny_fit, method, augment=RandomAffine(), average=1, selection=HeldOut())
    assert set(reads_in_each_step(gpu, training)) == {0}


@pytest.mark.parametrize("method", [name for name in METHODS if BUILT_IN[name].multiclass])
def test_nor_does_a_step_on_several_classes(method, gpu):
    simulation = tiny_plan("multiclass=true").simulation
    training = partial(tiny_fit, method, simulation, average=1, selection=HeldOut())
    assert set(reads_in_each_step(gpu, training)) == {0}


def test_label_propagation_keeps_its_tensors_on_the_gpu(gpu, images):
    bag = np.random.default_rng(0).binomial(2, 0.9 - 0.8 * (images.y_train[:400] % 2))
    bags, fits = Bags.of_samples(images.x_train[:400], torch.from_numpy(bag)), []
    simulation = replace(tiny_plan().simulation, drawn=bags)
    assert set(reads_in_each_step(gpu, lambda: fits.append(tiny_fit("umauc_plus", simulation)))) == {0}
    assert "vote_weight" in fits[0].history[0]


def test_no_logger_or_progress_bar_reads_a_value_back_in_a_long_epoch(gpu):
    reads = reads_in_each_step(gpu, partial(train, "backbone=linear", "batch_size=20", "n=1100", "epochs=1"))
    assert records()[0]["device"] == "Pretend GPU 0"
    assert len(reads) > 50  # Lightning logs at every 50th step.
    assert set(reads) == {0}


def test_a_value_read_in_the_loss_is_caught(gpu):
    assert set(reads_in_each_step(gpu, partial(tiny_fit, ReadsItsLoss()))) == {1}


def test_a_tensor_left_on_the_cpu_is_caught():
    tiny_fit(ForgetsToRegister())
    with PretendGPUs().plugged_in(), pytest.raises(RuntimeError, match="on the same device"):
        tiny_fit(ForgetsToRegister())


def test_data_that_does_not_fit_comes_through_pinned_memory_and_trains_alike(gpu):
    resident = tiny_fit("umauc", epochs=2).scorer.state_dict()
    assert gpu.pinned_copies == 0
    gpu.free_bytes = 1000
    pinned = tiny_fit("umauc", epochs=2).scorer.state_dict()
    assert gpu.pinned_copies > 0
    torch.testing.assert_close(pinned, resident, rtol=0, atol=0)


@pytest.mark.parametrize("method", ["umauc", pytest.param("um_ssc", marks=pytest.mark.release)])  # PESG, Adam.
def test_an_interrupted_run_resumes_to_the_weights_of_an_unbroken_one(method, gpu, monkeypatch):
    def interrupt_in_the_last_epoch(self, optimizer, step):
        if step.index == step.total - 1:
            raise KeyboardInterrupt
        schedule(self, optimizer, step)

    settings = [*SMALL, f"method={method}", *EXTRAS, "epochs=2", "n=600"]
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
        assert train(*SMALL, "epochs=1", "n=512").code == 0
    np.savez("new.npz", x=images.x_test)
    result = umauc("predict", run_folders()[0] / "model", "new.npz")
    assert result.code == 0, result.text
    with Path("scores.csv").open(encoding="utf-8-sig") as file:
        scores = [float(row["score"]) for row in csv.DictReader(file)]
    assert roc_auc_score(images.y_test % 2, scores) == pytest.approx(records()[0]["test_auc"], abs=1e-3)


def test_an_analysts_fit_of_images_uses_the_gpu(gpu, images):
    UmAUCRanker(epochs=1).fit(images.x_train[:64], np.arange(64) % 2)
    assert gpu.used == {0}


@pytest.mark.release
def test_a_pretrained_backbone_uses_the_gpu_to_fit_and_again_to_score(gpu, images, monkeypatch):
    import timm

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
