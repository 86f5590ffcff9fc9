"""Um-AUC's maths in plain PyTorch, for use in any training loop.

Wherever a vector (N,) is asked for, a column (N, 1) is the same thing. Any other shape is a ValueError.

Example:
    >>> import torch
    >>> bag = torch.arange(4000) % 4  # Bag 0 has the most positives.
    >>> hidden = torch.rand(4000) < torch.tensor([0.8, 0.6, 0.4, 0.2])[bag]
    >>> x = torch.randn(4000, 5) + hidden[:, None]

    >>> sizes = torch.bincount(bag)
    >>> cuts = head_cuts(sizes)
    >>> network = torch.nn.Linear(5, len(cuts))
    >>> loss = MinMaxAUCLoss(positive_shares(sizes, cuts))
    >>> primal, dual = [*network.parameters(), loss.a, loss.b], [loss.alpha]
    >>> optimizer = PESG([{"params": primal}, {"params": dual, "maximize": True}], lr=1.0)
    >>> for stage in range(2):
    ...     for rows in torch.randint(4000, (300, 128)):
    ...         optimizer.zero_grad()
    ...         loss(network(x[rows]).sigmoid(), surrogate_labels(bag[rows], cuts)).backward()
    ...         optimizer.step()
    ...     optimizer.next_stage()
    >>> auc(network(x).mean(1), hidden) > 0.9
    True
"""

from umauc_lightning.core.auc import auc, bag_order_auc
from umauc_lightning.core.losses import MinMaxAUCLoss, head_cuts, pairwise_loss, positive_shares, surrogate_labels
from umauc_lightning.core.pesg import PESG

__all__ = [
    "PESG",
    "MinMaxAUCLoss",
    "auc",
    "bag_order_auc",
    "head_cuts",
    "pairwise_loss",
    "positive_shares",
    "surrogate_labels",
]
