"""Is there any signal, and how much? Judged on rows that neither training nor selection saw."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from umauc_lightning.core.auc import bag_order_auc, midranks

LEVEL = 0.01
PERMUTATIONS = 1999
FEWEST_ROWS_TO_CHECK = 40
_Z = 1.96


@dataclass(frozen=True)
class Verdict:
    """``verdict`` is ``signal`` or ``no_signal``. The figures are None where no row could be held out."""

    verdict: str
    p_value: float | None
    bag_order_auc: float | None
    interval: list[float] | None
    held_out_rows: int


UNCHECKED = Verdict(verdict="no_signal", p_value=None, bag_order_auc=None, interval=None, held_out_rows=0)


def judge(scores: Tensor, bag: Tensor, seed: int) -> Verdict:
    """A one-sided permutation test of the rank correlation between the rows' scores and their groups' ranks."""
    ranks, group_ranks = midranks(scores) - 0.5, midranks(-bag.double()) - 0.5
    generator = torch.Generator().manual_seed(seed)
    observed = ranks @ group_ranks - 1e-9
    shuffles = (torch.randperm(len(ranks), generator=generator) for _ in range(PERMUTATIONS))
    as_good = sum(bool(ranks[shuffle] @ group_ranks >= observed) for shuffle in shuffles)
    p_value = (1 + as_good) / (1 + PERMUTATIONS)
    auc, interval = auc_with_interval(scores, bag)
    return Verdict(
        verdict="signal" if p_value <= LEVEL else "no_signal",
        p_value=p_value,
        bag_order_auc=auc,
        interval=list(interval),
        held_out_rows=len(bag),
    )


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
