"""Whether there is a card that torch can really use."""

import logging
import os

import torch

log = logging.getLogger(__name__)
_SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


def why_unusable(card: int = 0) -> str | None:
    """What keeps torch from computing on this card, if anything."""
    if not torch.cuda.is_available():
        if torch.version.cuda is None:
            return "this build of torch has no CUDA"
        return f"torch finds no GPU, or its driver is older than CUDA {torch.version.cuda}"
    try:  # A build with no kernels for the card still calls it available.
        torch.ones(1, device=torch.device("cuda", card)).add_(1).item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on GPU {card} ({str(error).splitlines()[0]})"
    return None


def default_device(card: int = 0) -> torch.device:
    """The card if it works, else the CPU, with a warning where the user would expect a card."""
    reason = why_unusable(card)
    if reason is None:
        return torch.device("cuda", card)
    if any(os.environ.get(name) for name in _SLURM_GPU_VARIABLES):
        log.warning("Warning: this SLURM job holds a GPU, but runs on the CPU: %s.", reason)
    elif torch.cuda.device_count():
        log.warning("Warning: this machine has a GPU, but the CPU is used: %s.", reason)
    return torch.device("cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
