"""The Trainer that `fit` uses."""

import inspect
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from umauc_lightning.errors import InputError, require_integer, require_number
from umauc_lightning.training.checkpoints import AtomicCheckpointIO
from umauc_lightning.training.options import Hardware

REFUSALS = (MisconfigurationException, ValueError, TypeError)  # How Lightning's constructors say no.
_NOT_FOR_USERS = {
    "logger": "choose one with `logger`",
    "callbacks": "add them under `callbacks`",
    "default_root_dir": "set output_dir",
    "enable_checkpointing": "a run needs its checkpoint to resume",
    "barebones": "a run needs its checkpoint and its metrics",
    "plugins": "a run has its own, for its checkpoint and its cluster",
    "use_distributed_sampler": "the batches are already shared out among the devices",
    "overfit_batches": "use trainer.limit_train_batches",
    "limit_val_batches": "set selection.share",
    "val_check_interval": "the held-out rows are scored after every epoch",
    "check_val_every_n_epoch": "the held-out rows are scored after every epoch",
    "enable_autolog_hparams": "loggers are given the whole config",
}
_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false")


class _SrunEnvironment(SLURMEnvironment):
    """`find_processes` has checked the tasks that run. Lightning checks those allocated, and refuses ``--ntasks``."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        pass


def build_trainer(
    epochs: int,
    hardware: Hardware,
    arguments: Mapping[str, Any],
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    origin: Mapping[str, Any] | None = None,
) -> Trainer:
    """``arguments`` are the user's further ones. It sets what is global, so call it within `training_process`."""
    _check_arguments(arguments)
    is_cuda = hardware.device.type == "cuda"
    rank_zero_only.rank = hardware.processes.rank  # type: ignore[attr-defined]  # It goes by SLURM_PROCID otherwise.
    ours: dict[str, Any] = {
        "accelerator": hardware.device.type,
        "devices": [hardware.device.index] if is_cuda and hardware.devices == 1 else hardware.devices,
        "num_nodes": hardware.processes.nodes,
        "strategy": "ddp" if hardware.world_size > 1 else "auto",
        "precision": "bf16-mixed" if hardware.precision == "bf16" else "32-true",
        "max_epochs": epochs,
        "callbacks": list(callbacks),
        "logger": list(loggers) or False,
        "plugins": [_environment(hardware), AtomicCheckpointIO(origin)],
        "benchmark": True if is_cuda and not arguments.get("deterministic") else None,
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_model_summary": False,
        "enable_autolog_hparams": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
    }
    try:
        return Trainer(**ours | dict(arguments))
    except REFUSALS as error:
        given = " ".join(f"trainer.{name}={value}" for name, value in arguments.items())
        raise InputError(f"Lightning refused {given or 'the callbacks'}: {error}") from error


def _check_arguments(arguments: Mapping[str, Any]) -> None:
    known = inspect.signature(Trainer).parameters
    for name in arguments:
        if name in _NOT_FOR_USERS:
            raise InputError(f"trainer.{name} cannot be set: {_NOT_FOR_USERS[name]}.")
        if name not in known:
            hint = "".join(f" Did you mean trainer.{close}?" for close in get_close_matches(name, known, 1))
            raise InputError(f"Lightning's Trainer has no argument {name!r}.{hint}")
    if arguments.get("strategy", "auto") not in _STRATEGIES:
        raise InputError(f"trainer.strategy must be one of {', '.join(_STRATEGIES)}.")
    if "gradient_clip_algorithm" in arguments and not arguments.get("gradient_clip_val"):
        raise InputError("trainer.gradient_clip_algorithm needs trainer.gradient_clip_val.")
    require_number("trainer.gradient_clip_val", arguments.get("gradient_clip_val", 0), "[0, inf)")
    require_integer("trainer.accumulate_grad_batches", arguments.get("accumulate_grad_batches", 1), 1)
    if arguments.get("max_steps", -1) != -1:
        require_integer("trainer.max_steps", arguments["max_steps"], 1)
    if arguments.get("limit_train_batches") == 0:
        raise InputError("trainer.limit_train_batches=0 would train nothing.")
    if not isinstance(arguments.get("max_time", ""), str | dict):
        raise InputError("trainer.max_time must be days:hours:minutes:seconds, as in 00:02:30:00.")


def _environment(hardware: Hardware) -> ClusterEnvironment:
    if hardware.processes.starter == "torchrun":
        return TorchElasticEnvironment()
    if hardware.processes.starter == "srun":
        return _SrunEnvironment(auto_requeue=False)  # submitit owns requeueing.
    return LightningEnvironment()
