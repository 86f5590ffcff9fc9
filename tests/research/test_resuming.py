import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lightning.pytorch import Callback

from helpers import (
    SMALL,
    TRAIN,
    assert_refused,
    epoch_seconds,
    interrupt_after,
    records,
    run_folders,
    train,
    umauc,
    wait_for,
    weights,
)
from umauc_lightning.research.records import folder as record_module

WATCHED = ["epochs=5", *SMALL, "accelerator=cpu", "method._target_=plugins.Watched", "method.stages=[0.3,0.7]"]


@pytest.mark.release
def test_a_killed_run_resumes_to_exactly_the_weights_of_an_unbroken_one(monkeypatch):
    Path("hold").touch()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "HOLD_FILE": "hold"}
    with subprocess.Popen([*TRAIN, *WATCHED], env=environment) as job:
        try:
            wait_for(Path("hold.reached").exists)
            assert "running: 1" in umauc("status", "runs").text
            monkeypatch.setattr(record_module, "_LOCK_WAIT_SECONDS", 0)
            assert_refused(train(*WATCHED), "Another process")
            job.kill()
        finally:
            Path("hold").unlink()
    assert "stopped: 1" in umauc("status", "runs").text
    assert 0 < len(epoch_seconds()) < 5
    timed = epoch_seconds()
    assert "Resuming" in train(*WATCHED).text
    assert epoch_seconds()[: len(timed)] == timed  # So they were not trained again.
    train(*WATCHED, "output_dir=unbroken")
    assert weights() == weights("unbroken")
    assert len(epoch_seconds()) == 5


class Signalling(Callback):
    """Sends $STOP_SIGNAL to its own process in the middle of the second epoch."""

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        if trainer.global_step == 7 and "STOP_SIGNAL" in os.environ:
            signal.raise_signal(int(os.environ["STOP_SIGNAL"]))


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_ends_a_run_with_its_exit_code_and_it_resumes_exactly(stop, code, monkeypatch):
    settings = ["epochs=3", *SMALL, f"+callbacks.it._target_={__name__}.Signalling"]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    with monkeypatch.context() as patch:
        patch.setenv("STOP_SIGNAL", str(stop.value))
        assert train(*settings).code == code
    signal.signal(signal.SIGINT, previous)
    assert "Resuming" in train(*settings).text
    train(*settings, "output_dir=unbroken")
    assert weights() == weights("unbroken")


@pytest.mark.release
@pytest.mark.parametrize("method", ["llp_vat", "umauc_plus"])
def test_a_method_with_state_of_its_own_resumes_exactly_even_twice_and_after_its_last_epoch(method):
    settings = [f"method={method}", "epochs=4", "accelerator=cpu", *SMALL]
    interrupt_after(2, settings)
    timed = epoch_seconds()
    interrupt_after(4, settings)
    train(*settings)
    assert epoch_seconds()[: len(timed)] == timed != []
    train(*settings, "output_dir=unbroken")
    assert weights() == weights("unbroken")
    assert len(epoch_seconds()) == 4


@pytest.mark.release
def test_a_run_that_stopped_early_trains_no_further_when_resumed():
    settings = ["selection=held_out", "selection.patience=1", "prior=concentrated", "accelerator=cpu"]  # It overfits.
    train(*settings, "output_dir=unbroken")
    (unbroken,) = records("unbroken")
    assert unbroken["selected_epoch"] + 1 == unbroken["epochs_run"] < 150
    interrupt_after(unbroken["epochs_run"], settings)
    train(*settings)
    assert records()[0]["epochs_run"] == unbroken["epochs_run"]
    assert weights() == weights("unbroken")


def test_a_damaged_checkpoint_is_named_and_a_damaged_record_rebuilt():
    settings = ["epochs=2", *SMALL]
    train(*settings)
    (folder,), before = run_folders(), weights()
    (folder / "result.json").write_text("{")
    assert train(*settings).code == 0
    assert (records()[0]["status"], weights()) == ("finished", before)
    (folder / "result.json").unlink()
    (folder / "last.ckpt").write_bytes((folder / "last.ckpt").read_bytes()[:999])
    assert_refused(train(*settings), "last.ckpt is damaged")


@pytest.mark.release
def test_a_checkpoint_with_a_block_of_zeros_does_not_resume_to_other_weights():
    interrupt_after(1, ["epochs=2"])
    path = run_folders()[0] / "last.ckpt"
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    path.write_bytes(content)
    assert_refused(train("epochs=2"), "last.ckpt is damaged")


@pytest.mark.release
def test_a_finished_run_that_has_lost_its_model_or_its_figures_gets_them_back():
    settings = ["epochs=2", *SMALL]
    train(*settings)
    (folder,), (record,), before = run_folders(), records(), weights()
    shutil.rmtree(folder / "model")
    assert "1 to launch" in train("-m", *settings).text
    assert weights() == before
    (folder / "result.json").write_text(json.dumps(record | {"test_auc": "high"}))
    assert "Resuming" in train(*settings).text
    assert records()[0]["test_auc"] == record["test_auc"]
    shutil.rmtree(folder / "model")
    (folder / "last.ckpt").write_text("cut")
    assert_refused(train(*settings), "last.ckpt is damaged")
    assert records()[0]["status"] == "finished"


@pytest.mark.release
def test_a_full_disk_gets_a_message_and_keeps_the_last_checkpoint(monkeypatch):
    settings = ["epochs=3", *SMALL]
    interrupt_after(1, settings)

    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", refuse)
        result = train(*settings)
    assert (result.code, "No space left" in result.text, "Traceback" in result.text) == (1, True, False)
    assert "Resuming" in train(*settings).text


@pytest.mark.parametrize(("command", "arguments"), [(train, ["epochs=1", *SMALL]), (umauc, ["example"])])
def test_sigterm_in_mid_write_leaves_no_partial_file(command, arguments, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(signal.SIGTERM))
    assert command(*arguments).code == 143
    assert not list(Path().rglob("*.partial"))
