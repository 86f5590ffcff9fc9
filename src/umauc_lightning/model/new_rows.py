"""Encoding rows to score, which stops where a column is not what it was in training."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.errors import InputError, listing
from umauc_lightning.model import findings
from umauc_lightning.model.features import CLIP, Feature
from umauc_lightning.model.profiles import Profile, Tally, filled
from umauc_lightning.tables.columns import read_categories, require_readable
from umauc_lightning.tables.dates import read_dates
from umauc_lightning.tables.numbers import Numbers, read_numbers, with_decimal_mark
from umauc_lightning.tables.prose import read_prose
from umauc_lightning.tables.table import Table, require_known_codes

if TYPE_CHECKING:
    from umauc_lightning.model.table_encoder import TableEncoder

_MOST_LISTED = 10


class NewRows:
    """One table, given to `encode` whole or in chunks. Its rows must not be used before `check` has passed.

    Args:
        shifted: columns, by name or by position from 0, that the user knows to differ from training.
    """

    def __init__(self, encoder: "TableEncoder", shifted: Sequence[str | int] = ()) -> None:
        self.encoder, self.shifted = encoder, shifted
        profiles = encoder.profiles or map(Profile.guess, encoder.features)
        self._tallies = list(map(Tally, encoder.features, profiles))
        self._last: Table | None = None
        self._notations: dict[str, str] = {}  # By column: its cells' unit, or their order of day and month.
        self._percent_factors: dict[str, int] = {}

    def encode(self, table: Table) -> Tensor:
        """(N, D) rows. What an earlier chunk showed of the notation holds for this one."""
        encoder, names = self.encoder, self._match(table)
        if self._last is None:
            own = tuple(code for code in table.conventions.missing if code not in encoder.missing)
            require_known_codes(table.written(missing=own).conventions, [table])
        else:
            seen = self._last.conventions
            table = table.written(seen_decimal=seen.seen_decimal, seen_dates=seen.seen_dates)
        table = table.written(missing=tuple({*table.conventions.missing, *encoder.missing}))
        table = with_decimal_mark(table, [names[one.name] for one in encoder.features if one.kind == "number"])
        rows, columns = encoder.empty_rows(len(table.frame)), []
        for tally, feature, span in zip(self._tallies, encoder.features, encoder.spans(), strict=True):
            if feature.kind in ("category", "text"):
                read = read_prose if feature.kind == "text" else read_categories
                codes, levels = read(table.text(names[feature.name]), table)
                rows[:, span] = feature.transform(codes, levels)
                columns.append(filled(codes, levels))
            else:
                numbers = self._read(feature, names[feature.name], table)
                table = table.written(seen_dates=table.conventions.seen_dates or numbers.day_order)
                tally.names_new_unit |= numbers.unit not in ("", feature.unit)
                columns.append(self._in_training_units(numbers, feature, table))
                rows[:, span] = feature.transform(columns[-1])
        for tally, values, span in zip(self._tallies, columns, encoder.spans(), strict=True):
            tally.add(values, rows[:, span])
        self._last = table
        return torch.from_numpy(rows)

    def check(self, counts_every_unseen: bool = False) -> list[str]:
        """Stop if a column has changed and is not said to be shifted. Otherwise return the warnings."""
        assert self._last is not None
        table = self._last
        named = [table.frame.columns[one] if _is_position(one, table) else one for one in self.shifted]
        shifted = {table.column(name).name for flag in named for name in table.split(str(flag))}
        unexplained = [tally for tally in self._tallies if table.column(tally.feature.name).name not in shifted]
        if problems := list(filter(None, map(findings.problem, unexplained))):
            more = f"\n  {len(problems) - _MOST_LISTED:,} more columns differ." if problems[_MOST_LISTED:] else ""
            opening = f"{table.source} is unlike the rows of training."
            raise InputError("\n  ".join([opening, *problems[:_MOST_LISTED]]) + more)
        return [warning for tally in self._tallies for warning in findings.warnings(tally, counts_every_unseen)]

    def _read(self, feature: Feature, name: str, table: Table) -> Numbers:
        column = table.frame[name]
        is_date = feature.kind == "date"
        numbers = read_dates(column, table) if is_date else read_numbers(column, table, self.encoder.decimal)
        advice = "It was one in training. Mend it, or name it with --missing VALUE."
        require_readable(numbers, column, table, feature.kind, advice)
        notation = numbers.day_order or numbers.unit
        if notation and notation != (earlier := self._notations.setdefault(feature.name, notation)):
            raise InputError(
                f"{table.source}: the column {name!r} goes from {earlier} to {notation}. Write it one way."
            )
        return numbers

    def _in_training_units(self, numbers: Numbers, feature: Feature, table: Table) -> np.ndarray:
        """12% is 12 to a column that was trained on values such as 12, and 0.12 otherwise."""
        if numbers.unit and feature.unit not in (numbers.unit, "plain", "fraction"):
            raise InputError(
                f"{table.source}: the column {feature.name!r} is in {numbers.unit!r}, and was in {feature.unit!r} in "
                "training. Convert it."
            )
        if feature.unit == "plain" and numbers.percent.any():
            # Fractions that pass 1 count as plain too. Beside them, 66 for 66% would be far too large.
            too_large = 100 * np.nanmean(np.abs(numbers.values)) > 10 * (abs(feature.centre) + feature.scale)
            factor = self._percent_factors.setdefault(feature.name, 1 if too_large else 100)
            return np.where(numbers.percent, factor * numbers.values, numbers.values)
        far_out = np.abs(numbers.values) > max(1, abs(feature.centre) + CLIP * feature.scale)
        if feature.unit == "percent" and (far_out & ~numbers.percent).any():
            raise InputError(
                f"{table.source}: the column {feature.name!r} had % signs in training, and here has large values "
                "without. Write 12% or 0.12, not 12."
            )
        return numbers.values

    def _match(self, table: Table) -> dict[str, str]:
        """The table's name for each feature."""
        features, width = self.encoder.features, self.encoder.headerless_width
        if width is not None and not table.has_header and table.frame.shape[1] != width:
            raise InputError(
                f"{table.source} has {table.frame.shape[1]} columns and no header. The model knows its columns by "
                f"position, so it needs all {width} that training had."
            )
        if absent := [feature.name for feature in features if not table.has(feature.name)]:
            raise InputError(f"{table.source} lacks columns that the model needs: {listing(absent, 20)}.")
        return {feature.name: str(table.column(feature.name).name) for feature in features}


def _is_position(column: object, table: Table) -> bool:
    return isinstance(column, Integral) and not isinstance(column, bool) and 0 <= int(column) < table.frame.shape[1]
