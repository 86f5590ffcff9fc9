"""What a user gives to learn from, whether it came in files or in arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from umauc_lightning.tables.image_files import ImagePaths
from umauc_lightning.tables.table import Table

SAMPLED_FOR = "sampled_for"  # The column that marks a file of `umauc sample`.


@dataclass(frozen=True, eq=False)
class Groups:
    """The user's G groups, numbered from the highest rate down. Tied groups share a bag.

    Attributes:
        of_row: (N,) each row's group.
        names, entries: each group's name, and what the order says of it.
        bag_of_group: (G,) each group's bag, which is its rank counted from 0.
        rates: (G,) each group's share of positives, where the user gave it.
        totals: (G,) the number that each rate is out of, where the order has a column of them.
        may_be_counts: whether the order is by whole numbers, and not by rates.
        header: what their names are called, where they came in a column or in the argument ``groups``.
    """

    of_row: np.ndarray
    names: list[str]
    entries: list[str]
    bag_of_group: np.ndarray
    rates: np.ndarray | None = None
    totals: np.ndarray | None = None
    may_be_counts: bool = False
    header: str | None = None

    @classmethod
    def ordered(
        cls,
        of_row: np.ndarray,
        names: Sequence[str],
        entries: Sequence[str],
        values: np.ndarray,
        rates: np.ndarray | None = None,
        totals: np.ndarray | None = None,
    ) -> "Groups":
        """Renumber groups by their ``values``, which are higher for a higher rate. Those with no row are dropped."""
        present = np.unique(of_row)
        # Names break ties, so that the order of the rows makes no difference to the numbers.
        in_order = present[np.lexsort((np.array(names)[present], -values[present]))]
        number = np.zeros(len(names), dtype=np.int64)
        number[in_order] = np.arange(len(in_order))
        return cls(
            of_row=number[of_row],
            names=[names[index] for index in in_order],
            entries=[entries[index] for index in in_order],
            bag_of_group=np.unique(-values[in_order], return_inverse=True)[1],
            rates=None if rates is None else rates[in_order],
            totals=None if totals is None else totals[in_order],
            may_be_counts=rates is None and not (values[in_order] % 1).any(),
        )

    @property
    def sizes(self) -> np.ndarray:
        """(G,) rows in each group."""
        return np.bincount(self.of_row)

    @property
    def bag_of_row(self) -> np.ndarray:
        return self.bag_of_group[self.of_row]


class KnownDirection(NamedTuple):
    """The outcome's rate rises (``sign`` 1) or falls (−1) with a column, or at one ``level`` of it."""

    column: str
    level: str | None
    sign: int


@dataclass(frozen=True, eq=False)
class Sample:
    """Individuals in ordered groups.

    Attributes:
        rows: an array of images, image files, or the parts of a table, one for each way of writing it.
        group_columns, id_column, spent_columns: columns of the table that are not to be learnt from.
        labels: (N,) 1, 0, or NaN where unknown.
        labels_are_chosen: whether `umauc sample` chose the labelled rows, which are then no random sample.
        weights: (N,) survey weights, or counts of people.
        breakdowns: by a column's name, the rate at each of its levels or ranges.
        warnings: what reading found.
        files: those that it was read from.
    """

    rows: np.ndarray | ImagePaths | list[Table]
    groups: Groups
    group_columns: Sequence[str] = ()
    id_column: str | None = None
    spent_columns: Sequence[str] = ()
    labels: np.ndarray | None = None
    labels_are_chosen: bool = False
    weights: np.ndarray | None = None
    weight_column: str | None = None
    breakdowns: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    directions: Sequence[KnownDirection] = ()
    warnings: list[str] = field(default_factory=list)
    files: Sequence[Path] = ()
