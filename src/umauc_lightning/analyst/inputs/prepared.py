"""A sample that is ready for the learners."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.inputs.sample import Groups
from umauc_lightning.core.bags import Bags
from umauc_lightning.core.stores import Kind, Store
from umauc_lightning.errors import listing
from umauc_lightning.model.embedding import Embedding
from umauc_lightning.model.people import People
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.trained import Encoder
from umauc_lightning.tables.columns import Column

TINY_GROUP = 10


@dataclass(eq=False)
class Prepared:
    """A sample, ready for the learners.

    Attributes:
        features: (N, H, W, C) uint8 images, or (N, D) floats: a table's, or those of the ``embedding``.
        images: where the images can be read again, and ``image_names`` their files, if they have any.
        texts: the columns of free text.
        people: which rows may be one person's.
        ids: (N,) as text, where the table has an id column. They are never stored.
        level_shares: for each category column, each code's share of the rows.
        left_out: the reason for each column that is not used.
        column_warnings: those of the ``warnings`` that concern a column.
        knowledge_warnings: those that concern the ``knowledge``.
        weights: (N,) survey weights.
    """

    groups: Groups
    encoder: Encoder
    features: Tensor
    embedding: Embedding | None = None
    images: Store | None = None
    image_names: list[str] = field(default_factory=list)
    texts: list[Column] = field(default_factory=list)
    people: People = field(default_factory=People)
    ids: pd.Series | None = None
    level_shares: list[list[float]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    reading_warnings: list[str] = field(default_factory=list)
    column_warnings: list[str] = field(default_factory=list)
    knowledge: Knowledge = field(default_factory=Knowledge)
    knowledge_warnings: list[str] = field(default_factory=list)
    weights: np.ndarray | None = None

    @property
    def number_widths(self) -> list[int]:
        """For each number or date column, how many inputs it has."""
        return self.encoder.widths("number", "date") if isinstance(self.encoder, TableEncoder) else []

    @property
    def vector_widths(self) -> list[int]:
        """Likewise for each embedding."""
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.widths("text")
        return [] if self.embedding is None else [self.features.shape[1]]

    @property
    def kind(self) -> Kind:
        if self.number_widths or self.level_shares:
            return "table"
        return "vectors" if self.vector_widths else "images"

    def bags(self) -> Bags:
        return Bags.of_rows(self.features, torch.from_numpy(self.groups.bag_of_row), self.kind)

    @property
    def warnings(self) -> list[str]:
        return [*self.reading_warnings, *_tiny_groups(self.groups), *self.column_warnings, *self.knowledge_warnings]


def _tiny_groups(groups: Groups) -> list[str]:
    tiny = list(compress(groups.names, groups.sizes < TINY_GROUP))
    return [f"Tiny groups, with under {TINY_GROUP} rows, say little on their own: {listing(tiny)}."] if tiny else []
