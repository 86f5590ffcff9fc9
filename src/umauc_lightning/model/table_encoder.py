"""A table's preprocessing: fitted once, then applied to new rows, which must be like the old."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise, starmap
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError, listing
from umauc_lightning.files import validated
from umauc_lightning.model.additive import Layout
from umauc_lightning.model.drift import Profile, Tally, filled, problem_of, warnings_of
from umauc_lightning.model.features import CLIP, Feature
from umauc_lightning.model.folder import TEXT_ENCODERS
from umauc_lightning.model.people import People
from umauc_lightning.model.text import TextEncoder, read_text_encoder
from umauc_lightning.tables.columns import Column, is_list_of_texts, read_categories, read_prose
from umauc_lightning.tables.numbers import Numbers, read_values, with_decimal_mark
from umauc_lightning.tables.table import Table, as_conventions, as_list, as_table, require_known_codes
from umauc_lightning.tables.text import column_key
from umauc_lightning.wording import naming_arguments

_PLACES = {"number": 0, "date": 0, "text": 1, "category": 2}
_LEADING_INPUTS_OF_A_TEXT = 6
_MOST_LISTED = 10


@dataclass
class TableEncoder:
    """Each column of a new table goes through these steps, in `NewRows`:

    1. It is found by its name, and its cells are read as the kind that it had in training.
    2. Numbers are brought to the unit of training.
    3. Its `Feature` turns the values into inputs.
    4. Its `Profile` checks that they are still like those of training.

    Rows hold the numbers and dates first, then the texts, then the categories.

    Attributes:
        headerless_width: if training had no header, its number of columns. They are then known by position.
        decimal, dates: how the training file wrote them. The first settles a new file that is too short to show it.
        missing: the user's own spellings of a missing value, each ``VALUE`` or ``COLUMN=VALUE``.
        profiles: what each feature's column was like.
    """

    features: list[Feature]
    headerless_width: int | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    missing: Sequence[str] = ()
    profiles: Sequence[Profile] = ()

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[Column],
        text_model: TextEncoder | None = None,
        people: People | None = None,
        group: np.ndarray | None = None,
    ) -> tuple["TableEncoder", np.ndarray]:
        """The encoder, and the (N, D) rows of ``columns``. ``table`` shows how they were written.

        ``group`` numbers each row's group, so that the profiles allow for how far groups differ.
        """
        # Sorted, so that the order of a file's columns makes no difference.
        columns = sorted(columns, key=lambda column: (_PLACES[column.kind], column_key(column.name)))
        width = None if table.has_header else table.frame.shape[1]
        written = table.conventions
        decimal, dates = written.decimal or written.seen_decimal, written.dates or written.seen_dates
        features = [Feature.fit(column, text_model, people) for column in columns]
        encoder = cls(features, width, decimal, dates, written.missing)  # type: ignore[arg-type]
        rows, profiles = encoder.empty_rows(len(columns[0].values)), []
        group = np.zeros(len(rows), int) if group is None else group
        for feature, span, column in zip(encoder.features, encoder.spans(), columns, strict=True):
            rows[:, span] = inputs = feature.transform(column.values, column.levels)
            values = filled(column.values, column.levels) if column.levels else column.values
            profiles.append(Profile.fit(feature, values, inputs, group))
        return replace(encoder, profiles=profiles), rows

    def spans(self) -> list[slice]:
        """Where in a row each feature's inputs stand."""
        return list(starmap(slice, pairwise([0, *accumulate(feature.width for feature in self.features)])))

    def leading_inputs(self) -> list[list[int]]:
        """For each feature, the inputs that suffice to tell its values apart."""
        counts = [_LEADING_INPUTS_OF_A_TEXT if feature.kind == "text" else 1 for feature in self.features]
        return [list(range(span.start, span.stop)[:count]) for span, count in zip(self.spans(), counts, strict=True)]

    def widths(self, *kinds: str) -> list[int]:
        """How many inputs each column of these kinds has."""
        return [feature.width for feature in self.features if feature.kind in kinds]

    def layout(self, has_network: bool = False) -> Layout:
        level_counts = [len(feature.levels) + 1 for feature in self.features if feature.kind == "category"]
        return Layout(self.widths("number", "date"), self.widths("text"), level_counts, has_network)

    def encode(
        self, x: Any, *, shifted: Any = None, missing: Any = None, dates: str | None = None, decimal: str | None = None
    ) -> np.ndarray:
        """(N, D) rows. It raises `InputError` at a column that is unlike training, unless that is ``shifted``.

        ``missing``, ``dates`` and ``decimal`` say how ``x`` is written, as they do for `UmAUCRanker`.
        """
        if is_list_of_texts(x) and len(self.features) == 1:
            x = pd.DataFrame({self.features[0].name: list(x)})
        table, new = as_table(x), NewRows(self, as_list(shifted))
        with naming_arguments():
            rows = new.encode(x if table is x else replace(table, conventions=as_conventions(decimal, dates, missing)))
            for warning in new.check():
                warnings.warn(warning, stacklevel=3)
        return rows

    def encode_held_out(self, table: Table) -> np.ndarray:
        """More rows of the file that it was fitted on, which need no check."""
        return NewRows(self).encode(table.written(seen_dates=self.dates))

    def empty_rows(self, count: int) -> np.ndarray:
        return np.empty((count, sum(feature.width for feature in self.features)), dtype=np.float32)

    def example_row(self) -> np.ndarray:
        """One that every stored setting has a part in, with the last level of each category."""
        with np.errstate(divide="raise", invalid="raise"):
            return np.hstack([one.transform(np.zeros(1, int), ["a word", *one.levels][-1:]) for one in self.features])

    def to_json(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("headerless_width", "decimal", "dates", "missing")}
        settings["profiles"] = list(map(asdict, self.profiles))
        features = [{name: value for name, value in vars(one).items() if name != "encoder"} for one in self.features]
        encoders = self._text_encoders()
        for content, feature in zip(features, self.features, strict=True):
            if feature.encoder is not None:
                content["encoder"] = encoders.index(feature.encoder)
        return {"kind": "table", "features": features, "text_encoders": [one.to_json() for one in encoders], **settings}

    def write_files(self, folder: Path) -> None:
        for index, encoder in enumerate(self._text_encoders()):
            (folder / TEXT_ENCODERS).mkdir(exist_ok=True)
            encoder.write(folder / TEXT_ENCODERS / str(index))

    def _text_encoders(self) -> list[TextEncoder]:
        """Columns share a pretrained one."""
        return list(dict.fromkeys(feature.encoder for feature in self.features if feature.encoder is not None))

    @classmethod
    def from_json(cls, content: Mapping[str, Any], folder: Path) -> "TableEncoder":
        fields = {name: value for name, value in content.items() if name != "kind"}
        described = enumerate(fields.pop("text_encoders"))
        encoders = [read_text_encoder(one, folder / TEXT_ENCODERS / str(index)) for index, one in described]
        fields["features"] = [
            feature | {"encoder": encoders[feature["encoder"]] if feature["kind"] == "text" else None}
            for feature in content["features"]
        ]
        return validated(cls, fields)


