"""Where a run's figures go as it trains: always its folder, and Weights & Biases if asked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from umauc_lightning.runs.records import RunFolder

History = Sequence[Mapping[str, float]]


class Tracker:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    def epoch(self, history: History) -> None:
        self.folder.write_metrics(history)

    def finish(self, history: History, outcome: Mapping[str, Any], scores: np.ndarray, bag: np.ndarray) -> None:
        """``scores`` and ``bag`` are those of a sample of the training rows."""
        self.folder.write_metrics(history)  # A kill may have come between the last checkpoint and its row.


@contextmanager
def tracking(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> Iterator[Tracker]:
    if config["logger"]["name"] != "wandb":
        yield Tracker(folder)
        return
    from umauc_lightning.experiments.wandb_tracking import wandb_tracking  # Slow to import.

    with wandb_tracking(config, folder, sweep) as tracker:
        yield tracker
