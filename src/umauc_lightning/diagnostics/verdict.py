"""Is there any signal, and how much? Judged on rows that neither training nor selection saw."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from umauc_lightning.core.auc import bag_order_auc, midranks

LEVEL = 0.01
PERMUTATIONS = 1999
_Z = 1.96


@dataclass(frozen=True)
class Verdict:
    verdict: str
    p_value: float
    bag_order_auc: float
    interval: tuple[float, float]
    held_out_rows: int


def judge(scores: Tensor, bag: Tensor, seed: int) -> Verdict:
    """A one-sided permutation test of the rank correlation between the rows' scores and their bags' standing."""
    ranks, standing = midranks(scores) - 0.5, midranks(-bag.double()) - 0.5
    generator = torch.Generator().manual_seed(seed)
    observed = ranks @ standing - 1e-9
    as_good = sum(
        bool(ranks[torch.randperm(len(ranks), generator=generator)] @ standing >= observed) for _ in range(PERMUTATIONS)
    )
    p_value = (1 + as_good) / (1 + PERMUTATIONS)
    return Verdict("signal" if p_value <= LEVEL else "no_signal", p_value, *auc_with_interval(scores, bag), len(bag))


def auc_with_interval(scores: Tensor, bag: Tensor) -> tuple[float, tuple[float, float]]:
    """Bag-order AUC and its 95% interval, formed on the logit scale so that it stays within [0, 1]."""
    value, error = bag_order_auc(scores, bag)
    if value in (0.0, 1.0):
        # No error was seen, so none can be measured. Bound it by the number of independent pairs.
        pairs = min(len(bag) // 2, len(bag) - int(torch.bincount(bag).max()))
        bound = 0.025 ** (1 / pairs)
        return value, (bound, 1.0) if value else (0.0, 1 - bound)
    reach = _Z * error / (value * (1 - value))
    centre = math.log(value / (1 - value))
    return value, (1 / (1 + math.exp(reach - centre)), 1 / (1 + math.exp(-reach - centre)))
