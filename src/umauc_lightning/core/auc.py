"""AUC against true labels, and against the order of the bags."""

import numpy as np
from torch import Tensor

from umauc_lightning import stats
from umauc_lightning.core.shapes import as_paired_vectors


def auc(scores: Tensor, labels: Tensor) -> float:
    """P(a positive outscores a negative), with half credit for ties: (N,), (N,) in {0, 1}.

    The Mann-Whitney statistic on ranks, so the scores may have any scale.

    Example:
        >>> import torch
        >>> auc(torch.tensor([9.0, 2.0, 3.0, 1.0]), torch.tensor([1, 1, 0, 0]))
        0.75
    """
    scores, labels = as_paired_vectors(scores, "labels", labels)
    return stats.auc(_array(scores), _array(labels) != 0).value


def labelled_figures(scores: Tensor, labels: Tensor) -> dict[str, float]:
    """The ``auc`` of (N,) scores. Of (N, C), its mean over the classes in the (N,) labels, and the ``accuracy``."""
    if scores.ndim == 1:
        return {"auc": auc(scores, labels)}
    aucs = [auc(scores[:, one], labels == one) for one in labels.unique().long()]
    return {"auc": float(np.mean(aucs)), "accuracy": float((scores.argmax(1) == labels).double().mean())}


def bag_order_auc(scores: Tensor, bag: Tensor) -> tuple[float, float]:
    """P(of two rows from different bags, the earlier bag's scores higher), and its standard error.

    It is affine in the true AUC, with a slope set by how much the bags' priors differ. The error
    is the U-statistic's (DeLong's, for two bags). Time is O(N log N log m).

    Args:
        scores: (N,).
        bag: (N,), 0 for the highest prior.

    Example:
        >>> import torch
        >>> value, error = bag_order_auc(torch.tensor([9.0, 2.0, 3.0, 1.0]), torch.tensor([0, 1, 2, 2]))
        >>> value
        0.8
    """
    scores, bag = as_paired_vectors(scores, "bag", bag)
    measured = stats.order_auc(_array(scores), _array(bag))
    return measured.value, measured.error


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()
