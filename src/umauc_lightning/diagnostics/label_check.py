"""True AUC on the labelled rows, beside what simpler means give."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from umauc_lightning.core.auc import auc
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.diagnostics.verdict import auc_with_interval

Folds = list[tuple[np.ndarray, np.ndarray]]
_PSEUDO_ROWS = 5


@dataclass(frozen=True)
class Measured:
    """An AUC, its 95% interval, and the one-sided p-value of its being above 0.5."""

    auc: float
    interval: list[float]
    p_value: float


def measure(scores: np.ndarray, labels: np.ndarray) -> Measured:
    value, interval = auc_with_interval(torch.from_numpy(scores), torch.from_numpy(1 - labels).long())
    test = mannwhitneyu(scores[labels == 1], scores[labels == 0], alternative="greater", method="asymptotic")
    return Measured(auc=value, interval=list(interval), p_value=float(np.nan_to_num(test.pvalue, nan=1.0)))


def best_column(encoder: TableEncoder, rows: np.ndarray, labels: np.ndarray, folds: Folds) -> tuple[str, np.ndarray]:
    """The column that ranks the labelled ``rows`` best by itself, and its cross-validated scores."""
    scores = {}
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        scores[feature.name] = found = np.empty(len(labels))
        for training, held_out in folds:
            surplus = labels[training] - labels[training].mean()
            if feature.kind == "category":
                codes, count = rows[:, span.start].astype(int), len(feature.levels) + 1
                sums, sizes = (np.bincount(codes[training], weights, count) for weights in (surplus, None))
                found[held_out] = (sums / (sizes + _PSEUDO_ROWS))[codes[held_out]]
            else:
                ranks = rows[:, span.start + 1]
                found[held_out] = np.sign(ranks[training] @ surplus) * ranks[held_out]
    name = max(scores, key=lambda name: auc(torch.from_numpy(scores[name]), torch.from_numpy(labels)))
    return name, scores[name]