class NewRows:
    """One table, given to `encode` whole or in chunks. Its rows must not be used before `check` has passed.

    Args:
        shifted: columns, by name or by position from 0, that the user knows to differ from training.
    """

    def __init__(self, encoder: TableEncoder, shifted: Sequence[str | int] = ()) -> None:
        self.encoder, self.shifted = encoder, shifted
        self._tallies = list(starmap(Tally, zip(encoder.features, encoder.profiles, strict=True)))
        self._last: Table | None = None
        self._notations: dict[str, str] = {}  # By column: its cells' unit, or their order of day and month.
        self._percent_factors: dict[str, int] = {}

    def encode(self, table: Table) -> np.ndarray:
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
        return rows

    def check(self, counts_every_unseen: bool = False) -> list[str]:
        """Stop if a column has changed and is not said to be shifted. Otherwise return the warnings."""
        assert self._last is not None
        table = self._last
        named = [table.frame.columns[one] if _is_position(one, table) else one for one in self.shifted]
        shifted = {table.column(name).name for flag in named for name in table.split(str(flag))}
        unexplained = [tally for tally in self._tallies if table.column(tally.feature.name).name not in shifted]
        if problems := list(filter(None, map(problem_of, unexplained))):
            more = f"\n  {len(problems) - _MOST_LISTED:,} more columns differ." if problems[_MOST_LISTED:] else ""
            opening = f"{table.source} is unlike the rows of training."
            raise InputError("\n  ".join([opening, *problems[:_MOST_LISTED]]) + more)
        return [warning for tally in self._tallies for warning in warnings_of(tally, counts_every_unseen)]

    def _read(self, feature: Feature, name: str, table: Table) -> Numbers:
        column = table.frame[name]
        advice = "It was one in training. Mend it, or name it with --missing VALUE."
        numbers = read_values(column, table, feature.kind, advice, self.encoder.decimal)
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
