"""Um-AUC's maths in plain PyTorch, for use in any training loop.

Wherever a vector (N,) is asked for, a column (N, 1) is the same thing. Any other shape is a ValueError.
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
