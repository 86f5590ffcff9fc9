"""The logger behind a run's ``metrics.csv``."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.loggers.logger import rank_zero_experiment
from lightning.pytorch.utilities import rank_zero_only

from umauc_lightning.training.callbacks import History, Row


class EpochLogger(Logger):
    """Hands ``write`` the whole history whenever it has grown.

    Lightning's CSVLogger would write a row for each call and not each epoch, and wipe the file when a run resumes.
    """

    name = ""
    version = ""

    def __init__(self, folder: Path, history: History, write: Callable[[Sequence[Row]], None]) -> None:
        super().__init__()
        self.folder, self.history, self.write = folder, history, write
        self._rows_written = 0

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    @property
    @rank_zero_experiment
    def experiment(self) -> "EpochLogger":
        """Other ranks have no logger but this, and get Lightning's stand-in, which takes any call."""
        return self

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """They are in ``result.json``."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.history.extra |= metrics

    @rank_zero_only
    def save(self) -> None:
        if len(self.history.rows) > self._rows_written:
            self._rows_written = len(self.history.rows)
            self.write(self.history.rows)
