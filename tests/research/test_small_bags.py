"""`n`, `bag_size`, realised proportions and whole bags in a batch."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from helpers import SMALL, assert_refused, records, run_folders, train, umauc
from umauc_lightning import BagDataModule
from umauc_lightning.core.bags import Bags, Batch
from umauc_lightning.methods.base import Task
from umauc_lightning.methods.dllp import DLLP
from umauc_lightning.methods.easy_llp import EasyLLP
from umauc_lightning.methods.llp_vat import LLPVATStar
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run
from umauc_lightning.training.batching import EpochSampler


class Given:
    """A scorer whose rows are their own logits."""

    def logits(self, x):
        return x[:, None]


def loss_of(method, logits, bag, sizes, proportions):
    method.prepare(Task(torch.tensor(sizes), torch.tensor([1]), torch.tensor(proportions)))
    return method.loss(Given(), Batch(logits, logits, torch.tensor(bag), None, None), None)


def simulation(*overrides):
    return plan_run(plain_config(overrides)).simulation


def test_dllp_counts_each_row_of_a_whole_bag_once():
    logits = torch.tensor([0.9, 0.5, 0.9, 0.1, 0.3, 0.2]).logit()  # The first bag repeats a row to fill its place.
    expected = -(0.5 * math.log(0.7) + 0.5 * math.log(0.3) + math.log(0.2) / 3 + 2 * math.log(0.8) / 3) / 2
    assert loss_of(DLLP(), logits, [0, 0, 0, 1, 1, 1], [2, 3], [1 / 2, 1 / 3]).item() == pytest.approx(expected)


def test_easy_llp_over_all_random_bags_is_the_loss_on_true_labels():
    logits, labels = torch.tensor([1.5, -0.3, 0.4, -2.0]), torch.tensor([1.0, 0, 0, 0])
    bags = torch.tensor(list(itertools.product(range(4), repeat=3)))  # Each bag of three that could be drawn.
    bag = np.arange(len(bags)).repeat(3)
    loss = loss_of(EasyLLP(), logits[bags].flatten(), bag, [3] * len(bags), labels[bags].mean(1).tolist())
    assert loss.item() == pytest.approx(functional.binary_cross_entropy_with_logits(logits, labels).item())


@pytest.mark.parametrize(("sizes", "bags_per_step"), [([4] * 32, 8), ([1, 5, 3] * 6, 6), ([3] * 4, 4)])
def test_an_epoch_has_each_small_bag_once_and_whole_and_fills_its_batches(sizes, bags_per_step):
    bag = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    bags, method = Bags.of_samples(torch.zeros(len(bag), 1), bag), LLPVATStar()
    method.prepare(BagDataModule(bags, batch_size=32).task(method))
    assert method.bags_per_step == bags_per_step
    places = EpochSampler(bags, 32, 0, bags_per_step).rows().view(len(sizes), -1)
    assert (bag[places] == bag[places[:, :1]]).all()
    counted = [row for place in places for row in place[: sizes[bag[place[0]]]].tolist()]
    assert sorted(counted) == list(range(len(bag)))


def test_bag_size_sets_m_and_n_the_rows():
    assert simulation("bag_size=8").drawn.sizes.tolist() == [8] * (1347 // 8)
    assert simulation("bag_size=8", "n=2000").drawn.sizes.tolist() == [8] * 250
    assert simulation("m=4", "n=100").drawn.sizes.tolist() == [25] * 4


def test_proportions_are_what_the_bags_got_and_not_their_priors():
    simulated = simulation("bag_size=8")
    counts = simulated.labels[simulated.drawn.source].view(-1, 8).sum(1)
    torch.testing.assert_close(simulated.proportions(), counts / 8)
    assert (simulated.proportions() - simulated.priors()).abs().mean() > 0.05


def test_with_no_prior_each_image_is_in_one_bag_and_the_bags_go_by_their_proportions():
    simulated = simulation("prior=none", "bag_size=8")
    assert len(simulated.drawn.source.unique()) == len(simulated.drawn)
    torch.testing.assert_close(simulated.priors(), simulated.proportions())
    assert (simulated.proportions().diff() <= 0).all()
    assert simulated.proportions().var() == pytest.approx(0.25 / 8, rel=0.3)


@pytest.mark.release
@pytest.mark.parametrize("method", ["dllp", "easy_llp", "llp_vat"])
def test_small_random_bags_are_learnt_from(method):
    quickly = ["method.lr=1e-3", "epochs=8", "batch_size=64", "backbone.width=64"]
    result = train(f"method={method}", "prior=none", "bag_size=4", *quickly)
    assert result.code == 0, result.text
    assert records()[0]["test_auc"] > 0.9


@pytest.mark.release
def test_a_run_by_bag_size_is_named_skipped_and_reported_by_it():
    settings = ["epochs=1", "bag_size=64", "method=dllp", *SMALL]
    train(*settings)
    assert ("-size64-" in run_folders()[0].name, records()[0]["config"]["m"]) == (True, 21)
    assert "0 to launch" in train("-m", *settings).text
    assert train(*settings, "epochs=2", f"ckpt_path={run_folders()[0]}", "output_dir=longer").code == 0
    assert umauc("report", "runs").code == 0
    assert "bag_size=64" in Path("report/other_settings.md").read_text()


@pytest.mark.release
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("bag_size=8 m=10", "bag_size sets m"),
        ("bag_size=0", "bag_size must be"),
        ("bag_size=700", "fewer than two bags"),
        ("n=5", "more bags than the 5"),
        ("n=2.5", "n must be"),
    ],
)
def test_sizes_that_cannot_be_are_refused(arguments, phrase):
    assert_refused(train(*arguments.split()), phrase)
