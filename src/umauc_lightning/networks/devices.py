"""Finding a GPU that torch can really use, and lending a network to it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from umauc_lightning.errors import InputError

log = logging.getLogger(__name__)
_SLURM_GPU_IDS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")
_CUDNN: Any = torch.backends.cudnn
_TF32_BACKENDS = (torch.backends.cuda.matmul, _CUDNN.conv, _CUDNN.rnn)


def why_unusable(gpu: int | None = None) -> str | None:
    """What keeps torch from computing on this GPU, by default the current one, if anything."""
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            return "this build of torch has no CUDA"
        return f"torch finds no GPU, or its driver is older than CUDA {torch.version.cuda}"
    try:  # A full GPU still counts as available, and so does one that this build has no kernels for.
        torch.ones(1, device=_cuda(gpu)).add_(1).item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on the GPU ({str(error).splitlines()[0]})"
    return None


def default_device(gpu: int | None = None) -> torch.device:
    """The GPU if it works, else the CPU, with a warning where the machine has a GPU."""
    reason = why_unusable(gpu)
    if reason is None:
        return _cuda(gpu)
    if torch.cuda.device_count():
        log.warning("Warning: this machine has a GPU, but the CPU is used: %s.", reason)
    return torch.device("cpu")


def training_device(gpu: int) -> torch.device:
    """`default_device`, but a job that was given a GPU must not hold it for hours while a CPU trains."""
    holds_a_gpu = any(map(os.environ.get, _SLURM_GPU_IDS)) or os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"
    if holds_a_gpu and (reason := why_unusable(gpu)):
        raise InputError(
            f"This SLURM job holds a GPU, but {reason}. Free the GPU, or install a build of torch that suits it "
            "(CUDA 12.6 for a V100). To train on the CPU, ask SLURM for no GPU, or give `train` accelerator=cpu."
        )
    return default_device(gpu)


def _cuda(gpu: int | None) -> torch.device:
    return torch.device("cuda", torch.cuda.current_device() if gpu is None else gpu)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


@contextmanager
def on_device(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Afterwards the network is back where it was, and the memory that it used is free for other processes."""
    home = next(network.parameters()).device
    try:
        network.to(device)
        yield
    finally:
        network.to(home)
        if device != home:
            torch.cuda.empty_cache()


def seed_generators(seed: int, device: torch.device) -> None:
    """The CPU's and the current GPU's. ``torch.manual_seed`` would reach all GPUs, even those not yet in use."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


@contextmanager
def without_tf32(wanted: bool) -> Iterator[None]:
    """A GPU may round the float32 input of a convolution or a matrix product to TF32, and lose a tiny perturbation."""
    # Not `allow_tf32`, which raises once anybody has set these.
    before = [(backend, backend.fp32_precision) for backend in _TF32_BACKENDS] if wanted else []
    for backend, _ in before:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in before:
            backend.fp32_precision = precision
