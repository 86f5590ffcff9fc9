"""Values that stand apart from the rest of their column, as codes for missing and top codes do."""

import re

import numpy as np

from umauc_lightning.model.people import FEWEST_PEOPLE

_CODE = re.compile(r"-?(9+[4-9]?|8+|7+|66+|55+)(\.9+)?|-[1-9]")
_MOST_AT_AN_END, _FEWEST_WITH_A_CODE = 6, 3
_MOST_OF_THE_END = 0.8  # Of the rows from the nearest far value on. The rest may be typos.
_APART, _VERY_FAR, _VERY_FAR_FROM_A_SCALE = 0.04, 0.5, 10  # Gaps, in spans of the other values.
_WIDE_STEP = 1.5  # A gap, in the steps that lead up to it.
_MOST_ON_A_SCALE = 10  # Among fewer distinct values, wide steps are usual: 1, 10, 100, 1000.


def is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))


def far_values(distinct: np.ndarray, rows: np.ndarray, people: np.ndarray) -> list[float]:
    """Among sorted ``distinct`` values, each in so many ``rows`` of so many ``people``."""
    is_far = np.zeros(len(distinct), bool)
    for sign in (1, -1, 1, -1):  # Twice, since a far value hides nearer ones, at either end.
        rest = np.flatnonzero(~is_far)[::sign]
        is_far[rest[_far_at_the_end(distinct[rest], rows[rest], people[rest])]] = True
    return distinct[is_far].tolist()


def _far_at_the_end(values: np.ndarray, rows: np.ndarray, people: np.ndarray) -> list[int]:
    """The positions of the largest set that stands apart at the end of ``values``, which rise or fall.

    It takes two of these: they look like codes, many people share them, and they are very far.
    """
    repeated = np.flatnonzero(people >= _FEWEST_WITH_A_CODE)[-_MOST_AT_AN_END:]
    suspects = [at for at in repeated if people[at] >= FEWEST_PEOPLE or is_code(values[at])]
    for first, nearest in enumerate(suspects):
        found = suspects[first:]
        if nearest < 2 or rows[found].sum() < _MOST_OF_THE_END * rows[nearest:].sum():
            continue
        others = _without_tails(values[:nearest], rows[:nearest], rows[nearest])
        if len(others) < 2:
            continue
        gap, span, is_scale = abs(values[nearest] - others[-1]), np.ptp(others), len(others) < _MOST_ON_A_SCALE
        is_only_negative = not is_scale and len(found) == 1 and values[nearest] < 0 <= values[:nearest].min()
        is_apart = is_only_negative or gap > max(_APART * span, _WIDE_STEP * np.abs(np.diff(others[-5:])).max())
        is_very_far = len(others) > len(found) and gap > span * (_VERY_FAR_FROM_A_SCALE if is_scale else _VERY_FAR)
        are_codes = all(map(is_code, values[found])) and (values[nearest] > 0) == (values[-1] > values[0])
        if is_apart and sum([are_codes, people[nearest] >= FEWEST_PEOPLE, is_very_far]) >= 2:
            return found
    return []


def _without_tails(values: np.ndarray, rows: np.ndarray, spike: int) -> np.ndarray:
    """A tail may reach up to a ``spike`` of so many rows, if it is far thinner."""
    thin, below = min(rows.sum() / 100, spike / 10), rows.cumsum()
    return values[np.searchsorted(below, thin) : np.searchsorted(below, below[-1] - thin) + 1]
