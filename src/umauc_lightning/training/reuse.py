"""A Trainer that goes from one fit to the next keeps its count of epochs, and its callbacks."""

import warnings

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import EarlyStopping

from umauc_lightning.training.meter import HELD_OUT_AUC


def warn_if_used_up(trainer: Trainer) -> None:
    if 0 < (trainer.max_epochs or 0) <= trainer.current_epoch:
        warnings.warn("This Trainer has used up its max_epochs, so nothing is trained. Make a new one.", stacklevel=1)


def excuse_early_stopping(trainer: Trainer) -> list[EarlyStopping]:
    """Let a fit with no validation data go on. Returns the callbacks that are to be made strict again."""
    if trainer.current_epoch == 0 or trainer.val_dataloaders:
        return []
    excused = [one for one in trainer.early_stopping_callbacks if one.monitor == HELD_OUT_AUC and one.strict]
    for stopper in excused:
        warnings.warn("This fit has no validation data, so EarlyStopping cannot stop it.", stacklevel=1)
        stopper.strict = False
    return excused
