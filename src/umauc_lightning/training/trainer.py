"""The Trainer that `fit` uses, and the process-wide settings that it runs under."""

import inspect
import logging
import os
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from typing import Any

import torch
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
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from umauc_lightning.errors import InputError, require_integer, require_number
from umauc_lightning.training.callbacks import restore_handler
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
    "limit_test_batches": "all the test samples are scored",
    "limit_predict_batches": "a run predicts nothing",
    "val_check_interval": "the held-out rows are scored after every epoch",
    "check_val_every_n_epoch": "the held-out rows are scored after every epoch",
    "enable_autolog_hparams": "loggers are given the whole config",
}
_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true", "ddp_find_unused_parameters_false")
_CHATTY_LOGGERS = ("lightning.pytorch.utilities", "lightning.pytorch.accelerators", "lightning.fabric")
_EXPECTED_WARNINGS = (
    "Checkpoint directory .* exists",
    ".*available but not used",
    ".*LeafSpec",
    "You're resuming from a checkpoint that ended before",
    "Total length of `list` across ranks is zero",
    "Be aware that when using `ckpt_path`",
    "The dirpath has changed",
)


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


@contextmanager
def training_process(device: torch.device, threads: int | None) -> Iterator[None]:
    """What `fit` sets, and what a Trainer sets and leaves behind."""
    with ExitStack() as restore:
        restore.enter_context(torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else []))
        restore.enter_context(_quiet_lightning())
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(torch.set_flush_denormal, False)
        restore.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        restore.callback(_restore_determinism, torch.are_deterministic_algorithms_enabled(), os.environ.copy())
        restore.callback(setattr, rank_zero_only, "rank", rank_zero_only.rank)  # type: ignore[attr-defined]
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(restore_handler, number, signal.getsignal(number))
        if device.type == "cuda":
            restore.callback(torch.cuda.set_device, torch.cuda.current_device())
            _reconcile_tf32_flags()
        torch.set_num_threads(threads or torch.get_num_threads())
        torch.set_flush_denormal(True)  # Decayed weights turn denormal, and slow some CPUs many times over.
        yield


def _reconcile_tf32_flags() -> None:
    """Lightning reads torch's older flag, which raises where only the newer one was set. No precision changes."""
    try:
        torch.get_float32_matmul_precision()
    except RuntimeError:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips go. What users' own callbacks and profilers have to say stays."""
    with warnings.catch_warnings(), ExitStack() as restore:
        warnings.filterwarnings("ignore", category=PossibleUserWarning)
        for message in _EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        for logger in map(logging.getLogger, _CHATTY_LOGGERS):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield


def _restore_determinism(deterministic: bool, environment: dict[str, str]) -> None:
    if torch.are_deterministic_algorithms_enabled() != deterministic:
        torch.use_deterministic_algorithms(deterministic)
    if "CUBLAS_WORKSPACE_CONFIG" not in environment:
        os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)
