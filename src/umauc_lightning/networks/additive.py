"""A score that is a sum of one term for each column of a table."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from umauc_lightning.networks.table import TableNetwork

FREQUENCIES = (2, 3, 4)  # The first cosine is nearly the rank itself.


def waves(ranks: Tensor) -> Tensor:
    """(N, R) standardised ranks → (N, R, 3): cos(kπu) for each frequency k, where u is the quantile."""
    quantiles = ranks / math.sqrt(12) + 0.5
    return torch.cos(quantiles.unsqueeze(2) * (math.pi * ranks.new_tensor(FREQUENCIES)))


class AdditiveNetwork(TableNetwork):
    """Its first feature is the sum of a smooth curve for each number and an effect for each level of a category.

    With a ``depth``, a `TableNetwork`'s hidden units follow. Without one, no one-hot column is ever made.

    Args:
        curved: the positions in a row of the standardised ranks.
    """

    curved: Tensor

    def __init__(
        self,
        input_shape: tuple[int, ...],
        level_shares: Sequence[Sequence[float]] = (),
        depth: int = 0,
        curved: Sequence[int] = (),
    ) -> None:
        super().__init__(input_shape, level_shares, depth)
        self.register_buffer("curved", torch.tensor(curved, dtype=torch.long), persistent=False)
        self.slopes = nn.Parameter(torch.zeros(self.number_count))
        self.amplitudes = nn.Parameter(torch.zeros(len(curved), len(FREQUENCIES)))
        self.level_effects = nn.Parameter(torch.zeros(len(self.shares)))
        self.width = 1 + (self.width if depth else 0)

    def expand_rows(self, rows: Tensor) -> Tensor:
        return rows

    def forward(self, x: Tensor) -> Tensor:
        terms = []  # ONNX runtimes stumble over operations on no columns.
        if self.number_count:
            terms.append(x[:, : self.number_count] * self.slopes)
        if len(self.curved):
            terms.append((waves(x[:, self.curved]) * self.amplitudes).flatten(1))
        if len(self.offsets):
            terms.append(self.level_effects[x[:, self.number_count :].long() + self.offsets])
        total = torch.cat(terms, 1).sum(1, keepdim=True)
        return torch.cat([total, self.layers(self.expand(x))], 1) if len(self.layers) else total

    @torch.no_grad()
    def add(self, other: nn.Module, head: Tensor, own_head: nn.Linear) -> None:
        """Make ``own_head`` on this network give ``head`` on ``other`` as well. It must weight the sum by 1."""
        assert isinstance(other, TableNetwork)
        if len(other.layers):
            self.layers.load_state_dict(other.layers.state_dict())
            own_head.weight[0, 1:] = head
        elif isinstance(other, AdditiveNetwork):
            for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
                own.add_(head * theirs)
        else:
            effects = head[self.number_count :] * other.scales
            self.slopes.add_(head[: self.number_count])
            self.level_effects.add_(effects)
            own_head.bias.sub_(effects @ other.shares)

    def term(self, span: slice, inputs: Tensor) -> Tensor:
        """The (N,) term of the one column whose (N, width) ``inputs`` stand at ``span`` of a row."""
        if span.start >= self.number_count:
            return self.level_effects[inputs[:, 0].long() + self.offsets[span.start - self.number_count]]
        own = (self.curved >= span.start) & (self.curved < span.stop)
        curves = waves(inputs[:, self.curved[own] - span.start]) * self.amplitudes[own]
        return inputs @ self.slopes[span] + curves.sum((1, 2))
