"""The columns that drive the score."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.data.features import Feature
from umauc_lightning.data.table_encoder import TableEncoder
from umauc_lightning.networks.scorer import Scorer

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 2_000, 100, 2e8
_FEWEST_ROWS_OF_A_LEVEL = 10  # Fewer give too noisy a mean to call a level the highest or the lowest.
_WEAKEST_TREND = 0.3  # A correlation.


@dataclass(frozen=True)
class Driver:
    column: str
    share: float
    direction: str


def find_drivers(scorer: Scorer, encoder: TableEncoder, features: Tensor) -> list[Driver]:
    """Shuffle each column among a sample of rows, and see how far the scores move. Largest first."""
    generator = torch.Generator().manual_seed(0)
    count = int(np.clip(_MOST_VALUES / (len(encoder.features) * features.shape[1]), _FEWEST_ROWS, _MOST_ROWS))
    rows = features[torch.randperm(len(features), generator=generator)[:count]]
    scores, found = scorer.score(rows), []
    for feature, span in zip(encoder.features, encoder.spans(), strict=True):
        own = rows[:, span].clone()
        rows[:, span] = own[torch.randperm(len(rows), generator=generator)]
        effect = (scores - scorer.score(rows)).numpy()
        rows[:, span] = own
        found.append((feature.name, float(effect.std()), _direction(feature, own.numpy(), effect)))
    total = sum(size for _, size, _ in found) or 1.0
    return sorted((Driver(name, size / total, way) for name, size, way in found), key=lambda driver: -driver.share)


def _direction(feature: Feature, inputs: np.ndarray, effect: np.ndarray) -> str:
    if not effect.any():
        return "no effect"
    if feature.kind == "category":
        codes = inputs[:, 0].astype(int)
        counts = np.bincount(codes)
        is_common = counts >= min(_FEWEST_ROWS_OF_A_LEVEL, counts.max())
        means = np.where(is_common, np.bincount(codes, effect) / np.maximum(counts, 1), np.nan)
        labels = ["rare values", *(f"“{level}”" if level else "missing" for level in feature.levels)]
        return f"highest for {labels[np.nanargmax(means)]}, lowest for {labels[np.nanargmin(means)]}"
    correlation = np.corrcoef(inputs[:, 1], effect)[0, 1] if np.ptp(inputs[:, 1]) else 0.0
    if abs(correlation) < _WEAKEST_TREND:
        return "no single direction"
    high, low = ("later dates", "earlier dates") if feature.kind == "date" else ("larger values", "smaller values")
    return f"{high if correlation > 0 else low} score higher"
