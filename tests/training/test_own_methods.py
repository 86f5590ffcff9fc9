"""A user's method in a user's Trainer."""

import pytest
import torch
from lightning.pytorch import Trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from plugins import RankRegression
from umauc_lightning import BagDataModule, InputError, UmAUCModule

BAG = torch.arange(4).repeat(30)
X = torch.randn(120, 3, generator=torch.Generator().manual_seed(0)) - BAG[:, None]


def fitted(module, data=None):
    trainer = Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(module, data or BagDataModule.from_data(X, BAG, batch_size=16))
    trainer.save_checkpoint("own.ckpt")
    return module


def loaded(method, **options):
    return UmAUCModule.load_from_checkpoint("own.ckpt", backbone=nn.Linear(3, 2), method=method, **options)


class Heads(RankRegression):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def prepare(self, task):
        return self.count


class Remembering(RankRegression):
    def prepare(self, task):
        samples = len(task.bags.features)
        self.register_buffer("visits", torch.zeros(samples))
        self.offsets = nn.Embedding(samples, 1)
        return 2

    def loss(self, scorer, batch, teacher):
        self.visits[batch.source] += 1
        return super().loss(scorer, batch, teacher) + self.offsets(batch.source).square().mean()


class Tolerant(Remembering):
    def prepare(self, task):
        return 1 if task.bags is None else super().prepare(task)


def test_any_number_of_heads_is_measured():
    assert 0 < fitted(UmAUCModule(nn.Linear(3, 2), 2, Heads(2))).meter.figures["pairwise_risk"] < 4


@pytest.mark.parametrize("count", [None, 0, 1.5])
def test_what_is_no_number_of_heads_is_refused(count):
    with pytest.raises(InputError, match=r"Heads\.prepare"):
        fitted(UmAUCModule(nn.Linear(3, 2), 2, Heads(count)))


@pytest.mark.parametrize("kind", [Remembering, Tolerant])
def test_a_method_that_is_sized_by_the_rows_reloads_whole_and_trains_on(kind):
    module = fitted(UmAUCModule(nn.Linear(3, 2), 2, kind(), average=1))
    again = loaded(kind())
    torch.testing.assert_close(again.state_dict(), module.state_dict())
    torch.testing.assert_close(again(X), module(X))
    torch.testing.assert_close(fitted(again).method.offsets.weight, module.method.offsets.weight)


def test_a_reloaded_method_that_needs_the_rows_does_not_train_without_them():
    fitted(UmAUCModule(nn.Linear(3, 2), 2, Remembering()))
    with pytest.raises(AttributeError, match="features"):
        fitted(loaded(Remembering()), DataLoader(TensorDataset(X, BAG), batch_size=16))


def test_priors_out_of_order_are_refused_but_a_checkpoint_with_them_opens():
    with pytest.raises(InputError, match=r"0\.2 for bag 1 and 0\.6 for bag 2"):
        UmAUCModule(nn.Linear(3, 2), 2, "um_ssc", priors=[0.8, 0.2, 0.6, 0.1])
    module = fitted(UmAUCModule(nn.Linear(3, 2), 2, "um_ssc", priors=[0.8, 0.6, 0.6, 0.1]))
    torch.testing.assert_close(loaded("um_ssc", priors=[0.8, 0.2, 0.6, 0.1])(X), module(X))
