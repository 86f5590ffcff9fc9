"""Rank individuals from nothing but the order of their groups."""

from importlib import import_module
from importlib.metadata import version
from typing import Any

from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.migrations.paths import let_old_pickles_import

let_old_pickles_import()

__version__ = version("umauc-lightning")
__all__ = ["BagDataModule", "InputError", "TrainingError", "UmAUCModule", "UmAUCRanker", "__version__", "load"]

# Imported on first use, so that `umauc --help` and the reports don't wait for torch.
_LAZY = {
    "BagDataModule": "umauc_lightning.training.datamodule",
    "UmAUCModule": "umauc_lightning.training.module",
    "UmAUCRanker": "umauc_lightning.analyst.ranker",
    "load": "umauc_lightning.model.trained",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
