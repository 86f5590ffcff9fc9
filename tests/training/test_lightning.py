"""The public Lightning classes, under a stock Trainer."""

import copy
import csv
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping, WeightAveraging
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import MixedPrecision
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from plugins import Counter, RankRegression
from umauc_lightning import BagDataModule, InputError, UmAUCModule
from umauc_lightning.methods.catalogue import BUILT_IN
from umauc_lightning.methods.umauc import UmAUC

pytestmark = pytest.mark.filterwarnings("ignore::lightning.pytorch.utilities.warnings.PossibleUserWarning")
PRIORS = torch.tensor([0.9, 0.6, 0.4, 0.1])
GENERATOR = torch.Generator().manual_seed(0)
BAG = torch.arange(640) % 4
LABEL = torch.rand(640, generator=GENERATOR) < PRIORS[BAG]
X = torch.randn(640, 5, generator=GENERATOR) + 1.5 * LABEL[:, None]
SIZES = torch.bincount(BAG)


def backbone(*layers):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 8), *layers, nn.ReLU())


def trainer(**arguments):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(**quiet | {"enable_model_summary": False} | arguments)


def loader(batch_size=64):
    return DataLoader(TensorDataset(X, BAG), batch_size)


def data(x=X, **options):
    return BagDataModule.from_data(x, BAG, **{"batch_size": 64} | options)


def fitted(source=None, module=None, **arguments):
    module = module or UmAUCModule(backbone(), 8, bag_sizes=SIZES)
    trainer(**arguments).fit(module, source or loader())
    return module


def test_the_program_in_the_docs_runs(files_of_the_docs):
    names = runpy.run_path("own_trainer.py")
    scores = names["scores"].detach()
    assert names["tested"] == {"test_auc": pytest.approx(roc_auc_score(names["label"], scores))}
    assert names["tested"]["test_auc"] > 0.9
    predicted = names["trainer"].predict(names["module"], DataLoader(names["x"], batch_size=256))
    torch.testing.assert_close(torch.cat(predicted), scores)
    torch.testing.assert_close(names["loaded"](names["x"]).detach(), scores)
    assert roc_auc_score(names["label"], names["plain"](names["x"]).detach()) > 0.85


