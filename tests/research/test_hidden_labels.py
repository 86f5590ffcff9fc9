"""What a weak method is shown tells no label: not through held-out rows, a sample's index, or its copies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch import Trainer
from spies import SEEN, ProportionSpy, labels_of, proportions_of
from torch import nn

from helpers import records, train, umauc
from umauc_lightning import BagDataModule, UmAUCModule
from umauc_lightning.core import auc
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.records.identity import run_name

QUICK = ["epochs=1", "backbone=linear"]
TABLE = ["dataset=table", "dataset.file=people.csv", "dataset.label=ill", "dataset.positive=1", "dataset.group=ward"]


@pytest.fixture(autouse=True)
def data():
    """An .npz that is sorted by class, and a table of 200 wards of 8."""
    rng = np.random.default_rng(0)
    y = np.arange(1600) // 800
    x = np.column_stack([y, rng.normal(size=1600)]).astype(np.float32)
    np.savez("sorted.npz", x_train=x, y_train=y, x_test=x[::8], y_test=y[::8])
    Path("conf/method").mkdir(parents=True)
    for name in ("Spy", "ProportionSpy", "PriorSpy"):
        Path(f"conf/method/{name}.yaml").write_text(f"_target_: spies.{name}")
    table = {"signal": y + rng.uniform(-0.1, 0.1, 1600), "ill": y, "ward": rng.permutation(1600) // 8}
    pd.DataFrame(table).to_csv("people.csv", index=False)


def task_of(spy, *settings):
    result = train("--config-dir=conf", f"method={spy}", *QUICK, *settings)
    assert result.code == 0, result.text
    return SEEN["task"]


@pytest.mark.parametrize(
    ("spy", "bags"),
    [
        ("ProportionSpy", "prior=none"),
        ("ProportionSpy", "prior=biased"),
        ("PriorSpy", "prior=none score_on=validation"),
    ],
)
def test_small_bags_are_held_out_whole(spy, bags):
    task = task_of(spy, "dataset.file=sorted.npz", "bag_size=8", "++selection.share=0.2", *bags.split())
    assert task.sizes.tolist() == [8] * round(0.8 * records()[0]["config"]["m"])
    torch.testing.assert_close(task.priors, proportions_of(task.bags))
    assert records()[0]["held_out_bag_order_auc"] > 0


def test_a_few_large_bags_are_all_trained_on_with_the_proportions_of_their_training_rows():
    task = task_of("ProportionSpy", "dataset.file=sorted.npz", "m=3", "selection=held_out")
    assert len(task.sizes) == 3
    torch.testing.assert_close(task.priors, proportions_of(task.bags))


def test_groups_of_equal_rate_are_a_bag_each_for_a_method_that_is_given_their_rates():
    task = task_of("ProportionSpy", *TABLE, "selection=held_out")
    assert (len(records()[0]["bags"]["sizes"]), len(task.sizes), int(task.sizes.max())) == (200, 180, 8)
    torch.testing.assert_close(task.priors, proportions_of(task.bags))


def test_tied_groups_share_a_place_in_an_order_which_counts_no_held_out_label():
    task = task_of("Spy", *TABLE, "selection=held_out")
    assert len(task.sizes) < 30
    assert set(proportions_of(task.bags).numpy().round(4)) <= set(np.float32(records()[0]["bags"]["priors"]).round(4))


@pytest.mark.release
def test_a_bag_that_was_held_out_has_an_estimated_prior_too():
    assert train("dataset.file=sorted.npz", "method=umauc_plus", "augment=none", "prior=none", "m=40", *QUICK).code == 0
    assert len(records()[0]["estimated_priors"]) == 40
    assert "damaged" not in umauc("report", "runs").text


def test_a_users_own_small_bags_are_held_out_whole_and_the_module_reloads():
    x = torch.randint(2, (400, 1), generator=torch.Generator().manual_seed(0)).float()
    priors, order = x.view(50, 8).mean(1).sort(descending=True)
    data = BagDataModule.from_data(x, order.argsort().repeat_interleave(8))
    trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(module := UmAUCModule(nn.Linear(1, 2), 2, ProportionSpy(), priors=priors), data)
    assert SEEN["task"].sizes.tolist() == [8] * 45
    torch.testing.assert_close(SEEN["task"].priors, proportions_of(SEEN["task"].bags))
    trainer.save_checkpoint("own.ckpt")
    loaded = UmAUCModule.load_from_checkpoint("own.ckpt", backbone=nn.Linear(1, 2), method=ProportionSpy())
    torch.testing.assert_close(loaded(x), module(x))
    again = BagDataModule.from_data(x, order.argsort().repeat_interleave(8))
    trainer.validate(loaded, again, verbose=False)
    assert torch.equal(again.held_out.source, data.held_out.source)


def test_the_index_tells_no_label_in_a_users_own_trainer():
    x = (torch.arange(1600) // 800).float()[:, None]
    bags = BagDataModule.from_data(x, torch.arange(1600) % 2).task(ProportionSpy()).bags
    assert auc(bags.source.float(), labels_of(bags)) == pytest.approx(0.5, abs=0.06)


def test_neither_the_index_nor_the_number_of_copies_tells_a_label():
    bags = task_of("Spy", "dataset.file=sorted.npz", "m=2", "prior.values=[0.86,0.84]").bags
    for index in (bags.source, bags.unit):
        assert auc(index.float(), labels_of(bags)) == pytest.approx(0.5, abs=0.06)
        assert torch.bincount(index).max() == 1
    for batch in SEEN["batches"]:
        assert torch.equal(bags.features.take(batch.source)[:, 0] > 0, batch.clean[:, 0] > 0)


@pytest.mark.release
@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ("dataset.file=data/mine.npz", "mine"),
        ("dataset.file=kmnist.npz", "kmnist.npz"),
        ("dataset.file=digits.npz", "digits.npz"),
        ("dataset.file=mine.npz dataset.name=other", "other"),
        ("dataset.file=mine.npz dataset=cifar10", "cifar10"),
    ],
)
def test_a_run_on_a_file_is_named_after_it(settings, name):
    assert run_name(plain_config(settings.split()), "").startswith(f"{name}-")


@pytest.mark.release
def test_a_batch_on_a_gpu_can_fetch_its_own_samples(gpu):
    bags = task_of("Spy", "dataset.file=sorted.npz").bags
    source = SEEN["batches"][0].source
    assert source.is_cuda
    assert torch.equal(bags.features.take(source), bags.features.take(source.cpu()))
