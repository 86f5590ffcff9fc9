"""What a researcher would write outside the package."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch import Callback
from torch.nn import functional

from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc import UmAUC
from umauc_lightning.networks.backbone import Backbone
from umauc_lightning.simulation.datasets import SampleSet, digits, from_datasets


class RankRegression(Method):
    def __init__(self, lr=0.1):
        super().__init__()
        self.lr = lr

    def loss(self, scorer, batch, teacher):
        return functional.mse_loss(scorer.logits(batch.features)[:, 0], batch.surrogate.mean(1))

    def optimizer(self, scorer):
        return torch.optim.Adam(scorer.parameters(), self.lr)


class RowMeans(Backbone):
    def __init__(self, input_shape):
        super().__init__()
        self.width = input_shape[1]

    def forward(self, x):
        return x.mean((1, 3))


def stripes(store, rows=600):
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=rows)
    pictures = rng.integers(100, size=(rows, 6, 6), dtype=np.uint8)
    pictures[classes == 1, 2] += 100
    return SampleSet(pictures[100:], classes[100:], pictures[:100], classes[:100])


class Watched(UmAUC):
    """Um-AUC that waits in mid-epoch while $HOLD_FILE exists, and shows each rank's state if asked."""

    def schedule(self, optimizer, step):
        super().schedule(optimizer, step)
        hold = Path(os.environ.get("HOLD_FILE", "no-such-file"))
        if step.index == 12 and hold.exists():
            hold.with_suffix(".reached").touch()
            while hold.exists():
                time.sleep(0.02)
        if "RANK_STATES" in os.environ:
            self.live = [param for group in optimizer.param_groups for param in group["params"]]

    def estimated_priors(self):
        if "RANK_STATES" in os.environ:
            torch.save([param.detach() for param in self.live], f"rank{torch.distributed.get_rank()}.pt")


class Crashing(UmAUC):
    def schedule(self, optimizer, step):
        if step.index == 7:
            raise ZeroDivisionError("a bug in the method")


class Counter(Callback):
    """Logs how many batches it has seen, and how many steps the Trainer has counted."""

    batches = 0

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.batches += 1

    def on_train_epoch_end(self, trainer, module):
        module.log_dict({"batches": float(self.batches), "steps": float(trainer.global_step)})
        if trainer.current_epoch == 0:
            module.log("once", 1.0)


class Diagnosed(UmAUC):
    def diagnostics(self):
        return {"largest_alpha": self.minmax.alpha.max()}


class Digits(torch.utils.data.Dataset):
    """As torchvision's are: (C, H, W) floats and a class id. It leaves a mark of each process that reads it."""

    shift = 0

    def __init__(self, split):
        whole = digits(None)
        self.pixels, self.targets = getattr(whole, f"x_{split}")[:600], getattr(whole, f"y_{split}")[:600]

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        Path(f"read_by_{os.getpid()}").touch()
        return torch.from_numpy(self.pixels[index]).permute(2, 0, 1) / 16, self.targets[index] + self.shift


def digits_as_datasets(store):
    return from_datasets(store, Digits("train"), Digits("test"))
