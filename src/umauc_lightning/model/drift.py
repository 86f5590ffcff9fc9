"""What a column was like in training, and the test of whether new rows are still like that.

A cell may bear a mark, such as being empty or unusually large. A column has changed if far more of its cells bear one
than did in any group of training. Only counts enter, so the answer is the same however the rows are cut into chunks.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from umauc_lightning.errors import listing
from umauc_lightning.model.features import Feature, is_code
from umauc_lightning.stats import is_beyond_chance, with_leeway

EMPTY, UNSEEN, LARGE, SMALL = "empty", "unseen", "large", "small"
# A large file proves differences too small to spoil its scores. One that counts marks this share of the cells.
_MATTERS = {EMPTY: 0.95, UNSEEN: 0.5, LARGE: 0.2, SMALL: 0.2}
_LEAST_RATE = 0.025  # Small groups stray further than their few rows can show.
_TAIL, SLACK = 0.05, 1.15  # Usual values reach this factor past that quantile: a next year is no new unit.
_SHORT_TAIL, _MOST_STRAYS = 1.75, 0.02  # A factor past the usual values; and a share of the marked cells.
_YEAR = 365
_MOST_MAGNITUDES = 50_000
_NEAR_CODES = {int(lead * width + last) for lead in "6789" for width in range(10) for last in "123456789"}
_CODES = np.array(sorted({0, *filter(is_code, [*_NEAR_CODES, *(-code for code in _NEAR_CODES)])}), dtype=float)

Marks = dict[str, tuple[np.ndarray, np.ndarray]]
_MOST_CODES = 6


def filled(codes: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """A category or a text as the ``values`` of `Profile.marks`."""
    return np.array([0.0 if level else np.nan for level in levels])[codes]


@dataclass(frozen=True)
class Profile:
    """Every figure is rounded, and none is a value of the column.

    Attributes:
        rates: for each mark, the share of cells that bore it in the group that had the most.
        usual: the least and the greatest usual magnitude. Zero has none if ``has_zeros``, as no unit changes it.
        possible: no true value is expected outside these, even as the most extreme of a long tail.
        plausible: a value that looks like a code for missing is taken for one outside these.
        new_codes: the nearest such values that training lacked, below and above its own; and ``count`` its values.
    """

    rates: Mapping[str, float] = field(default_factory=dict)
    usual: tuple[float, float] | None = None
    has_zeros: bool = False
    possible: tuple[float, float] = (0, 0)
    plausible: tuple[float, float] = (0, 0)
    new_codes: tuple[float, float] = (0, 0)
    count: int = 0

    @classmethod
    def fit(cls, feature: Feature, values: np.ndarray, inputs: np.ndarray, group: np.ndarray) -> "Profile":
        """``values`` and ``inputs`` are as for `marks`, and ``group`` numbers each row's group."""
        profile = cls.of_numbers(feature, values) if feature.kind in ("number", "date") else cls()
        marks = profile.marks(feature, values, inputs)
        sizes = np.bincount(group)
        rates = {}
        for mark, cells in marks.items():
            marked, exempt = (np.bincount(group[which], minlength=len(sizes)) for which in cells)
            rates[mark] = _highest_rate(marked, sizes - exempt)
        return replace(profile, rates=rates)

    @classmethod
    def of_numbers(cls, feature: Feature, values: np.ndarray) -> "Profile":
        known = np.sort(values[np.isfinite(values) & ~np.isin(values, feature.far_values)])
        if not len(known):
            return cls()
        low, high, span = known[0], known[-1], np.ptp(known)
        if feature.kind == "date":  # Later dates are what new rows have.
            reach = max(2 * span, 30 * _YEAR)
            ends = outwards(low - reach, high + reach)
            return cls(usual=(outwards(low - max(span, _YEAR), 0, 3)[0], ends[1]), possible=ends, plausible=ends)
        some = known[known != 0]
        magnitudes = np.sort(np.abs(some[:: 1 + len(some) // _MOST_MAGNITUDES])) if len(some) else np.ones(1)
        least, greatest = np.interp([_TAIL, 1 - _TAIL], np.linspace(0, 1, len(magnitudes)), magnitudes)
        (near_low, far_low), (near_high, far_high) = -_reaches(-known[::-1]), _reaches(known)
        # A column that ends abruptly has no tail to go by, and may still gain a year, a child or a zero.
        room_above = high + abs(high) / 2
        return cls(
            usual=outwards(least / SLACK, greatest * SLACK),
            has_zeros=bool(np.mean(known == 0) > 0.01),
            possible=outwards(min(far_low, low - 2 * span, low - abs(low)), max(far_high, high + 2 * span, room_above)),
            plausible=outwards(min(near_low, low - min(abs(low), 2)), max(near_high, room_above)),
            new_codes=(
                float(_CODES[low > _CODES].max(initial=-1e300)),
                float(_CODES[high < _CODES].min(initial=1e300)),
            ),
            count=len(known),
        )

    def marks(self, feature: Feature, values: np.ndarray, inputs: np.ndarray) -> Marks:
        """For each mark, (N,) whether a cell bears it, and (N,) whether it could not.

        ``values`` are NaN in empty cells, and for text and categories only that counts. ``inputs`` are (N, width).
        """
        is_empty = np.isnan(values)
        marks = {EMPTY: (is_empty, np.zeros_like(is_empty))}
        if feature.kind in ("category", "text"):
            marks[UNSEEN] = ~inputs.any(1) & ~is_empty, is_empty
        elif self.usual is not None:
            has_none = is_empty | np.isin(values, feature.far_values) | (self.has_zeros & (values == 0))
            is_signed = feature.kind == "number" and feature.knots[0] < 0  # Elsewhere, below zero is too small.
            magnitudes = np.abs(values) if is_signed else values
            marks[SMALL] = (magnitudes < self.usual[0]) & ~has_none, has_none
            marks[LARGE] = (magnitudes > self.usual[1]) & ~has_none, has_none
        return marks


@dataclass
class Tally:
    """The cells of one column so far.

    Attributes:
        marked, rows: for each mark, how many cells bear it, and how many could.
        impossible, codes: how often each such value came; ``beyond`` counts the other values as far out as the codes.
        strays: how many values lie well past the ends of the feature's curve.
        names_new_unit: whether the cells name a unit, where training's did not. A single odd cell then counts.
    """

    feature: Feature
    profile: Profile
    marked: Counter[str] = field(default_factory=Counter)
    rows: Counter[str] = field(default_factory=Counter)
    impossible: Counter[float] = field(default_factory=Counter)
    codes: Counter[float] = field(default_factory=Counter)
    beyond: int = 0
    strays: int = 0
    names_new_unit: bool = False

    def add(self, values: np.ndarray, inputs: np.ndarray) -> None:
        for mark, (marked, exempt) in self.profile.marks(self.feature, values, inputs).items():
            self.marked[mark] += int(np.count_nonzero(marked))
            self.rows[mark] += len(exempt) - int(np.count_nonzero(exempt))
        if self.profile.usual is None:
            return
        values = values[~np.isin(values, self.feature.far_values)]
        is_impossible = _outside(values, self.profile.possible)
        if self.feature.kind == "number":
            is_new = (values <= self.profile.new_codes[0]) | (values >= self.profile.new_codes[1])
            is_a_code = is_new.copy()
            is_a_code[is_new] = np.isin(values[is_new], _CODES)
            is_impossible |= is_a_code & _outside(values, self.profile.plausible)
            self.strays += int(_outside(values, self._ends()).sum())
            self.codes.update(values[is_a_code].tolist())
            self.beyond += int((is_new & ~is_a_code).sum())
        self.impossible.update(values[is_impossible].tolist())

    def is_unusual(self, mark: str) -> bool:
        return is_beyond_chance(self.marked[mark], self.rows[mark], with_leeway(self.profile.rates[mark]))

    def changes(self) -> list[str]:
        """The marks that show the column to have changed."""
        shares = {mark: self.marked[mark] / rows for mark, rows in self.rows.items() if rows}
        return [
            mark
            for mark, share in shares.items()
            if share >= _MATTERS[mark]
            and (
                (self.is_unusual(mark) and not self._is_a_part(mark))
                or (self.names_new_unit and mark != EMPTY and share > 0.5)
            )
        ]

    def _ends(self) -> tuple[float, float]:
        return self.feature.knots[0] / SLACK, self.feature.knots[-1] * SLACK

    def _is_a_part(self, mark: str) -> bool:
        """Whether the marked cells fit inside a short tail of training, as the oldest do. A new unit would not."""
        if self.feature.kind != "number" or self.profile.usual is None or mark == EMPTY or self.feature.knots[0] < 0:
            return False
        (low, high), (least, greatest) = self._ends(), self.profile.usual
        is_short = high < _SHORT_TAIL * greatest if mark == LARGE else least < _SHORT_TAIL * low
        return is_short and self.strays <= _MOST_STRAYS * self.marked[mark]

    def false_values(self) -> Counter[float]:
        """Those that are impossible, and codes that pile up where training had nothing, as 99 does among ages to 90."""
        count = self.codes.total()
        piles_up = count > self.beyond and is_beyond_chance(count, self.rows[EMPTY], 3 / max(self.profile.count, 1))
        return self.impossible | self.codes if piles_up else self.impossible


def _highest_rate(marked: np.ndarray, rows: np.ndarray) -> float:
    """Each group counts with a lower bound on its rate, or the luckiest of many small ones would decide."""
    from scipy.special import betaincinv

    least = max(_LEAST_RATE, float((marked.sum() + 1) / (rows.sum() + 2)))
    above, groups = marked > least * rows, max(int(np.count_nonzero(rows)), 1)
    bounds = betaincinv(marked[above], (rows - marked + 1)[above], 0.5 / groups)
    return math.ceil(1e4 * float(bounds.max(initial=least))) / 1e4


def _reaches(rising: np.ndarray) -> np.ndarray:
    """How far new values seldom go, and how far they never do, if the tail thins out as its last stretch does.

    A positive tail may be as long as Pareto's, whose index is estimated as by Hill (1975). Any other is exponential.
    """
    tail = rising[-max(20, len(rising) // 50) :]
    tail = tail[tail > 0] if tail[-1] > 0 else tail
    steps = np.array([4, 10])
    if tail[-1] > 0:
        return tail[-1] * np.exp(np.minimum(steps * np.log(tail / tail[0]).mean(), 30))
    return tail[-1] + steps * (tail - tail[0]).mean()


def outwards(low: float, high: float, digits: int = 2) -> tuple[float, float]:
    def up(value: float) -> float:
        step = 10.0 ** (math.floor(math.log10(abs(value) or 1)) + 1 - digits)
        return float(f"{math.ceil(value / step) * step:.{digits}g}")

    return 0.0 - up(-low), up(high)


def _outside(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return (values < ends[0]) | (values > ends[1])


def problem_of(tally: Tally) -> str | None:
    """Why the column cannot be scored as it is, and what settles that."""
    name = tally.feature.name
    if changes := tally.changes():
        found = f"{_count(tally, changes[0])} {_remedy(tally, changes[0])}"
    elif false_values := tally.false_values():
        values = [value for value, _ in false_values.most_common(_MOST_CODES)]
        shown = listing(_written(value, tally.feature) for value in values)
        unit = " Check its unit." if tally.feature.kind == "number" else ""
        found = f"{_count_false(tally)}, such as {shown}.{unit} {_name_as_missing(tally.feature, values)}"
    else:
        return None
    return f"{found} If these people do differ so, pass --shifted {name!r}"


def warnings_of(tally: Tally, counts_every_unseen: bool) -> list[str]:
    """For a column that is scored. They quote no cell, since they may go into a report."""
    changes = tally.changes()
    noted = [*changes, UNSEEN] if counts_every_unseen and tally.marked[UNSEEN] else changes
    counts = [_count(tally, mark) for mark in tally.rows if mark in noted or tally.is_unusual(mark)]
    return [*counts, f"{_count_false(tally)}."] if tally.false_values() and not changes else counts


def _count(tally: Tally, mark: str) -> str:
    feature = tally.feature
    if mark == EMPTY:
        what = "have no value"
    elif mark == UNSEEN and feature.kind == "text":
        what = "share no word with the texts of training"
    elif mark == UNSEEN:
        what = "have a category that was rare or unseen in training"
    else:
        assert tally.profile.usual is not None
        comparisons = ("earlier", "later") if feature.kind == "date" else ("smaller", "larger")
        end = _written(tally.profile.usual[mark == LARGE], feature)
        what = f"are {comparisons[mark == LARGE]} than {end}, which was rare in training"
    return f"Column {feature.name!r}: {tally.marked[mark]} of {tally.rows[EMPTY]} rows {what}."


def _count_false(tally: Tally) -> str:
    count = f"{tally.false_values().total()} of {tally.rows[EMPTY]} rows"
    return f"Column {tally.feature.name!r}: {count} have a value outside the range of training"


def _remedy(tally: Tally, mark: str) -> str:
    feature = tally.feature
    if mark == EMPTY:
        return f"Fill it in, or fit again with --exclude {feature.name!r} for a model that does without it."
    if mark == UNSEEN and feature.kind == "text":
        return "Check its language."
    if mark == UNSEEN:
        return f"Training had {listing(filter(None, feature.levels))}: if these are coded otherwise, recode them."
    if 2 * tally.codes.total() > tally.marked[mark]:
        codes = [code for code, _ in tally.codes.most_common(_MOST_CODES)]
        return f"Check its coding. {_name_as_missing(feature, codes)}"
    if feature.kind == "date":
        return "Say how they are written, with --dates, and name any that means missing with --missing VALUE."
    return "If its unit or its coding has changed, convert it."


def _name_as_missing(feature: Feature, values: Sequence[float]) -> str:
    flags = " ".join(f"--missing {f'{feature.name}={_written(value, feature)}'!r}" for value in values)
    return f"Where a value means missing, pass {flags}{', spelt as the cells are' if feature.kind == 'date' else ''}."


def _written(value: float, feature: Feature) -> str:
    return str(np.datetime64(int(value), "D")) if feature.kind == "date" else f"{value:.12g}"
