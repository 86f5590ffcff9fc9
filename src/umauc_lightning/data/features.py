"""How one column of a table becomes network inputs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from umauc_lightning.data.people import People
from umauc_lightning.data.text_encoders import TextEncoder, text_inputs
from umauc_lightning.errors import InputError
from umauc_lightning.readers.columns import Column, Kind
from umauc_lightning.readers.limits import MOST_CATEGORIES

CLIP = 6.0
MOST_LEVELS = 250
_FEWEST_ROWS_FOR_A_LEVEL = 5
_KNOTS = 33
_YES_OR_NO = {"y": "yes", "t": "yes", "n": "no", "f": "no"}


@dataclass(frozen=True)
class Feature:
    """A number or date x gives two inputs, both 0 where x is missing, and a third if ``has_missing``::

        clip((x − centre)/scale, ±6),   interp(x, knots, ranks),   1 if x is missing else 0

    The second is x's standardised rank, which sees detail that a long tail would squash.
    A category gives one input: 1 + its index in ``levels``, or 0 for a rare or unseen one.
    Text gives the K inputs of its ``encoder``.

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
        return 1 if self.kind == "category" else 2 + self.has_missing

    @classmethod
    def fit(cls, column: Column, text_model: TextEncoder | None = None, people: People | None = None) -> "Feature":
        if column.kind == "text":
            from umauc_lightning.data.word_encoder import WordEncoder  # scikit-learn is slow to import.

            return cls(column.name, column.kind, encoder=text_model or WordEncoder.fit(column.levels, column.name))
        if column.kind == "category":
            return cls(column.name, column.kind, levels=_common_levels(column))
        known = np.sort(column.values[np.isfinite(column.values)])
        known = known if len(known) else np.zeros(1)
        low, high = np.quantile(known, [0.001, 0.999], method="nearest")
        tamed = known.clip(low, high) if low < high else known  # One typo must not set the scale.
        knots = np.unique(np.quantile(known, np.linspace(0, 1, _KNOTS), method="nearest"))
        below = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / (2 * len(known))
        return cls(
            column.name,
            column.kind,
            centre=float(tamed.mean()),
            scale=float(tamed.std() or 1),
            knots=knots.tolist(),
            ranks=((below - 0.5) * math.sqrt(12)).tolist(),
            has_missing=int(np.isnan(column.values).sum()) >= _FEWEST_ROWS_FOR_A_LEVEL,
            unit=column.unit or ("fraction" if np.abs(known).max() <= 1 else "plain"),
        )

    def transform(self, values: np.ndarray, levels: Sequence[str] = ()) -> np.ndarray:
        """(N,) values as a `Column` holds them → (N, width)."""
        if self.encoder is not None:
            return text_inputs(self.encoder, levels)[values]
        if self.kind == "category":
            return np.array(self._codes(levels), dtype=int)[values, None]
        inputs = [np.clip((values - self.centre) / self.scale, -CLIP, CLIP), np.interp(values, self.knots, self.ranks)]
        missing = np.isnan(values)
        return np.stack([*(np.where(missing, 0, part) for part in inputs), missing][: self.width], axis=1)

    def _codes(self, levels: Sequence[str]) -> list[int]:
        exact = {level: index for index, level in enumerate(self.levels, 1)}
        is_yes_or_no = {_YES_OR_NO.get(level, level) for level in self.levels} - {""} == {"yes", "no"}

        def loosely(level: str) -> str:
            """Y is still yes in another export, and 06037 itself after a spreadsheet has made it 6037 or 6037.0."""
            level = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", level)
            return _YES_OR_NO.get(level, level) if is_yes_or_no else level

        loose = {} if exact.keys() >= set(levels) else {loosely(level): code for level, code in exact.items()}
        return [exact.get(level) or loose.get(loosely(level), 0) for level in levels]


def _common_levels(column: Column) -> list[str]:
    if len(column.levels) > MOST_CATEGORIES:
        raise InputError(
            f"The column {column.name!r} has {len(column.levels):,} categories; the limit is {MOST_CATEGORIES:,}. "
            "Leave it out with --exclude."
        )
    counts = np.bincount(column.values)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    return [column.levels[index] for index in commonest if counts[index] >= _FEWEST_ROWS_FOR_A_LEVEL]
