"""Specific reasons to doubt a model. One that every real table would get is noise, and is not here."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import spearmanr

from umauc_lightning.analyst.diagnostics.label_check import Measured
from umauc_lightning.analyst.inputs.knowledge import Breakdown
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.analyst.report.drivers import Driver
from umauc_lightning.core.mixture import BagMeans

ONE_DIRECTION = 0.85  # From this share on, the groups look like mixtures of the same two classes.
_FOLLOWS_SIZE, _SIZE_LEVEL, _FEWEST_FOR_SIZE = 0.6, 0.01, 5
_UNEVEN_SIZES = 1.5  # Largest to smallest. More even sizes could not set the order of counts.
_LEADING_SHARE, _MARKS_GROUPS = 1 / 3, 0.4
_TELLING_RATES, _OPPOSED = 0.15, -0.2  # The levels' coefficient of variation, and a correlation over the rows.


def of_sizes(groups: Groups) -> list[str]:
    sizes = groups.sizes
    if not groups.may_be_counts or len(sizes) < _FEWEST_FOR_SIZE or sizes.max() < _UNEVEN_SIZES * sizes.min():
        return []
    correlation, p_value = spearmanr(sizes, -groups.bag_of_group, alternative="greater")
    if correlation < _FOLLOWS_SIZE or p_value > _SIZE_LEVEL:
        return []
    return [
        f"The order follows the groups' sizes (rank correlation {correlation:.2f}). If it is by counts, the score "
        "finds members of large groups, not positives. Order the groups by their rates."
    ]


def of_untested_groups(means: BagMeans | None) -> list[str]:
    """For groups too few to shuffle. ``means`` is None for images, which draw no caution."""
    if means is None or (share := means.one_direction_share()) is None or share >= ONE_DIRECTION:
        return []
    return [
        f"The groups differ in several ways at once: only {share:.0%} of their differences lie along one line, where "
        "differing in the outcome alone would give nearly 100%. They are too few to test, and any order of such "
        "groups would pass. The score may only be telling them apart."
    ]


def of_leading_columns(drivers: Sequence[Driver]) -> list[str]:
    return [
        f"The score leans on {driver.column!r} ({driver.share:.0%} of it), which tells groups apart more than most "
        f"traits of individuals do: {driver.between_groups:.0%} of its effect varies between groups. Within a group "
        "it may matter less, or the other way round."
        for driver in drivers
        if driver.share >= _LEADING_SHARE and driver.between_groups >= _MARKS_GROUPS
    ]


def of_breakdown(breakdown: Breakdown, groups_alone: np.ndarray) -> list[str]:
    """``groups_alone`` are the (N,) scores before the breakdown was used."""
    covered = breakdown.of_row >= 0
    rates, scores = breakdown.rates[breakdown.of_row[covered]], groups_alone[covered]
    if rates.std() < _TELLING_RATES * rates.mean() or not np.ptp(scores) or np.corrcoef(rates, scores)[0, 1] > _OPPOSED:
        return []
    return [
        f"The rates by {breakdown.column!r} run against what the groups teach. The model follows those rates, which "
        "the verdict does not test. Check that their levels are not swapped, and that they are of the same outcome."
    ]


def of_labels(groups_alone: Measured) -> list[str]:
    if groups_alone.interval[1] >= 0.5:
        return []
    return [
        f"What the groups teach is contradicted by the labels (AUC {groups_alone.auc:.2f} before they were used). The "
        "model follows the labels. Check that neither the order nor the positive outcome is the wrong way round."
    ]