def test_a_trainer_that_stopped_early_goes_on_to_a_plain_loader_and_its_own_bags():
    stopper = EarlyStopping("held_out_bag_order_auc", mode="max", min_delta=1, patience=1)
    reused = trainer(max_epochs=4, callbacks=[stopper])
    reused.fit(UmAUCModule(backbone(), 8), data())
    assert reused.current_epoch == 2
    second = UmAUCModule(backbone(), 8, bag_sizes=[320, 320])
    with pytest.warns(UserWarning, match="no validation data"):
        reused.fit(second, DataLoader(TensorDataset(X, BAG // 2), 64))
    assert (reused.current_epoch, len(second.method.minmax.a)) == (4, 1)
    with pytest.raises(RuntimeError, match="not available"):
        fitted(max_epochs=1, callbacks=[EarlyStopping("held_out_bag_order_auc")])


@pytest.mark.parametrize("source", [data, loader])
@pytest.mark.parametrize(("limit", "steps"), [({"max_steps": 3}, 3), ({"fast_dev_run": True}, 1)])
def test_one_batch_is_one_step(source, limit, steps):
    counter = Counter()
    module = fitted(source(), callbacks=[counter], **limit)
    (optimizer,) = module.trainer.optimizers
    assert (module.global_step, counter.batches, optimizer.param_groups[0]["stage_steps"]) == (steps,) * 3


@pytest.mark.parametrize("sources", [lambda: [data()], lambda: [loader(), loader()]], ids=["bags", "loaders"])
def test_it_logs_the_names_of_a_runs_metrics(sources):
    trainer(max_epochs=2, logger=CSVLogger("logs")).fit(UmAUCModule(backbone(), 8, bag_sizes=SIZES), *sources())
    rows = list(csv.DictReader(next(Path("logs").rglob("metrics.csv")).read_text().splitlines()))
    names = [
        "train_seconds",
        "loss",
        "train_bag_order_auc",
        "pairwise_risk",
        "a",
        "b",
        "alpha",
        "held_out_bag_order_auc",
    ]
    assert {name: sum(bool(row[name]) for row in rows) for name in names} == dict.fromkeys(names, 2)


def test_the_schedule_spans_the_trainers_steps():
    class Watched(UmAUC):
        def schedule(self, optimizer, step):
            seen.append((step.index, step.total))

    for arguments, total in (
        ({"max_epochs": 2}, 20),
        ({"max_epochs": 2, "max_steps": 7}, 7),
        ({"max_steps": 12}, 12),
        ({"max_epochs": 2, "limit_train_batches": 3}, 6),
        ({"max_epochs": 2, "accumulate_grad_batches": 4}, 6),
    ):
        seen = []
        fitted(module=UmAUCModule(backbone(), 8, Watched(), bag_sizes=SIZES), **arguments)
        assert sorted(set(seen)) == [(index, total) for index in range(total)]


def test_accumulating_small_batches_is_one_large_batch_even_in_a_short_last_step():
    large = fitted(loader(256), max_epochs=2)  # 256, 256 and 128 rows.
    small = fitted(loader(64), max_epochs=2, accumulate_grad_batches=4)
    assert small.global_step == large.global_step == 6
    torch.testing.assert_close(small.state_dict(), large.state_dict())


@pytest.mark.parametrize(("algorithm", "order"), [("norm", 2), ("value", np.inf)])
def test_clipping_bounds_the_step(algorithm, order):
    def length_of_a_step(**clipping):
        module = UmAUCModule(backbone(), 8, {"name": "umauc", "lr": 1.0, "weight_decay": 0}, bag_sizes=[320, 320])
        before = nn.utils.parameters_to_vector(module.parameters()).detach()
        fitted(DataLoader(TensorDataset(X, BAG // 2), 64), module, max_steps=1, **clipping)
        return float((nn.utils.parameters_to_vector(module.parameters()).detach() - before).norm(order))

    assert length_of_a_step() > 0.02
    assert length_of_a_step(gradient_clip_val=0.01, gradient_clip_algorithm=algorithm) == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("precision", ["bf16-mixed", "64-true"])
def test_other_precisions_train_with_clipping_and_a_fused_optimiser(precision):
    module = UmAUCModule(backbone(), 8, {"name": "umauc_adamw", "lr": 0.03})
    fitted(data(), module, max_epochs=3, precision=precision, gradient_clip_val=1.0)
    assert roc_auc_score(LABEL, module(X.numpy().astype(float)).detach()) > 0.9


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("method", ["umauc", "umauc_adamw"])  # Lightning unscales for PESG, but not for fused Adam.
def test_clipping_under_float16_sees_the_true_gradients(method, device):
    class Watched(UmAUCModule):
        def configure_gradient_clipping(self, *arguments, **options):
            super().configure_gradient_clipping(*arguments, **options)
            norms.append(float(torch.cat([parameter.grad.flatten() for parameter in self.parameters()]).norm()))

    norms, scaled = [], MixedPrecision("16-mixed", device, torch.amp.GradScaler(device, init_scale=256))
    for plugins in ([], [scaled]):
        arguments = {"max_steps": 1, "gradient_clip_val": 1e6, "plugins": plugins, "accelerator": device, "devices": 1}
        fitted(data(), Watched(backbone(), 8, method), **arguments)
    assert norms[1] == pytest.approx(norms[0], rel=0.02)


@pytest.mark.parametrize("name", sorted(set(BUILT_IN) - {"supervised"}))
def test_every_method_learns_and_loads_with_its_settings(name):
    priors = PRIORS if name in ("um_ssc", "llp_vat", "dllp", "easy_llp", "counts") else None
    lr = 0.3 if issubclass(BUILT_IN[name], UmAUC) else 0.02
    method = BUILT_IN[name](lr=np.float64(lr), **({"epsilon": 0.5} if "vat" in name else {}))
    module = fitted(data(), UmAUCModule(backbone(), np.int64(8), method, priors=priors, average=1), max_epochs=6)
    assert roc_auc_score(LABEL, module(X).detach()) > 0.85
    module.trainer.save_checkpoint("saved.ckpt")
    loaded = UmAUCModule.load_from_checkpoint("saved.ckpt", backbone=backbone(), weights_only=True)
    assert (type(loaded.method), loaded.method.lr) == (BUILT_IN[name], lr)
    torch.testing.assert_close(loaded.state_dict(), module.state_dict())


def test_label_propagation_runs_on_images_and_its_checkpoint_loads_without_them(images):
    class Pixels(nn.Linear):
        def forward(self, x):
            return super().forward(x.flatten(1) / 16)

    bag = np.random.default_rng(0).binomial(2, 0.8 - 0.6 * (images.y_train % 2))
    module = UmAUCModule(Pixels(64, 8), 8, "umauc_plus")
    fitted(BagDataModule.from_data(images.x_train, bag), module, max_epochs=1)
    assert "vote_weight" in module.trainer.callback_metrics
    module.trainer.save_checkpoint("saved.ckpt")
    loaded = UmAUCModule.load_from_checkpoint("saved.ckpt", backbone=Pixels(64, 8))
    torch.testing.assert_close(loaded(images.x_test), module(images.x_test))


def test_a_method_of_ones_own_is_passed_again_to_load():
    fitted(data(), UmAUCModule(backbone(), 8, RankRegression()), max_epochs=1).trainer.save_checkpoint("saved.ckpt")
    with pytest.raises(InputError, match="load_from_checkpoint"):
        UmAUCModule.load_from_checkpoint("saved.ckpt", backbone=backbone())
    assert UmAUCModule.load_from_checkpoint("saved.ckpt", backbone=backbone(), method=RankRegression())(X).shape == (
        640,
    )


def test_lightnings_own_checkpoint_resumes_exactly():
    class Interrupt(Counter):
        def on_train_epoch_end(self, trainer, module):
            trainer.should_stop = trainer.current_epoch == 1

    fitted(data(), max_epochs=4, callbacks=[Interrupt()], enable_checkpointing=True)
    resumed = UmAUCModule(backbone(), 8)
    trainer(max_epochs=4).fit(resumed, data(), ckpt_path=next(Path("checkpoints").iterdir()))
    torch.testing.assert_close(resumed.state_dict(), fitted(data(), max_epochs=4).state_dict(), rtol=0, atol=0)


def test_a_trained_module_keeps_its_scores_and_duals_when_it_meets_data_again():
    module = fitted(data(), max_epochs=2)
    scores, alpha = module(X), module.method.minmax.alpha.clone()
    fitted(data(val_share=0.3), module, max_epochs=0)
    torch.testing.assert_close(module.method.minmax.alpha, alpha)
    fitted(BagDataModule.from_data(X, BAG // 2), module, max_epochs=0)
    assert module.scorer.heads.weight.shape == (1, 8)
    torch.testing.assert_close(module(X), scores)


def test_tensors_arrays_maps_and_datasets_train_alike_and_a_datasets_labels_go_unread():
    np.save("x.npy", X.numpy())
    mapped = np.load("x.npy", mmap_mode="r")
    assert data(mapped).bags.features.tensor.data_ptr() == mapped.ctypes.data
    expected = fitted(data(), max_epochs=1).state_dict()
    for x in (X.double().numpy(), mapped, TensorDataset(X), TensorDataset(X, LABEL)):
        torch.testing.assert_close(fitted(data(x), max_epochs=1).state_dict(), expected, rtol=0, atol=0)


def test_a_subclass_may_take_over_the_usual_hooks():
    class Mine(UmAUCModule):
        def configure_callbacks(self):
            return [WeightAveraging()]

        def on_train_batch_end(self, *arguments):
            pass

    assert roc_auc_score(LABEL, fitted(data(), Mine(backbone(), 8, average=1), max_epochs=3)(X).detach()) > 0.85


def test_a_callback_that_copies_the_module_finds_it_sized():
    plain = fitted(data(), UmAUCModule(backbone(), 8), max_epochs=2)
    averaged = fitted(data(), UmAUCModule(backbone(), 8), max_epochs=2, callbacks=[WeightAveraging()])
    assert not torch.equal(averaged(X), plain(X))


def test_the_datamodules_own_loaders_and_several_test_loaders():
    module, bags, run = UmAUCModule(backbone(), 8, bag_sizes=SIZES), data(), trainer(max_epochs=1)
    run.fit(module, bags.train_dataloader(), bags.val_dataloader())
    assert {"pairwise_risk", "held_out_bag_order_auc"} <= set(run.callback_metrics)
    with pytest.warns(UserWarning, match="used up its max_epochs"):
        run.fit(module, loader())
    tested = run.test(module, [DataLoader(TensorDataset(X, labels), 64) for labels in (LABEL, ~LABEL)], verbose=False)
    assert tested[0]["test_auc"] + tested[0]["test_auc/loader_1"] == pytest.approx(1)


def test_a_state_dict_needs_the_bag_sizes_and_says_so():
    trained = UmAUCModule(backbone(), 8)
    trainer(max_epochs=1).fit(trained, data())
    with pytest.raises(RuntimeError, match="Pass UmAUCModule the bag_sizes"):
        UmAUCModule(backbone(), 8).load_state_dict(trained.state_dict())
    loaded = UmAUCModule(backbone(), 8, bag_sizes=trained.hparams["bag_sizes"])
    loaded.load_state_dict(trained.state_dict())
    assert torch.equal(loaded(X), trained(X))


def test_lazy_layers_are_averaged_once_they_have_weights():
    lazy = nn.LazyLinear(8)
    with pytest.raises(InputError, match="lazy layers"):
        UmAUCModule(lazy, 8, average=1)
    lazy(X)
    module = UmAUCModule(lazy, 8, average=1)
    trainer(max_epochs=3).fit(module, data())
    assert roc_auc_score(LABEL, module(X)) > 0.9


def test_scoring_leaves_the_network_as_it_was():
    module = fitted(data(), UmAUCModule(backbone(nn.BatchNorm1d(8), nn.Dropout()), 8), max_epochs=1)
    module.scorer.backbone[2].eval()
    state = copy.deepcopy(module.state_dict())
    assert torch.equal(module(X), module(X))
    torch.testing.assert_close(module.state_dict(), state)
    assert [layer.training for layer in module.scorer.backbone] == [True, True, False, True]


@pytest.mark.parametrize(
    ("attempt", "phrase"),
    [
        (lambda: fitted(module=UmAUCModule(backbone(), 8)), "pass bag_sizes"),
        (lambda: fitted(module=UmAUCModule(backbone(), 8, bag_sizes=[9, 9])), "from 0 to 1; got 2"),
        (lambda: fitted(DataLoader(X, 64)), r"must give \(x, bag\)"),
        (lambda: fitted(module=UmAUCModule(backbone(), 8, "llp_vat_star", bag_sizes=SIZES)), "needs a BagDataModule"),
        (lambda: fitted(data(), UmAUCModule(backbone(), 8, "llp_vat_star"), precision="bf16-mixed"), "precision=32"),
        (lambda: fitted(data(), UmAUCModule(backbone(), 8, "um_ssc", priors=[0.9, 0.1])), "4 bags, but 2 priors"),
        (lambda: fitted(data(), UmAUCModule(backbone(), 8, "supervised")), "true labels"),
        (lambda: fitted(data(), UmAUCModule(backbone(), 7)), r"\(N, 7\) features, .* shape \(64, 8\)"),
        (lambda: fitted(data(), UmAUCModule(backbone(), 8, bag_sizes=[9, 9])), "Leave bag_sizes out"),
        (lambda: fitted(precision="bf16-true"), "bf16-mixed"),
        (lambda: UmAUCModule(backbone(), 8, "um_ssc"), "Pass priors"),
        (lambda: UmAUCModule(backbone(), 8, priors=PRIORS), "does not use priors"),
        (lambda: UmAUCModule(backbone(), 8, "umac"), "one of umauc,"),
        (lambda: UmAUCModule(backbone(), 8, {"name": "umauc", "speed": 1}), "speed"),
        (lambda: UmAUCModule(backbone(), 8, bag_sizes=[5, 0]), "at least 1"),
        (lambda: BagDataModule.from_data(X, BAG[:9]), "640 samples, but bag has 9"),
        (lambda: BagDataModule.from_data(X, BAG + 1), "Bag 0 has no rows"),
        (lambda: BagDataModule.from_data(X, PRIORS[BAG]), "whole number"),
        (lambda: data(val_share=0.001), "too few rows"),
        (lambda: trainer().test(UmAUCModule(backbone(), 8), loader()), "labels of 0 and of 1"),
    ],
)
def test_a_mistake_is_named(attempt, phrase):
    with pytest.raises(InputError, match=phrase):
        attempt()
