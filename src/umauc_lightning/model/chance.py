"""Whether a count in new rows is more than chance would bring."""

from scipy.special import bdtrc


def is_beyond_chance(count: int, rows: int, rate: float, level: float = 1e-5) -> bool:
    """Whether so many of ``rows`` is too many, for something that each has with probability ``rate``."""
    return count > 0 and bool(bdtrc(count - 1, rows, min(rate, 1)) < level)


def with_leeway(rate: float) -> float:
    """Twice the odds, since new rows are never quite like those in which the rate was measured."""
    return 2 * rate / (1 + rate)
