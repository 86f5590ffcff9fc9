"""Loading a method's state where its `prepare` cannot build all of it again."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor, nn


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
