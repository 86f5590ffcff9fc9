"""The two splits of users' rows: one for the verdict, and within what is left, one for choosing."""

from umauc_lightning.analyst.diagnostics.verdict import FEWEST_ROWS_TO_CHECK
from umauc_lightning.core.bags import Bags, Rows, Split

SELECTION_SHARE = 0.15
_VERDICT_SHARE = 0.2
# More held-out rows would cost time, and add no precision that matters.
_MOST_VERDICT_ROWS, _MOST_SELECTION_ROWS = 20_000, 50_000
_FEWEST_SELECTION_ROWS = 12


def split_for_verdict(bags: Bags, seed: int) -> Split | None:
    """None where there are too few rows for a check. Copies of a held-out row are no evidence, and are dropped."""
    if len(bags) < FEWEST_ROWS_TO_CHECK:
        return None
    training, held_out = bags.hold_out(_VERDICT_SHARE, seed, _MOST_VERDICT_ROWS)
    return Split(training, held_out.without_copies()) if _has_an_order(held_out) else None


def split_for_selection(bags: Bags, seed: int) -> Split | None:
    """None where there are too few rows to choose a learner or an epoch by."""
    split = bags.hold_out(SELECTION_SHARE, seed, _MOST_SELECTION_ROWS)
    return split if len(split.held_out.bag) >= _FEWEST_SELECTION_ROWS and _has_an_order(split.held_out) else None


def _has_an_order(rows: Rows) -> bool:
    return len(rows.bag.unique()) > 1
