"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """``nn.Dropout`` that on a CPU takes four masks from each 64-bit draw.

    The stock layer draws a number for every element, a sixth of the MLP's step. Here the rate is
    rounded to a multiple of 2⁻¹⁶.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.p == 0 or x.device.type != "cpu" or torch.compiler.is_compiling():
            return super().forward(x)
        words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape).float()
        dropped = round(self.p * _LEVELS)
        kept = draws.ge_(dropped - _LEVELS // 2)
        return x * kept.mul_(_LEVELS / (_LEVELS - dropped)).to(x.dtype)
