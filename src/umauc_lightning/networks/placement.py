"""Lending a network to a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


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
