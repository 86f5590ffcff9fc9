"""Several classes, and state that is kept by row, in a user's own Trainer."""

import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from umauc_lightning import BagDataModule, InputError, UmAUCModule
from umauc_lightning.core.propagation import fit_to_counts
from umauc_lightning.methods.base import Task
from umauc_lightning.methods.counts import Counts
from umauc_lightning.methods.dllp import DLLP
from umauc_lightning.networks.scorer import HeadedNetwork
from umauc_lightning.training.selection import HeldOutBags, Scored

RANDOM = torch.Generator().manual_seed(0)
BAG = torch.arange(960) // 24
LABEL = torch.multinomial(torch.rand(40, 3, generator=RANDOM)[BAG] ** 2, 1, generator=RANDOM)[:, 0]
X = torch.randn(960, 3, generator=RANDOM) + 3 * torch.eye(3)[LABEL]
SHARES = torch.eye(3)[LABEL].view(40, 24, 3).mean(1)
TOLD = {
    "umauc": {"method": {"name": "umauc", "lr": 0.5}, "order": SHARES},
    "dllp": {"method": {"name": "dllp", "lr": 0.05}, "priors": SHARES},
    "llp_vat": {"method": {"name": "llp_vat", "lr": 0.05, "epsilon": 0.5}, "priors": SHARES.numpy()},
    "counts": {"method": {"name": "counts", "lr": 0.05}, "priors": SHARES.tolist()},
    "counts alone": {"method": {"name": "counts", "lr": 0.05, "neighbours": 0}, "priors": SHARES},
    "supervised": {"method": {"name": "supervised", "lr": 0.05}, "order": torch.eye(3)},
}


def new_module(**told):
    torch.manual_seed(0)
    return UmAUCModule(nn.Linear(3, 8), 8, **told)


def fitted(module, data=None, epochs=4, ckpt_path=None, callbacks=()):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = Trainer(max_epochs=epochs, callbacks=list(callbacks), enable_checkpointing=bool(callbacks), **quiet)
    trainer.fit(module, data or BagDataModule.from_data(X, BAG, batch_size=96), ckpt_path=ckpt_path)
    return module


@pytest.mark.parametrize("name", TOLD)
def test_each_method_learns_the_classes_and_reloads(name):
    data = BagDataModule.from_data(X, LABEL if name == "supervised" else BAG, batch_size=96)
    module = fitted(new_module(**TOLD[name], average=1), data)
    trainer, scores = module.trainer, module(X).detach()
    assert trainer.callback_metrics["held_out_bag_order_auc"] > 0.55
    (tested,) = trainer.test(module, DataLoader(TensorDataset(X, LABEL), 480), verbose=False)
    assert tested["test_accuracy"] == pytest.approx(float((scores.argmax(1) == LABEL).float().mean()))
    assert tested["test_auc"] == pytest.approx(roc_auc_score(torch.eye(3)[LABEL], scores))
    assert tested["test_accuracy"] > 0.9
    trainer.save_checkpoint("saved.ckpt")
    loaded = UmAUCModule.load_from_checkpoint("saved.ckpt", backbone=nn.Linear(3, 8), weights_only=True)
    torch.testing.assert_close(loaded(X), scores)


@pytest.mark.parametrize("priors", [SHARES, SHARES[:, 0]], ids=["three classes", "two"])
def test_the_guides_method_labels_the_rows_by_itself(priors, files_of_the_docs):
    from self_labelling import SelfLabelling

    place = SHARES[:, 0].argsort(descending=True)
    data = BagDataModule.from_data(X, place.argsort()[BAG], batch_size=24, val_share=0)
    module = fitted(new_module(method=SelfLabelling(), priors=priors[place]), data, epochs=8)
    assert module.method.targets.amax(1).mean() > 0.9
    assert roc_auc_score(LABEL == 0, module(X).detach().view(len(X), -1)[:, 0]) > 0.95


def test_umauc_hears_only_the_order_within_each_class_even_from_a_plain_loader():
    def scores(order):
        module = new_module(order=order, bag_sizes=BAG.bincount())
        return fitted(module, DataLoader(TensorDataset(X, BAG), 96, shuffle=True), epochs=1)(X)

    usual = scores(SHARES)
    assert torch.equal(scores(SHARES**3 * torch.tensor([1, 50, 7]) - 2), usual)
    assert not torch.equal(scores(SHARES.flip(0)), usual)


def test_no_cut_parts_tied_bags():
    task = Task.of_sizes(torch.tensor([5, 5, 5]), 64, order=torch.tensor([[2, 0, 1], [2, 1, 1], [1, 2, 1]]))
    assert task.cut_classes.tolist() == [0, 1, 1]
    assert task.surrogates().T.tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 1]]


