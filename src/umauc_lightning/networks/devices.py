"""Whether there is a GPU that torch can really use."""

import logging
import os

import torch

from umauc_lightning.errors import InputError

log = logging.getLogger(__name__)
_SLURM_GPU_IDS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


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
