"""ROC curves small enough to keep in a record."""

import torch
from torch import Tensor

from umauc_lightning.core.auc import midranks
from umauc_lightning.core.shapes import as_paired_vectors


def roc_points(scores: Tensor, labels: Tensor, most: int = 101) -> dict[str, list[float]]:
    """At most ``most`` points of the ROC curve, evenly spread along it: (N,), (N,) → ``fpr`` and ``tpr``."""
    from torchmetrics.functional.classification import binary_roc  # Slow to import.

    scores, labels = as_paired_vectors(scores, "labels", labels)
    # torchmetrics puts scores outside [0, 1] through a sigmoid, which saturates into ties. Ranks are safe.
    fpr, tpr, _ = binary_roc(midranks(scores), labels.long())
    travelled = (fpr + tpr).double()
    kept = torch.searchsorted(travelled, torch.linspace(0, 2, most, dtype=torch.float64)).clamp(max=len(fpr) - 1)
    return {
        name: [round(rate, 5) for rate in rates[kept.unique()].tolist()] for name, rates in (("fpr", fpr), ("tpr", tpr))
    }
