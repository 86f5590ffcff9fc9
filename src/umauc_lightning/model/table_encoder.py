"""A table's fitted preprocessing."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from umauc_lightning.model.encoders import TEXT_ENCODERS
from umauc_lightning.model.features import Feature
from umauc_lightning.model.new_rows import NewRows
from umauc_lightning.model.people import People
from umauc_lightning.model.profiles import Profile, filled
from umauc_lightning.model.settings import as_conventions, as_list
from umauc_lightning.model.text_encoders import TextEncoder, read_text_encoder
from umauc_lightning.tables.columns import Column
from umauc_lightning.tables.prose import is_list_of_texts
from umauc_lightning.tables.table import Table, as_table
from umauc_lightning.tables.text import column_key
from umauc_lightning.wording import naming_arguments

_PLACES = {"number": 0, "date": 0, "text": 1, "category": 2}
_LEADING_INPUTS_OF_A_TEXT = 6


@dataclass
class TableEncoder:
    """Rows hold the numbers and dates first, then the texts, then the categories.

    Attributes:
        headerless_width: if training had no header, its number of columns. They are then known by position.
        decimal, dates: how the training file wrote them. The first settles a new file that is too short to show it.
        missing: the user's own spellings of a missing value, each ``VALUE`` or ``COLUMN=VALUE``.
        profiles: what each feature's column was like. A model of an earlier release has none.
    """

    features: list[Feature]
    headerless_width: int | None = None
    decimal: str | None = None
    dates: str | None = None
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
    ) -> tuple["TableEncoder", Tensor]:
        """The encoder, and the (N, D) rows of ``columns``. ``table`` shows how they were written.

        ``group`` numbers each row's group, so that the profiles allow for how far groups differ.
        """
        # Sorted, so that the order of a file's columns makes no difference.
        columns = sorted(columns, key=lambda column: (_PLACES[column.kind], column_key(column.name)))
        width = None if table.has_header else table.frame.shape[1]
        written = table.conventions
        decimal, dates = written.decimal or written.seen_decimal, written.dates or written.seen_dates
        features = [Feature.fit(column, text_model, people) for column in columns]
        encoder = cls(features, width, decimal, dates, written.missing)
        rows, profiles = encoder.empty_rows(len(columns[0].values)), []
        group = np.zeros(len(rows), int) if group is None else group
        for feature, span, column in zip(encoder.features, encoder.spans(), columns, strict=True):
            rows[:, span] = feature.transform(column.values, column.levels)
            values = filled(column.values, column.levels) if column.levels else column.values
            profiles.append(Profile.fit(feature, values, rows[:, span], group))
        return replace(encoder, profiles=profiles), torch.from_numpy(rows)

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

    def level_shares(self, rows: Tensor) -> list[list[float]]:
        """For each category column, each code's share of ``rows``."""
        return [
            (
                torch.bincount(rows[:, span.start].long(), minlength=len(feature.levels) + 1).double() / len(rows)
            ).tolist()
            for feature, span in zip(self.features, self.spans(), strict=True)
            if feature.kind == "category"
        ]

    def encode(
        self, x: Any, *, shifted: Any = None, missing: Any = None, dates: str | None = None, decimal: str | None = None
    ) -> Tensor:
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

    def encode_held_out(self, table: Table) -> Tensor:
        """More rows of the file that it was fitted on, which need no check."""
        return NewRows(self).encode(table.written(seen_dates=self.dates))

    def empty_rows(self, count: int) -> np.ndarray:
        return np.empty((count, sum(feature.width for feature in self.features)), dtype=np.float32)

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
        fields = dict(content)
        described = enumerate(fields.pop("text_encoders", ()))
        encoders = [read_text_encoder(one, folder / TEXT_ENCODERS / str(index)) for index, one in described]
        fields["features"] = [
            Feature(**feature | {"encoder": encoders[feature["encoder"]] if feature["kind"] == "text" else None})
            for feature in content["features"]
        ]
        fields["profiles"] = [Profile(**profile) for profile in fields.get("profiles", ())]
        return cls(**fields)
