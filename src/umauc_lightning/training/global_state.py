"""Settings that are global to the process. Each is set for a while, and the caller's is given back."""

import logging
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_only
from lightning.pytorch.utilities.warnings import PossibleUserWarning

_CHATTY_LOGGERS = ("lightning.pytorch.utilities", "lightning.pytorch.accelerators", "lightning.fabric")
_CUDNN: Any = torch.backends.cudnn
_TF32_BACKENDS = (torch.backends.cuda.matmul, _CUDNN.conv, _CUDNN.rnn)
_EXPECTED_WARNINGS = (
    "Checkpoint directory .* exists",
    ".*available but not used",
    ".*LeafSpec",
    "You're resuming from a checkpoint that ended before",
    "Total length of `list` across ranks is zero",
    "Be aware that when using `ckpt_path`",
    "The dirpath has changed",
)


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
            restore.callback(_restore_handler, number, signal.getsignal(number))
        if device.type == "cuda":
            restore.callback(torch.cuda.set_device, torch.cuda.current_device())
            _reconcile_tf32_flags()
        torch.set_num_threads(threads or torch.get_num_threads())
        torch.set_flush_denormal(True)  # Decayed weights turn denormal, and slow some CPUs many times over.
        yield


def seed_generators(seed: int, device: torch.device) -> None:
    """The CPU's and the current card's. ``torch.manual_seed`` would reach all cards, even those not yet in use."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def without_tf32(wanted: bool) -> Iterator[None]:
    """A card may round the float32 input of a convolution or a matrix product to TF32, and lose a tiny perturbation."""
    with ExitStack() as restore:
        # Not `allow_tf32`, which raises once anybody has set these.
        for backend in _TF32_BACKENDS if wanted else ():
            restore.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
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


def _restore_handler(number: int, handler: object) -> None:
    if signal.getsignal(number) is not handler:  # Only the main thread may set one.
        signal.signal(number, handler)  # type: ignore[arg-type]
