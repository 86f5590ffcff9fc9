"""A table's scorer, taken apart so that one column can be changed without the others being read again."""

import torch
from torch import Tensor

from umauc_lightning.networks.additive import AdditiveNetwork
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.networks.table import TableNetwork


class ColumnTerms:
    """Up to a constant, the score is ``finish(Σ_columns term(span, inputs))``, since the first layer is linear."""

    def __init__(self, scorer: Scorer) -> None:
        assert isinstance(scorer.backbone, TableNetwork)
        self.network, self.head = scorer.backbone.eval(), scorer.heads.weight.detach().mean(0)
        self.is_additive = not len(self.network.layers)

    @torch.no_grad()
    def term(self, span: slice, inputs: Tensor) -> Tensor:
        """(N, width) inputs of the column at ``span`` → (N, H)."""
        network, parts = self.network, []
        if isinstance(network, AdditiveNetwork):
            parts.append(network.term(span, inputs).unsqueeze(1) * self.head[0])
        if not self.is_additive:
            parts.append(self._through(network.get_parameter("layers.1.weight"), span, inputs))
        elif not parts:
            parts.append(self._through(self.head.unsqueeze(0), span, inputs))
        return torch.cat(parts, 1)

    @torch.no_grad()
    def finish(self, total: Tensor) -> Tensor:
        """(..., H) summed terms → (...) scores."""
        if self.is_additive:
            return total[..., 0]
        bias = self.network.get_parameter("layers.1.bias")
        first = total.shape[-1] - len(bias)
        hidden = self.network.layers[2:](total[..., first:] + bias)
        return total[..., :first].sum(-1) + hidden @ self.head[first:]

    def _through(self, weight: Tensor, span: slice, inputs: Tensor) -> Tensor:
        network = self.network
        if span.start < network.number_count:
            return inputs @ weight[:, span].T
        start, stop = [*network.offsets[span.start - network.number_count :][:2].tolist(), len(network.shares)][:2]
        effects = (weight[:, network.number_count :][:, start:stop] * network.scales[start:stop]).T
        return effects[inputs[:, 0].long()] - network.shares[start:stop] @ effects