def test_scores_are_log_odds_that_do_not_saturate():
    network, logits = HeadedNetwork(nn.Identity(), 3), torch.tensor([[1.0, 2, 0], [40, 0, 0], [50, 0, 0]])
    network.multiclass = True
    torch.testing.assert_close(network.scores_of(logits).sigmoid(), logits.softmax(1))
    assert network.scores_of(logits)[1:, 0].tolist() == pytest.approx([39.307, 49.307], abs=1e-3)


@pytest.mark.parametrize(
    ("told", "phrase"),
    [
        ({"method": "dllp", "priors": SHARES * 0.9}, "must sum to 1, but priors has 0.9 for bag 0"),
        ({"method": "dllp", "priors": [[1.5, -0.5], [0.5, 0.5]]}, "Each of priors"),
        ({"method": "dllp", "priors": [[0.5, 0.5], [1.0]]}, "a column for each class"),
        ({"method": "dllp", "priors": SHARES[:30]}, "40 bags, but 30 priors"),
        ({"method": "dllp", "priors": SHARES, "order": SHARES}, "Leave order out"),
        ({"method": "um_ssc", "priors": SHARES}, "UmSSC cannot learn several classes"),
        ({"method": "umauc_pairwise", "order": SHARES}, "UmAUCPairwise cannot learn several classes"),
        ({"method": "supervised", "order": SHARES}, "class c as bag c"),
        ({"order": SHARES[:, 0]}, "a column for each class"),
        ({"order": SHARES * torch.tensor([1, 0, 1])}, "tied in class 1"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(told, phrase):
    with pytest.raises(InputError, match=phrase):
        fitted(new_module(**told))


def test_the_hook_gets_every_rows_outputs_at_the_index_that_its_batch_gives():
    class Watching(DLLP):
        def loss(self, scorer, batch, teacher):
            self.batch = batch
            return super().loss(scorer, batch, teacher)

        def end_epoch(self, outputs, step):
            calls.append((outputs(), step.progress))

    calls = []
    module = fitted(new_module(method=Watching(), priors=SHARES, average=1), epochs=2)
    (logits, features), batch = calls[-1][0], module.method.batch
    assert ([progress for _, progress in calls], len(logits)) == ([0.5, 1], 36 * 24)
    torch.testing.assert_close(logits[batch.source], module.averaged.logits(batch.clean))
    torch.testing.assert_close(features[batch.source], module.averaged.backbone(batch.clean))


def test_a_resumed_fit_goes_on_from_the_refreshed_targets():
    saving = ModelCheckpoint("saved", "{epoch}", save_top_k=-1, auto_insert_metric_name=False)
    unbroken = fitted(new_module(**TOLD["counts"]), epochs=3, callbacks=[saving])
    resumed = fitted(new_module(**TOLD["counts"]), epochs=3, ckpt_path="saved/1.ckpt")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_the_first_targets_meet_the_counts_and_label_most_rows():
    task = BagDataModule.from_data(X, BAG, val_share=0).task(method := Counts(), SHARES, SHARES)
    method.prepare(task)
    torch.testing.assert_close(method.targets.view(40, 24, 3).mean(1), SHARES, rtol=0, atol=1e-3)
    assert (method.targets.argmax(1) == LABEL[task.bags.features.indices]).float().mean() > 0.9


def test_the_counts_overrule_even_a_certain_prediction():
    certain, bag = torch.tensor([[1.0, 0, 0]] * 4), torch.tensor([0, 0, 1, 1])
    targets = fit_to_counts(certain, bag, torch.tensor([[0.0, 2, 0], [1, 0, 1]]), 300)
    torch.testing.assert_close(targets, torch.tensor([[0, 1, 0], [0, 1, 0], [0.5, 0, 0.5], [0.5, 0, 0.5]]))


@pytest.mark.parametrize("classes", [slice(None), 0])
def test_held_out_bags_choose_the_epoch_that_predicts_their_proportions(classes):
    def scored(confidence):
        ranks = None if classes == 0 else SHARES.argsort(0).argsort(0)
        return Scored((confidence * (2 * torch.eye(3)[LABEL] - 1) - 0.7)[:, classes], BAG, ranks, SHARES[:, classes])

    assert scored(30).proportion_errors().max() < 1e-6
    memory = {}
    made = [HeldOutBags(patience=2).decide(scored(one), None, memory) for one in (1, 5, 2, 2)]
    assert [(one.keep, one.stop) for one in made] == [(True, False), (True, False), (False, False), (False, True)]
