"""The network for rows of numbers and categories."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from umauc_lightning.networks.backbone import Architecture, Backbone
from umauc_lightning.networks.dropout import Dropout

_VARIANCE_FLOOR = 0.005  # Keeps a rare level from being scaled up into noise.


class TableNetwork(Backbone):
    """Expands category codes into standardised one-hot columns, then applies ``depth`` hidden layers.

    Rows hold standardised numbers, then category codes. With no hidden layer the score is a
    sum of one term for each column.

    Args:
        level_shares: for each category column, each code's share of the training rows.
    """

    offsets: Tensor
    shares: Tensor
    scales: Tensor

    def __init__(
        self,
        input_shape: tuple[int, ...],
        level_shares: Sequence[Sequence[float]] = (),
        depth: int = 0,
        width: int = 64,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.number_count = input_shape[0] - len(level_shares)
        shares = torch.tensor([share for column in level_shares for share in column])
        offsets = torch.tensor([0, *accumulate(map(len, level_shares))][:-1], dtype=torch.long)
        self.register_buffer("offsets", offsets, persistent=False)
        self.register_buffer("shares", shares, persistent=False)
        self.register_buffer("scales", (shares * (1 - shares) + _VARIANCE_FLOOR).rsqrt(), persistent=False)
        self.width = self.number_count + len(shares)
        self.layers = nn.Sequential()
        for _ in range(depth):
            self.layers.extend([Dropout(dropout), nn.Linear(self.width, width), nn.ReLU()])
            self.width = width

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)

    def expand_rows(self, x: Tensor) -> Tensor:
        """(N, D) rows → (N, numbers + levels) standardised features."""
        if not len(self.offsets):
            return x
        codes = x[:, self.number_count :].long() + self.offsets
        one_hot = x.new_zeros(x.shape[0], len(self.shares)).scatter(1, codes, torch.ones_like(codes, dtype=x.dtype))
        return torch.cat([x[:, : self.number_count], (one_hot - self.shares) * self.scales], 1)


class OneHot(TableNetwork):
    """Any backbone, as `Architecture.to_json` describes it, over a table's numbers and one-hot columns."""

    def __init__(
        self, input_shape: tuple[int, ...], level_shares: Sequence[Sequence[float]], inner: Mapping[str, Any]
    ) -> None:
        super().__init__(input_shape, level_shares)
        architecture = Architecture.from_json(inner)
        backbone = architecture.backbone((self.width,), **architecture.options)
        self.layers.append(backbone)
        self.width = backbone.width
