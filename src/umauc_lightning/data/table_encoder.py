"""A table's fitted preprocessing: one float for each column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.data.columns import Column, Kind, read_categories, require_readable
from umauc_lightning.data.dates import read_dates
from umauc_lightning.data.limits import MOST_CATEGORIES
from umauc_lightning.data.numbers import Numbers, learn_decimal_mark, read_numbers
from umauc_lightning.data.table import Table, as_table
from umauc_lightning.data.text import column_key
from umauc_lightning.errors import InputError, listing

CLIP = 6.0
_FEWEST_ROWS_FOR_A_LEVEL = 5


@dataclass(frozen=True)
class Feature:
    """A number or date becomes clip((value − centre)/scale, ±6), or NaN where missing.

    A category becomes 1 + its index in ``levels``, or 0 for a rare or unseen one.

    Attributes:
        has_missing: whether training saw enough missing values to learn what they mean.
        unit: ``percent`` if training wrote % signs, ``fraction`` if its values lay within ±1, else ``plain``.
    """

    name: str
    kind: Kind
    centre: float = 0.0
    scale: float = 1.0
    has_missing: bool = False
    unit: str = "plain"
    levels: Sequence[str] = ()

    @classmethod
    def fit(cls, column: Column) -> "Feature":
        if column.kind == "category":
            if len(column.levels) > MOST_CATEGORIES:
                raise InputError(
                    f"The column {column.name!r} has {len(column.levels):,} categories; the limit is "
                    f"{MOST_CATEGORIES:,}. Leave it out with --exclude."
                )
            common = np.flatnonzero(np.bincount(column.values) >= _FEWEST_ROWS_FOR_A_LEVEL)
            return cls(column.name, column.kind, levels=[column.levels[index] for index in common])
        known = column.values[np.isfinite(column.values)]
        known = known if len(known) else np.zeros(1)
        tamed = np.clip(
            known, *np.quantile(known, [0.001, 0.999], method="nearest")
        )  # One typo must not set the scale.
        unit = "percent" if column.percent else "fraction" if np.abs(known).max() <= 1 else "plain"
        has_missing = int(np.isnan(column.values).sum()) >= _FEWEST_ROWS_FOR_A_LEVEL
        return cls(
            column.name, column.kind, float(tamed.mean()), float(tamed.std() or known.std() or 1), has_missing, unit
        )

    def transform(self, values: np.ndarray, levels: Sequence[str] = ()) -> np.ndarray:
        if self.kind != "category":
            return np.clip((values - self.centre) / self.scale, -CLIP, CLIP)
        codes = {level: index for index, level in enumerate(self.levels, 1)}
        return np.array([codes.get(level, 0) for level in levels], dtype=int)[values]


@dataclass
class TableEncoder:
    """Rows hold the numbers and dates first, then the categories.

    Attributes:
        headerless_width: if training had no header, its number of columns. They are then known by position.
        decimal, dates: how the training file wrote them, for new files too short to show it.
        unknown: by column, how many cells encoded so far had a rare or unseen category.
    """

    features: list[Feature]
    headerless_width: int | None = None
    decimal: str | None = None
    dates: str | None = None
    unknown: Counter[str] = field(default_factory=Counter, compare=False)

    @classmethod
    def fit(cls, table: Table, columns: Sequence[Column]) -> tuple["TableEncoder", Tensor]:
        """The encoder, and the (N, D) rows of the training table."""
        # Sorted, so that the order of a file's columns makes no difference.
        columns = sorted(columns, key=lambda column: (column.kind == "category", column_key(column.name)))
        features = [Feature.fit(column) for column in columns]
        rows = np.empty((len(table.frame), len(features)), dtype=np.float32)
        for index, (feature, column) in enumerate(zip(features, columns, strict=True)):
            rows[:, index] = feature.transform(column.values, column.levels)
        width = None if table.has_header else table.frame.shape[1]
        return cls(features, width, table.conventions.decimal, table.conventions.dates), torch.from_numpy(rows)

    def encode(self, x: Any) -> Tensor:
        table = as_table(x)
        names = self._match(table)
        learn_decimal_mark(table, [names[feature.name] for feature in self.features if feature.kind == "number"])
        rows = np.empty((len(table.frame), len(self.features)), dtype=np.float32)
        for index, feature in enumerate(self.features):
            column = table.frame[names[feature.name]]
            if feature.kind == "category":
                rows[:, index] = feature.transform(*read_categories(column, table))
                self.unknown[feature.name] += int((rows[:, index] == 0).sum())
                continue
            is_date = feature.kind == "date"
            numbers = read_dates(column, table, self.dates) if is_date else read_numbers(column, table, self.decimal)
            advice = "It was one in training. Mend it, or name it with --missing VALUE."
            require_readable(numbers, column, table, feature.kind, advice)
            rows[:, index] = feature.transform(_in_training_units(numbers, feature, table))
        return torch.from_numpy(rows)

    def _match(self, table: Table) -> dict[str, str]:
        """The table's name for each feature."""
        if self.headerless_width is not None and not table.has_header and table.frame.shape[1] != self.headerless_width:
            raise InputError(
                f"{table.source} has {table.frame.shape[1]} columns and no header. The model knows its columns by "
                f"position, so it needs all {self.headerless_width} that training had."
            )
        present = {column_key(name): name for name in table.frame.columns}
        if absent := [feature.name for feature in self.features if column_key(feature.name) not in present]:
            raise InputError(f"{table.source} lacks columns that the model needs: {listing(absent, 20)}.")
        return {feature.name: present[column_key(feature.name)] for feature in self.features}

    def to_json(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("headerless_width", "decimal", "dates")}
        return {"kind": "table", "features": [asdict(feature) for feature in self.features], **settings}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "TableEncoder":
        return cls(**{**content, "features": [Feature(**feature) for feature in content["features"]]})


def _in_training_units(numbers: Numbers, feature: Feature, table: Table) -> np.ndarray:
    """12% is 12 to a column that was trained on values such as 12, and 0.12 otherwise."""
    if feature.unit == "plain":
        return np.where(numbers.percent, 100 * numbers.values, numbers.values)
    far_out = np.abs(numbers.values) > max(1, abs(feature.centre) + CLIP * feature.scale)
    if feature.unit == "percent" and (far_out & ~numbers.percent).any():
        raise InputError(
            f"{table.source}: the column {feature.name!r} had % signs in training, and here has large values "
            "without. Write 12% or 0.12, not 12."
        )
    return numbers.values
