"""Is there any signal? Judged on held-out rows, then on whole groups, and where there are labels, on those."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from umauc_lightning.core.auc import bag_order_auc, midranks

# The p-values up to which each test passes. Groups are far fewer than rows, so theirs cannot be as strict.
LEVEL, GROUP_LEVEL, LABEL_LEVEL = 0.01, 0.04, 0.01
PERMUTATIONS = 1999
FEWEST_ROWS_TO_CHECK = 40
_Z = 1.96


@dataclass(frozen=True)
class Verdict:
    """``verdict`` is ``signal`` if ``p_value`` is at most ``level``, and otherwise ``no_signal``.

    Attributes:
        test: what it rests on: ``labels``, ``groups``, ``rows`` or ``none``.
        reason: that in plain words.
        row_p_value, group_p_value: of those tests, where they were possible.
    """

    verdict: str
    test: str
    reason: str
    p_value: float | None = None
    level: float = LEVEL
    row_p_value: float | None = None
    group_p_value: float | None = None
    bag_order_auc: float | None = None
    interval: list[float] | None = None
    held_out_rows: int = 0


UNCHECKED = Verdict(
    verdict="no_signal",
    test="none",
    reason="No rows could be held out of training, so nothing shows whether the scores follow your order.",
)


def judge(scores: Tensor, bag: Tensor, seed: int) -> Verdict:
    """A one-sided permutation test of the rank correlation between the rows' scores and their groups' ranks."""
    ranks, group_ranks = midranks(scores) - 0.5, midranks(-bag.double()) - 0.5
    generator = torch.Generator().manual_seed(seed)
    observed = ranks @ group_ranks - 1e-9
    shuffles = (torch.randperm(len(ranks), generator=generator) for _ in range(PERMUTATIONS))
    as_good = sum(bool(ranks.index_select(0, shuffle) @ group_ranks >= observed) for shuffle in shuffles)
    p_value = (1 + as_good) / (1 + PERMUTATIONS)
    auc, interval = auc_with_interval(scores, bag)
    rows = f"Among {len(bag):,} rows held out of training,"
    if p_value <= LEVEL:
        reason = (
            f"{rows} those from higher groups score higher than chance would explain ({_p(p_value)}). That shows "
            "little: the groups are too few to shuffle, and groups that differ in anything pass in any order."
        )
    else:
        reason = (
            f"{rows} the scores follow the order of the groups no better than chance might ({_p(p_value)}, where a "
            f"signal needs {LEVEL} or less)."
        )
    return Verdict(
        verdict=_named(p_value <= LEVEL),
        test="rows",
        reason=reason,
        p_value=p_value,
        row_p_value=p_value,
        bag_order_auc=auc,
        interval=list(interval),
        held_out_rows=len(bag),
    )


def with_group_test(rows: Verdict, p_value: float, groups: int) -> Verdict:
    """A signal must pass both tests."""
    if rows.verdict != "signal":
        return replace(rows, group_p_value=p_value)
    if p_value <= GROUP_LEVEL:
        reason = (
            f"The order of the {groups:,} groups fits their members better than shuffled orders do ({_p(p_value)}), "
            "and the scores of held-out rows follow it. That is evidence about groups: only true outcomes can show "
            "how well individuals are ranked."
        )
    else:
        reason = (
            f"The {groups:,} groups differ, but a shuffled order of them too often fits as well as yours "
            f"({_p(p_value)}). The score may only be telling the groups apart, whatever the outcome."
        )
    return replace(
        rows,
        verdict=_named(p_value <= GROUP_LEVEL),
        test="groups",
        reason=reason,
        p_value=p_value,
        level=GROUP_LEVEL,
        group_p_value=p_value,
    )


def with_label_test(earlier: Verdict, auc: float, p_value: float, rows: int) -> Verdict:
    """True outcomes overrule the other tests."""
    found = p_value <= LABEL_LEVEL
    reason = (
        f"On {rows:,} rows with true outcomes, each scored without its own, the AUC is {auc:.3f}. That is "
        f"{'better than chance would explain' if found else 'no better than chance might give'} ({_p(p_value)})."
    )
    return replace(earlier, verdict=_named(found), test="labels", reason=reason, p_value=p_value, level=LABEL_LEVEL)


def _named(found: bool) -> str:
    return "signal" if found else "no_signal"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def auc_with_interval(scores: Tensor, bag: Tensor) -> tuple[float, tuple[float, float]]:
    """Bag-order AUC and its 95% interval."""
    value, error = bag_order_auc(scores, bag)
    return value, interval_of(value, error, pairs=min(len(bag) // 2, len(bag) - int(torch.bincount(bag).max())))


def interval_of(auc: float, error: float, pairs: float) -> tuple[float, float]:
    """The 95% interval, formed on the logit scale so that it stays within [0, 1]."""
    if auc in (0.0, 1.0):
        # No error was seen, so none can be measured. Bound it by the number of independent pairs.
        bound = 0.025 ** (1 / pairs)
        return (bound, 1.0) if auc else (0.0, 1 - bound)
    reach = _Z * error / (auc * (1 - auc))
    centre = math.log(auc / (1 - auc))
    return 1 / (1 + math.exp(reach - centre)), 1 / (1 + math.exp(-reach - centre))
