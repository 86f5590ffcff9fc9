"""How one column of a table becomes a model's inputs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from umauc_lightning.errors import InputError
from umauc_lightning.model.people import FEWEST_PEOPLE, People
from umauc_lightning.model.text import TextEncoder, WordEncoder, text_inputs
from umauc_lightning.tables.columns import Column, Kind
from umauc_lightning.tables.limits import MOST_CATEGORIES
from umauc_lightning.tables.text import without_padding

CLIP = 6.0
MOST_LEVELS = 250
_FEWEST_MISSING = 5
_FEWEST_KNOTS, _MOST_KNOTS = 3, 33
_MOST_SHARED_BY_STRANGERS = 100  # Distinct values. Among so few, strangers share even precise ones.
_YES_OR_NO = {"y": "yes", "t": "yes", "n": "no", "f": "no"}
# For far values:
_CODE = re.compile(r"-?(9+[4-9]?|8+|7+|66+|55+)(\.9+)?|-[1-9]")
_MOST_AT_AN_END, _FEWEST_WITH_A_CODE = 6, 3
_MOST_OF_THE_END = 0.8  # Of the rows from the nearest far value on. The rest may be typos.
_APART, _VERY_FAR, _VERY_FAR_FROM_A_SCALE = 0.04, 0.5, 10  # Gaps, in spans of the other values.
_WIDE_STEP = 1.5  # A gap, in the steps that lead up to it.
_MOST_ON_A_SCALE = 10  # Among fewer distinct values, wide steps are usual: 1, 10, 100, 1000.


@dataclass(frozen=True)
class Feature:
    """A number or date x gives two inputs, both 0 where x is missing, and a third if ``has_missing``::

        clip((x − centre)/scale, ±6),   interp(x, knots, ranks),   1 if x is missing else 0

    The second is x's standardised rank, which sees detail that a long tail would squash.
    Each of the ``far_values`` adds an input, which is 1 at that value, where the first two are 0.
    A category gives one input: 1 + its index in ``levels``, or 0 for a rare or unseen one.
    Text gives the K inputs of its ``encoder``.

    No level, word or exact value is kept that only a few people share. So the knots are rounded, and stop short of
    the least and the greatest value.

    Attributes:
        unit: ``percent`` if training wrote % signs, or the unit that its cells named; else ``fraction`` if its
            values lay within ±1, or ``plain``.
    """

    name: str
    kind: Kind
    centre: float = 0.0
    scale: float = 1.0
    knots: Sequence[float] = ()
    ranks: Sequence[float] = ()
    has_missing: bool = False
    unit: str = "plain"
    levels: Sequence[str] = ()
    encoder: TextEncoder | None = None
    far_values: Sequence[float] = ()

    @property
    def width(self) -> int:
        if self.encoder is not None:
            return self.encoder.width
        return 1 if self.kind == "category" else 2 + self.has_missing + len(self.far_values)

    @classmethod
    def fit(cls, column: Column, text_model: TextEncoder | None = None, people: People | None = None) -> "Feature":
        people = people or People()
        if column.kind == "text":
            return cls(column.name, column.kind, encoder=text_model or WordEncoder.fit(column, people))
        if column.kind == "category":
            return cls(column.name, column.kind, levels=_common_levels(column, people))
        return cls._of_numbers(column, people)

    @classmethod
    def _of_numbers(cls, column: Column, people: People) -> "Feature":
        known, people = _sorted(column.values, people)
        is_first = np.r_[True, known[1:] != known[:-1]]
        distinct, codes = known[is_first], is_first.cumsum() - 1
        rows, holders = np.bincount(codes), people.count(codes)
        if (
            len(distinct) > _MOST_SHARED_BY_STRANGERS
            and (is_precise := _are_precise(distinct, rows, column.kind)).any()
        ):
            holders[is_precise] = 1
            people = People([*people.keys, (is_first | ~is_precise[codes]).cumsum() - 1])
        far = far_values(distinct, rows, holders)
        is_usual = ~np.isin(known, far)
        usual = known[is_usual]
        knots = _knots(usual, people.among(is_usual), shared=distinct[holders >= FEWEST_PEOPLE])
        below = (np.searchsorted(usual, knots) + np.searchsorted(usual, knots, "right")) / (2 * len(usual))
        tamed = usual.clip(knots[0], knots[-1])
        low, high = _quantiles(tamed, [0.001, 0.999])
        tamed = tamed.clip(low, high) if low < high else tamed  # Typos must not set the scale.
        return cls(
            column.name,
            column.kind,
            centre=float(tamed.mean()),
            scale=float(tamed.std() if len(knots) > 1 else 1) or 1.0,
            knots=knots.tolist(),
            ranks=((below - 0.5) * math.sqrt(12)).tolist(),
            has_missing=int(np.isnan(column.values).sum()) >= _FEWEST_MISSING,
            unit=column.unit or ("fraction" if np.abs(usual).max() <= 1 else "plain"),
            far_values=far,
        )

    def transform(self, values: np.ndarray, levels: Sequence[str] = ()) -> np.ndarray:
        """(N,) values as a `Column` holds them → (N, width)."""
        if self.encoder is not None:
            return text_inputs(self.encoder, levels)[values]
        if self.kind == "category":
            return np.array(self._codes(levels), dtype=int)[values, None]
        is_missing = np.isnan(values)
        steps = [
            np.clip((values - self.centre) / self.scale, -CLIP, CLIP),
            np.interp(values, self.knots, self.ranks),
            *[is_missing] * self.has_missing,
            *(values == value for value in self.far_values),
        ]
        inputs = np.array(steps, np.float32)
        inputs[:2, np.flatnonzero(is_missing | np.isin(values, self.far_values))] = 0
        return inputs.T

    def _codes(self, levels: Sequence[str]) -> list[int]:
        exact = {level: index for index, level in enumerate(self.levels, 1)}
        is_yes_or_no = {_YES_OR_NO.get(level, level) for level in self.levels} - {""} == {"yes", "no"}

        def loosely(level: str) -> str:
            """Y is still yes in another export, and 06037 itself after a spreadsheet has made it 6037 or 6037.0."""
            level = without_padding(level)
            return _YES_OR_NO.get(level, level) if is_yes_or_no else level

        loose = {} if exact.keys() >= set(levels) else {loosely(level): code for level, code in exact.items()}
        return [exact.get(level) or loose.get(loosely(level), 0) for level in levels]


def _sorted(values: np.ndarray, people: People) -> tuple[np.ndarray, People]:
    """The known values, or else a zero, with whose they are."""
    if not (count := np.count_nonzero(~np.isnan(values))):
        return np.zeros(1), People()
    if not people.keys and people.sizes is None:  # Sorting is many times faster than finding the order.
        return np.sort(values)[:count], People()
    order = np.argsort(np.nan_to_num(values, nan=np.inf))[:count]
    return values[order], people.among(order)


def _quantiles(rising: np.ndarray, levels: ArrayLike) -> np.ndarray:
    return rising[np.around((len(rising) - 1) * np.asarray(levels)).astype(int)]


def _are_precise(distinct: np.ndarray, rows: np.ndarray, kind: Kind) -> np.ndarray:
    """Rows that agree in a value such as 48,213.77 may be one person's, though no column says who that is."""
    repeated = np.flatnonzero(rows > 1)
    values = distinct[repeated]
    digits = values / 10 ** (np.floor(np.log10(np.abs(values) + (values == 0))) - 2)
    is_plain = np.isclose(digits, digits.round(), rtol=1e-7) | ((values % 1 == 0) & (np.abs(values) < 10_000))
    precise = np.flatnonzero(~is_plain)
    for at in [*precise[:_MOST_KNOTS], *precise[-_MOST_KNOTS:]]:  # Codes lie at the ends.
        is_plain[at] = _is_turn_of_year(values[at]) if kind == "date" else is_code(values[at])
    is_precise = np.zeros(len(distinct), bool)
    is_precise[repeated] = ~is_plain
    return is_precise


