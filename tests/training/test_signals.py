"""SIGTERM belongs to whoever calls `fit`. tests/research has it with submitit's handlers, and whole commands."""

import signal

import pytest
from lightning.pytorch import Callback
from tiny_runs import tiny_plan

from umauc_lightning import TrainingError
from umauc_lightning.methods.umauc import UmAUC
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.fit import fit
from umauc_lightning.training.options import Recipe


@pytest.fixture
def received():
    numbers = []
    before = signal.signal(signal.SIGTERM, lambda number, frame: numbers.append(number))
    yield numbers
    signal.signal(signal.SIGTERM, before)


def terminate(*arguments):
    signal.raise_signal(signal.SIGTERM)


def two_epochs(*callbacks):
    return fit(tiny_plan().simulation.drawn, UmAUC(), tiny_plan().architecture, Recipe(epochs=2), callbacks=callbacks)


def test_training_goes_on_where_the_callers_handler_lets_it(received):
    class Terminate(Callback):
        on_train_epoch_start = terminate

    assert (len(two_epochs(Terminate()).history), len(received)) == (2, 2)


def test_a_signal_that_lightning_catches_as_training_starts_is_no_success(received, monkeypatch):
    load = BagDataModule.train_dataloader
    monkeypatch.setattr(BagDataModule, "train_dataloader", lambda data: terminate() or load(data))
    with pytest.raises(TrainingError, match="SIGTERM"):
        two_epochs()
    assert received
