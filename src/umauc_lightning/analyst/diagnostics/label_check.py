"""True AUC on the labelled rows, beside what simpler means give."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import norm

from umauc_lightning.analyst.diagnostics.verdict import interval_of
from umauc_lightning.core.auc import auc
from umauc_lightning.model.table_encoder import TableEncoder

Folds = list[tuple[np.ndarray, np.ndarray]]
_PSEUDO_ROWS = 5
_FOLDS_OVERLAP = 1.25  # Folds learn from each other's labels, so on noise their AUC strays this much further.


@dataclass(frozen=True)
class Measured:
    """An AUC, its 95% interval, and the one-sided p-value of its being above 0.5."""

    auc: float
    interval: list[float]
    p_value: float


def measure(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Measured:
    """DeLong's interval and the Mann-Whitney test, for cross-validated scores of rows with (N,) survey ``weights``."""
    level = np.unique(scores, return_inverse=True)[1]

    def below(shares: np.ndarray) -> np.ndarray:
        """For each row, the ``shares`` of those that it outscores, with half of its ties."""
        at_level = np.bincount(level, shares)
        return (at_level.cumsum() - at_level / 2)[level]

    positive, negative, everyone = (part / part.sum() for part in (weights * labels, weights * (1 - labels), weights))
    value = float(np.round(positive @ below(negative), 12))
    error = np.sqrt(positive**2 @ (below(negative) - value) ** 2 + negative**2 @ (1 - below(positive) - value) ** 2)
    by_chance = np.sqrt(everyone @ (below(everyone) - 0.5) ** 2 * (positive @ positive + negative @ negative))
    pairs = 1 / max(positive @ positive, negative @ negative)
    p_value = float(norm.sf((value - 0.5) / (_FOLDS_OVERLAP * by_chance))) if level.any() else 1.0
    return Measured(auc=value, interval=list(interval_of(value, float(error), float(pairs))), p_value=p_value)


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
            elif feature.kind == "text":
                inputs = rows[:, span] - rows[training, span].mean(0)
                found[held_out] = inputs[held_out] @ (surplus @ inputs[training])
            else:
                ranks = rows[:, span.start + 1]
                found[held_out] = np.sign(ranks[training] @ surplus) * ranks[held_out]
    name = max(scores, key=lambda name: auc(torch.from_numpy(scores[name]), torch.from_numpy(labels)))
    return name, scores[name]
