"""`trainer.*`, `callbacks`, `logger` and `ckpt_path`: each setting is applied or refused."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import torch

from helpers import ROOT, SMALL, assert_refused, interrupt_after, metrics, records, run_folders, train, umauc, weights
from umauc_lightning import BagDataModule, UmAUCModule
from umauc_lightning.training.callbacks import History

QUICK = [*SMALL, "epochs=2"]  # Five steps an epoch.
COUNTER = "+callbacks.counter._target_=plugins.Counter"


def succeed(*arguments):
    result = train(*arguments)
    assert result.code == 0, result.text
    return result.text


def checkpoint(root="runs"):
    return torch.load(run_folders(root)[0] / "last.ckpt", weights_only=True)


def test_the_command_trains_the_public_classes_and_names_its_device(monkeypatch):
    seen = []
    monkeypatch.setattr(History, "on_fit_end", lambda self, trainer, module: seen.extend([module, trainer.datamodule]))
    assert "Device: cpu" in succeed(*QUICK)
    assert list(map(type, seen)) == [UmAUCModule, BagDataModule]
    assert ",".join(metrics()[0]) == "epoch,train_seconds,loss,train_bag_order_auc,pairwise_risk,a,b,alpha,test_auc"


def test_a_callback_sees_every_batch_logs_to_the_metrics_and_changes_no_weight():
    succeed(*QUICK, COUNTER)
    assert [(row["batches"], row["steps"]) for row in metrics()] == [("5.0", "5.0"), ("10.0", "10.0")]
    assert [row["once"] for row in metrics()] == ["1.0", ""]
    succeed(*QUICK, "output_dir=unwatched")
    assert weights() == weights("unwatched")


@pytest.mark.release
@pytest.mark.parametrize(
    ("setting", "steps"),
    [
        ("+trainer.max_steps=7", 7),
        ("trainer.accumulate_grad_batches=2", 6),
        ("trainer.limit_train_batches=2", 4),
    ],
)
def test_the_trainer_takes_the_steps_that_it_is_told_to(setting, steps):
    succeed(*QUICK, setting)
    assert checkpoint()["global_step"] == steps
    assert setting in records()[0]["variant"]


@pytest.mark.release
def test_clipping_changes_the_weights():
    succeed(*QUICK, "+trainer.gradient_clip_val=0.01")
    succeed(*QUICK, "output_dir=unclipped")
    assert weights() != weights("unclipped")


def test_a_fast_dev_run_takes_one_step_every_time():
    for _ in range(2):
        assert "skipped" not in succeed(*SMALL, "trainer.fast_dev_run=true", "selection=held_out", COUNTER)
    assert [row["steps"] for row in metrics()] == ["1.0"]
    assert_refused(umauc("report", "runs"), "it is a fast_dev_run")


@pytest.mark.release
def test_a_run_that_takes_no_step_is_no_result():
    assert (train(*QUICK, "trainer.max_time=00:00:00:00").code, records()[0]["status"]) == (1, "failed")


@pytest.mark.release
def test_an_epoch_that_max_steps_cuts_short_is_judged_too():
    succeed("backbone=linear", "callbacks=early_stopping", "trainer.max_steps=7")
    assert (records()[0]["selected_epoch"], bool(metrics()[1]["held_out_bag_order_auc"])) == (2, True)


@pytest.mark.release
def test_the_profiler_reports_and_determinism_is_given_back(caplog):
    logger = logging.getLogger("lightning.pytorch.profilers")
    logger.addHandler(caplog.handler)
    succeed(*QUICK, "trainer.profiler=simple", "trainer.deterministic=true")
    logger.removeHandler(caplog.handler)
    assert "run_training_batch" in caplog.text
    assert "profiler" not in records()[0]["variant"]
    assert not torch.are_deterministic_algorithms_enabled()


def test_the_trainers_name_for_one_of_our_keys_gives_the_same_run():
    succeed(*SMALL, "+trainer.max_epochs=1", "trainer.precision=32", "trainer.accelerator=cpu")
    assert (len(metrics()), records()[0]["variant"]) == (1, "backbone.depth=2 backbone.width=16 trainer.precision=32")
    assert "skipped" in succeed(*SMALL, "epochs=1")


@pytest.mark.release
def test_the_callbacks_in_conf():
    succeed(
        *SMALL,
        "callbacks=early_stopping",
        "callbacks.early_stopping.patience=1",
        "+callbacks.early_stopping.min_delta=1",
    )
    assert records()[0]["epochs_run"] == 2
    succeed(*QUICK, "callbacks=learning_rate", "method.stages=[0.25]", "output_dir=rates")
    assert [float(row["lr-PESG/pg1"]) for row in metrics("rates")] == pytest.approx([0.1, 0.01])


@pytest.mark.release
def test_tensorboard_gets_each_epochs_figures_at_its_true_step():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    succeed(*QUICK, "logger=tensorboard", "selection=held_out")
    events = EventAccumulator(str(run_folders()[0] / "tensorboard")).Reload()
    for name in ("alpha", "held_out_bag_order_auc", "test_auc"):
        assert [event.step for event in events.Scalars(name)] == [4, 8]
        assert [event.value for event in events.Scalars(name)] == pytest.approx([float(row[name]) for row in metrics()])
    assert "skipped" in succeed(*QUICK, "selection=held_out")


@pytest.mark.release
def test_callbacks_and_a_logger_from_a_users_own_config():
    for group, text in {
        "callbacks": "all:\n  _target_: lightning.pytorch.callbacks.ModelCheckpoint\n  save_top_k: -1\n",
        "logger": "_target_: lightning.pytorch.loggers.CSVLogger\nname: mine\n",
    }.items():
        Path("own", group).mkdir(parents=True)
        Path("own", group, "own.yaml").write_text(text)
    succeed("--config-dir", "own", "callbacks=own", "logger=own", *QUICK)
    (folder,) = run_folders()
    assert len(list(folder.glob("mine/version_0/checkpoints/*.ckpt"))) == 2
    assert "alpha" in (folder / "mine/version_0/metrics.csv").read_text()


@pytest.mark.release
def test_a_tensor_from_diagnostics_is_logged_as_a_number():
    succeed(*QUICK, "method._target_=plugins.Diagnosed")
    assert 3 < float(metrics()[0]["largest_alpha"]) < 5


STOPPER = "+callbacks.x._target_=lightning.pytorch.callbacks.EarlyStopping"


@pytest.mark.release
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("+trainer.max_step=3", "Did you mean trainer.max_steps?"),
        ("+trainer.enable_checkpointing=false", "needs its checkpoint"),
        ("+trainer.strategy=fsdp", "trainer.strategy must be"),
        ("trainer.profiler=best", "Lightning refused trainer.profiler=best"),
        ("trainer.gradient_clip_val=-1", "in [0, inf)"),
        ("trainer.gradient_clip_algorithm=value", "needs trainer.gradient_clip_val"),
        ("trainer.max_steps=2.5", "a whole number"),
        ("trainer.max_time=5", "days:hours"),
        ("+trainer.limit_test_batches=1", "all the test samples"),
        ("+trainer.limit_val_batches=0", "selection.share"),
        ("logger=[wandb,tensorboard]", "one logger"),
        ("trainer.max_epochs=1 epochs=2", "one setting"),
        ("trainer.precision=16-mixed", "float32 or bf16"),
        ("trainer.num_nodes=2", "srun or torchrun"),
        ("+callbacks.x._target_=does.not.Exist", "Cannot load callbacks.x._target_"),
        ("+callbacks.x._target_=torch.nn.ReLU", "must give a lightning.pytorch.Callback"),
        ("+callbacks.x.patience=3", "needs a _target_"),
        (f"{STOPPER} +callbacks.x.monitor=test_auc", "hidden labels"),
        (f"{STOPPER} +callbacks.x.monitor=held_out_bag_order_auc", "selection=held_out"),
        (f"{STOPPER} +callbacks.x.monitor=loss +callbacks.x.mode=up", "`callbacks.x` was refused"),
        ("logger.name=mlflow", "needs a _target_"),
        ("+ckpt_path=absent.ckpt", "absent.ckpt does not exist"),
        ("seed=99999999999999999999999", "below 2**64"),
    ],
)
def test_a_setting_that_cannot_be_applied_is_refused_before_anything_is_written(arguments, phrase):
    assert_refused(train(*arguments.split()), phrase)
    assert not Path("runs").exists()


@pytest.mark.release
def test_stopping_on_a_figure_that_is_not_logged_names_those_that_are():
    assert_refused(train(*QUICK, *STOPPER.split(), "+callbacks.x.monitor=val_loss"), "val_loss", "pairwise_risk")


def test_no_callback_is_shown_a_figure_that_rests_on_labels(monkeypatch):
    shown = set()
    monkeypatch.setattr(History, "on_train_end", lambda self, trainer, module: shown.update(trainer.callback_metrics))
    succeed(*QUICK)
    assert "alpha" in shown
    assert "test_auc" not in shown


@pytest.mark.release
@pytest.mark.parametrize("watched", [[COUNTER], ["trainer.max_steps=99"]], ids=["callback", "max_steps"])
def test_more_epochs_give_the_weights_of_a_run_that_had_them_from_the_start(watched):
    settings = [*SMALL, "method=um_ssc", "selection=held_out", "average=1"]  # Its schedule does not span the run.
    succeed(*settings, "epochs=2", "output_dir=short")
    (short,), before = run_folders("short"), weights("short")
    succeed(*settings, "epochs=4", f"ckpt_path={short / 'last.ckpt'}", *watched)
    succeed(*settings, "epochs=4", "output_dir=long")
    assert weights() == weights("long") != weights("short") == before
    assert [row["train_seconds"] for row in metrics()[:2]] == [row["train_seconds"] for row in metrics("short")]
    assert [row["epoch"] for row in metrics()] == ["1", "2", "3", "4"]


@pytest.mark.release
def test_a_continued_run_follows_its_new_schedule_and_learning_rate_and_resumes_on_its_own():
    succeed(*QUICK, "method.stages=[0.5,0.8]", "output_dir=short")
    assert checkpoint("short")["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(0.001)
    shutil.copy(run_folders("short")[0] / "last.ckpt", "alone.ckpt")
    longer = [*SMALL, "method.stages=[0.5,0.8]", "epochs=20", "ckpt_path=alone.ckpt"]
    for rate in (0.1, 0.3):
        interrupt_after(3, [*longer, f"method.lr={rate}", f"output_dir=at{rate}"])
        assert checkpoint(f"at{rate}")["optimizer_states"][0]["param_groups"][0]["lr"] == pytest.approx(rate)
    shutil.copy(run_folders("at0.3")[0] / "last.ckpt", "alone.ckpt")
    assert_refused(train(*longer, "output_dir=at0.1"), "another checkpoint")
    Path("alone.ckpt").unlink()
    assert "Resuming" in succeed(*longer, "output_dir=at0.1")


@pytest.mark.release
def test_a_released_run_is_given_more_epochs():
    (old,) = (ROOT / "tests/samples/v1/interrupted").iterdir()
    settings = ["method=umauc_plus", "m=4", "batch_size=128", "backbone.width=4", "backbone.depth=2"]
    succeed(*settings, "epochs=4", f"ckpt_path={old}")
    assert records()[0]["epochs_run"] == 4


@pytest.mark.release
def test_a_checkpoint_of_another_kind_of_run_is_refused(npz, images):
    succeed(*QUICK, "output_dir=first")
    start = f"ckpt_path={run_folders('first')[0] / 'last.ckpt'}"
    for setting, phrase in (
        ("epochs=2", "has had 2 epochs"),
        ("trainer.max_steps=10", "has taken 10 steps"),
        ("seed=1", "'seed=0'"),
        ("method=supervised", "'method=umauc'"),
        ("backbone.depth=3", "'backbone.depth=2'"),
        (f"dataset.file={npz(x_train=images.x_train[::-1])}", "other data"),
    ):
        assert_refused(train(*SMALL, "epochs=4", start, setting), phrase)
    Path("notes.ckpt").write_text(json.dumps("not a checkpoint"))
    assert_refused(train(*SMALL, "ckpt_path=notes.ckpt"), "damaged")
    assert not Path("runs").exists()