def _is_turn_of_year(days: float) -> bool:
    """As the dates that stand for unknown are: 1899-12-30, 1900-01-01, 9999-12-31."""
    return str(np.datetime64(int(days), "D"))[-5:] in ("12-30", "12-31", "01-01")


def _knots(values: np.ndarray, people: People, shared: np.ndarray) -> np.ndarray:
    """Quantiles of the usual range. One that is not among the ``shared`` values is rounded as far as there is room."""
    levels = np.linspace(0, 1, np.clip(len(values) // FEWEST_PEOPLE, _FEWEST_KNOTS, _MOST_KNOTS))
    knots = np.unique(_quantiles(values, levels).clip(*people.usual_range(values)))
    gaps = np.diff(knots) if len(knots) > 1 else np.abs(knots) + (knots == 0)
    room = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    rounded = [round(float(knot), -math.floor(math.log10(gap / 2))) for knot, gap in zip(knots, room, strict=False)]
    return np.unique(np.where(np.isin(knots, shared), knots, rounded))


def _common_levels(column: Column, people: People) -> list[str]:
    if len(column.levels) > MOST_CATEGORIES:
        raise InputError(
            f"The column {column.name!r} has {len(column.levels):,} categories; the limit is {MOST_CATEGORIES:,}. "
            "Leave it out with --exclude."
        )
    counts = people.count(column.values)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    return [column.levels[index] for index in commonest if counts[index] >= FEWEST_PEOPLE]


def is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if value % 1 else f"{value:.0f}"))


def far_values(distinct: np.ndarray, rows: np.ndarray, people: np.ndarray) -> list[float]:
    """Those that stand apart, as codes for missing and top codes do.

    ``distinct`` is sorted, and each is in so many ``rows`` of so many ``people``.
    """
    if people.max(initial=0) < _FEWEST_WITH_A_CODE:
        return []
    far: list[float] = []
    for sign in (1, -1, 1, -1):  # Twice, since a far value hides nearer ones, at either end.
        if found := _far_at_the_end(distinct[::sign], rows[::sign], people[::sign]):
            far += distinct[::sign][found].tolist()
            distinct, rows, people = (np.delete(one[::sign], found)[::sign] for one in (distinct, rows, people))
    return sorted(far)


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
