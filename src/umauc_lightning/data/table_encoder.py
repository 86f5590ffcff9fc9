"""A table's fitted preprocessing."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from umauc_lightning.data.encoders import TEXT_ENCODERS
from umauc_lightning.data.features import CLIP, Feature
from umauc_lightning.data.people import People
from umauc_lightning.data.text_encoders import TextEncoder, read_text_encoder
from umauc_lightning.errors import InputError, listing
from umauc_lightning.readers.columns import Column, read_categories, require_readable
from umauc_lightning.readers.dates import read_dates
from umauc_lightning.readers.numbers import Numbers, read_numbers, with_decimal_mark
from umauc_lightning.readers.prose import is_list_of_texts, read_prose
from umauc_lightning.readers.table import Conventions, Table, as_table
from umauc_lightning.readers.text import column_key

Oddities = Counter[tuple[str, str]]
UNSEEN = "have a category that was rare or unseen in training"
OUT_OF_RANGE = "lie outside the range seen in training"
EMPTY = "have no value"
UNREAD = "share no word with the texts of training, and are scored as empty"
_FEWEST_TO_WARN = 20
_PLACES = {"number": 0, "date": 0, "text": 1, "category": 2}


@dataclass
class TableEncoder:
    """Rows hold the numbers and dates first, then the texts, then the categories.

    Attributes:
        headerless_width: if training had no header, its number of columns. They are then known by position.
        decimal, dates: how the training file wrote them, for new files too short to show it.
        missing: the user's own spellings of a missing value, each ``VALUE`` or ``COLUMN=VALUE``.
    """

    features: list[Feature]
    headerless_width: int | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[Column],
        text_model: TextEncoder | None = None,
        people: People | None = None,
        group: np.ndarray | None = None,
    ) -> tuple["TableEncoder", Tensor]:
        """The encoder, and the (N, D) rows of ``columns``. ``table`` shows how they were written."""
        # Sorted, so that the order of a file's columns makes no difference.
        columns = sorted(columns, key=lambda column: (_PLACES[column.kind], column_key(column.name)))
        width = None if table.has_header else table.frame.shape[1]
        written = table.conventions
        decimal, dates = written.decimal or written.seen_decimal, written.dates or written.seen_dates
        features = [Feature.fit(column, text_model, people) for column in columns]
        encoder = cls(features, width, decimal, dates, written.missing)
        rows = encoder._empty_rows(len(columns[0].values))
        for feature, span, column in zip(encoder.features, encoder.spans(), columns, strict=True):
            rows[:, span] = feature.transform(column.values, column.levels)
        return encoder, torch.from_numpy(rows)

    def spans(self) -> list[slice]:
        """Where in a row each feature's inputs stand."""
        return list(starmap(slice, pairwise([0, *accumulate(feature.width for feature in self.features)])))

    def widths(self, *kinds: str) -> list[int]:
        """How many inputs each column of these kinds has."""
        return [feature.width for feature in self.features if feature.kind in kinds]

    def level_shares(self, rows: Tensor) -> list[list[float]]:
        """For each category column, each code's share of ``rows``."""
        return [
            (
                torch.bincount(rows[:, span.start].long(), minlength=len(feature.levels) + 1).double() / len(rows)
            ).tolist()
            for feature, span in zip(self.features, self.spans(), strict=True)
            if feature.kind == "category"
        ]

    def encode(self, x: Any) -> Tensor:
        """(N, D) rows. Warns of a column that is mostly unlike training."""
        if is_list_of_texts(x) and len(self.features) == 1:
            x = pd.DataFrame({self.features[0].name: list(x)})
        rows, oddities, _ = self.encode_and_count(as_table(x))
        for (name, oddity), count in oddities.items():
            if count > max(len(rows) / 2, _FEWEST_TO_WARN):
                warnings.warn(f"Column {name!r}: {count:,} of {len(rows):,} rows {oddity}.", stacklevel=3)
        return rows

    def encode_and_count(self, table: Table) -> tuple[Tensor, Oddities, Conventions]:
        """The rows; by column and kind, how many cells are unlike those of training; and the conventions found."""
        table = table.written(missing=tuple({*table.conventions.missing, *self.missing}))
        oddities: Oddities = Counter()
        names = self._match(table)
        table = with_decimal_mark(table, [names[feature.name] for feature in self.features if feature.kind == "number"])
        rows = self._empty_rows(len(table.frame))
        for feature, span in zip(self.features, self.spans(), strict=True):
            column = table.frame[names[feature.name]]
            if feature.kind == "category":
                rows[:, span] = feature.transform(*read_categories(table.text(names[feature.name]), table))
                oddities[feature.name, UNSEEN] += int((rows[:, span] == 0).sum())
                continue
            if feature.kind == "text":
                codes, texts = read_prose(table.text(names[feature.name]), table)
                rows[:, span], is_empty = feature.transform(codes, texts), np.array([not text for text in texts])[codes]
                oddities[feature.name, EMPTY] += int(is_empty.sum())
                oddities[feature.name, UNREAD] += int((~rows[:, span].any(1)).sum() - is_empty.sum())
                continue
            is_date = feature.kind == "date"
            numbers = read_dates(column, table) if is_date else read_numbers(column, table, self.decimal)
            table = table.written(seen_dates=table.conventions.seen_dates or numbers.day_order) if is_date else table
            advice = "It was one in training. Mend it, or name it with --missing VALUE."
            require_readable(numbers, column, table, feature.kind, advice)
            values = _in_training_units(numbers, feature, table)
            rows[:, span] = feature.transform(values)
            oddities[feature.name, OUT_OF_RANGE] += int(
                ((values < feature.knots[0]) | (values > feature.knots[-1])).sum()
            )
            oddities[feature.name, EMPTY] += int(np.isnan(values).sum())
        return torch.from_numpy(rows), oddities, table.conventions

    def _empty_rows(self, count: int) -> np.ndarray:
        return np.empty((count, sum(feature.width for feature in self.features)), dtype=np.float32)

    def _match(self, table: Table) -> dict[str, str]:
        """The table's name for each feature."""
        if self.headerless_width is not None and not table.has_header and table.frame.shape[1] != self.headerless_width:
            raise InputError(
                f"{table.source} has {table.frame.shape[1]} columns and no header. The model knows its columns by "
                f"position, so it needs all {self.headerless_width} that training had."
            )
        if absent := [feature.name for feature in self.features if not table.has(feature.name)]:
            raise InputError(f"{table.source} lacks columns that the model needs: {listing(absent, 20)}.")
        return {feature.name: str(table.column(feature.name).name) for feature in self.features}

    def to_json(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("headerless_width", "decimal", "dates", "missing")}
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
        fields = dict(content)
        described = enumerate(fields.pop("text_encoders", ()))
        encoders = [read_text_encoder(one, folder / TEXT_ENCODERS / str(index)) for index, one in described]
        fields["features"] = [
            Feature(**feature | {"encoder": encoders[feature["encoder"]] if feature["kind"] == "text" else None})
            for feature in content["features"]
        ]
        return cls(**fields)


def _in_training_units(numbers: Numbers, feature: Feature, table: Table) -> np.ndarray:
    """12% is 12 to a column that was trained on values such as 12, and 0.12 otherwise."""
    if numbers.unit and feature.unit not in (numbers.unit, "plain", "fraction"):
        raise InputError(
            f"{table.source}: the column {feature.name!r} is in {numbers.unit!r}, and was in {feature.unit!r} in "
            "training. Convert it."
        )
    if feature.unit == "plain" and numbers.percent.any():
        # Fractions that pass 1 count as plain too. Beside them, 66 for 66% would be far too large.
        too_large = 100 * np.nanmean(np.abs(numbers.values)) > 10 * (abs(feature.centre) + feature.scale)
        return np.where(numbers.percent & ~too_large, 100 * numbers.values, numbers.values)
    far_out = np.abs(numbers.values) > max(1, abs(feature.centre) + CLIP * feature.scale)
    if feature.unit == "percent" and (far_out & ~numbers.percent).any():
        raise InputError(
            f"{table.source}: the column {feature.name!r} had % signs in training, and here has large values "
            "without. Write 12% or 0.12, not 12."
        )
    return numbers.values
