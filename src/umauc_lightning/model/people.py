"""Counting people, not rows. What only a few of them share must stay out of a model and its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

FEWEST_PEOPLE = 10


@dataclass(frozen=True, eq=False)
class People:
    """Rows that agree in any of the (N,) ``keys``, which are codes from 0, may be one person's.

    Each count is the lowest that a key gives. With no key, each row is a person.

    Attributes:
        lookalikes: keys of rows that are only alike, as in group, age and sex. They count for levels and words.
            Numbers go by `among`, which drops them, since everyone whose age is 999 is alike.
        sizes: in a table of counts, how many people each row stands for.
    """

    keys: Sequence[np.ndarray] = ()
    lookalikes: Sequence[np.ndarray] = ()
    sizes: np.ndarray | None = None

    def among(self, rows: np.ndarray) -> "People":
        return People([key[rows] for key in self.keys], sizes=None if self.sizes is None else self.sizes[rows])

    def count(self, codes: np.ndarray) -> np.ndarray:
        """(N,) codes from 0 → how many people have each."""
        counts = np.bincount(codes, self.sizes)
        for key in (*self.keys, *self.lookalikes):
            pairs = np.sort(codes.astype(np.int64) << 32 | key)
            counts = np.minimum(counts, np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32))
        return counts

    def count_terms(self, terms: "csr_matrix", texts: np.ndarray, of_row: np.ndarray) -> np.ndarray:
        """How many people wrote each of the (K, V) ``terms`` of the K ``texts``, given each row's text.

        With no key, equal texts may well be one person's.
        """
        from scipy.sparse import csr_matrix

        keys = [*(self.keys or [of_row]), *self.lookalikes]
        wrote = (csr_matrix((np.ones(len(key), bool), (key, of_row)))[:, texts] for key in keys)
        return np.min([(own @ terms.astype(bool)).getnnz(0) for own in wrote], axis=0)

    def usual_range(self, values: np.ndarray) -> tuple[float, float]:
        """Of (N,) sorted values: enough people lie at or beyond each end, unless that would pass the quartiles."""
        quartile = (len(values) - 1) // 4
        keys = self.keys or [np.arange(len(values))]
        low, high = (min(quartile, max(_enough_people(key[::way]) for key in keys)) for way in (1, -1))
        return float(values[low]), float(values[-1 - high])


def _enough_people(key: np.ndarray) -> int:
    """The first row by which ``key`` has shown `FEWEST_PEOPLE` people, or all that it has."""
    first_rows: dict[int, int] = {}
    for row, person in enumerate(key):
        first_rows.setdefault(person, row)
        if len(first_rows) == FEWEST_PEOPLE:
            break
    return max(first_rows.values())
