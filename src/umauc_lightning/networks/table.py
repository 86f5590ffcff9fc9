"""A small network for rows of numbers and categories."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from umauc_lightning.networks.backbone import Backbone
from umauc_lightning.networks.dropout import Dropout


class TableNetwork(Backbone):
    """One linear layer over the one-hot row, then a hidden layer with a skip around it.

    Rows hold standardised numbers, NaN where missing, and then category codes. The one-hot
    row is never built: a category adds its own vector to the first layer.

    Args:
        level_counts: for each category column, the number of codes.
        flagged: the number columns whose being missing is a feature too.
    """

    offsets: Tensor
    flagged: Tensor

    def __init__(
        self,
        input_shape: tuple[int, ...],
        level_counts: Sequence[int] = (),
        flagged: Sequence[int] = (),
        width: int = 64,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.width, self.number_count = width, input_shape[0] - len(level_counts)
        self.register_buffer("offsets", torch.tensor([0, *accumulate(level_counts)][:-1], dtype=torch.long), False)
        self.register_buffer("flagged", torch.tensor(flagged, dtype=torch.long), False)
        self.numbers = nn.Linear(self.number_count + len(flagged), width) if self.number_count else None
        self.categories = nn.Embedding(sum(level_counts), width) if level_counts else None
        if self.categories is not None:
            nn.init.zeros_(self.categories.weight)  # A level that training never meets then has no effect.
        self.hidden = nn.Sequential(nn.ReLU(), Dropout(dropout), nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        first = x.new_zeros(1, self.width)
        if self.numbers is not None:
            numbers = x[:, : self.number_count]
            missing = numbers.isnan()
            first = self.numbers(torch.cat([numbers.masked_fill(missing, 0), missing[:, self.flagged].to(x.dtype)], 1))
        if self.categories is not None:
            first = first + self.categories(x[:, self.number_count :].long() + self.offsets).sum(1)
        return first + self.hidden(first)
