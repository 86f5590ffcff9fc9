"""``last.ckpt``: written after every epoch, whole or not at all, and read without running code."""

import io
import pickle
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor, nn

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, check_format, require_writable
from umauc_lightning.migrations.checkpoints import upgrade_run
from umauc_lightning.training.callbacks import EpochCallback

CHECKPOINT_FORMAT = 3


class LastCheckpoint(ModelCheckpoint, EpochCallback):
    """Lightning's schedule, for one file. It also remembers that a callback has ended the run."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.parent, path.stem, save_on_train_epoch_end=True, enable_version_counter=False)

    def state_dict(self) -> dict[str, Any]:
        return {}  # The paths in it would be wrong once the folder has moved.

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["stopped"] = trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint["stopped"]


class AtomicCheckpointIO(TorchCheckpointIO):
    """``origin`` goes into every checkpoint, to say which run it is of."""

    def __init__(self, origin: Mapping[str, Any] | None = None) -> None:
        self.origin = origin

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint({**checkpoint, "origin": self.origin}, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path), remedy="Delete it to train this run afresh.")


def write_checkpoint(checkpoint: Mapping[str, Any], path: Path) -> None:
    content = io.BytesIO()  # Torch's own file writer would hide the cause of a failure, such as a full disk.
    torch.save({**checkpoint, "format_version": CHECKPOINT_FORMAT}, content)
    require_writable(path.parent)
    with atomic_file(path) as partial:
        partial.write_bytes(content.getbuffer())


def read_checkpoint(path: Path, remedy: str) -> dict[str, Any]:
    """In today's format, and poised at the start of the next epoch."""
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():  # Torch writes checksums, but does not read them.
                raise zipfile.BadZipFile(damaged)
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, OSError, EOFError, KeyError, ValueError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise InputError(f"The checkpoint {path} is damaged. {remedy}") from error
    if isinstance(content, dict) and "state_dict" in content and "format_version" not in content:
        raise InputError(f"The checkpoint {path} was not written by this command. {remedy}")
    checkpoint = check_format(content, CHECKPOINT_FORMAT, path)
    if "loops" not in checkpoint or "optimizer_states" not in checkpoint:
        raise InputError(f"The checkpoint {path} holds weights alone, which training cannot go on from.")
    epochs = checkpoint["loops"]["fit_loop"]["epoch_progress"]["total"]
    if epochs["processed"] < epochs["started"]:
        raise InputError(f"The checkpoint {path} was saved in mid-epoch, and a run goes on from whole ones. {remedy}")
    upgrade_run(checkpoint)
    _close_the_epoch(checkpoint["loops"]["fit_loop"])
    return checkpoint


def _close_the_epoch(loop: dict[str, Any]) -> None:
    """With ``max_steps``, Lightning would re-enter the saved epoch, and end it a second time."""
    for counts in loop["epoch_progress"].values():
        counts.update(dict.fromkeys(counts, counts["processed"]))
    for name in ("epoch_loop.batch_progress", "epoch_loop.val_loop.batch_progress"):
        loop[name]["current"] = dict.fromkeys(loop[name]["current"], 0)
        loop[name]["total"] = dict.fromkeys(loop[name]["total"], loop[name]["total"]["processed"])
        loop[name]["is_last_batch"] = False


def make_room_for(state: Mapping[str, Tensor], method: nn.Module, parameters: Collection[str]) -> None:
    """Give ``method`` each tensor of ``state`` that it lacks, or has in another shape. Bare modules hold them."""
    present = method.state_dict()
    for name, tensor in state.items():
        if name in present and present[name].shape == tensor.shape:
            continue
        *path, leaf = name.split(".")
        owner = method
        for part in path:
            if not isinstance(getattr(owner, part, None), nn.Module):
                setattr(owner, part, nn.Module())
            owner = getattr(owner, part)
        if hasattr(owner, leaf):
            delattr(owner, leaf)
        blank = torch.empty_like(tensor, device="cpu")
        if name in parameters:
            owner.register_parameter(leaf, nn.Parameter(blank))
        else:
            owner.register_buffer(leaf, blank)
