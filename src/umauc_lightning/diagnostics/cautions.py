"""What the groups' means say against the assumption that groups differ only in their rate."""

from umauc_lightning.core.mixture import BagMeans

ONE_DIRECTION = 0.85  # From this share on, the groups look like mixtures of the same two classes.
_FEWEST_BAGS_TO_SHUFFLE = 8  # With fewer, a shuffle too often comes close to the given order.
_SHUFFLE_LEVEL = 0.05


def cautions_about_groups(means: BagMeans | None) -> list[str]:
    """``means`` is None for images, which draw no caution."""
    if means is None or (share := means.one_direction_share()) is None:
        return []
    cautions = []
    if share < ONE_DIRECTION:
        cautions.append(
            f"The groups differ in several ways at once: only {share:.0%} of their differences lie along one line, "
            "where differing in the outcome alone would give nearly 100%. Part of the score reflects those other ways."
        )
    if means.count >= _FEWEST_BAGS_TO_SHUFFLE and (p_value := means.order_p_value()) > _SHUFFLE_LEVEL:
        cautions.append(
            f"A shuffled order of the groups often fits their differences as well as yours does (p = {p_value:.2f}). "
            "The score may only be telling the groups apart, whatever the outcome."
        )
    return cautions
