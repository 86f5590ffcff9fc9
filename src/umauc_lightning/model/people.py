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
        keys = [*self.keys, *self.lookalikes]
        return np.min([np.bincount(codes, self.sizes), *(_crossed(key, codes).getnnz(0) for key in keys)], axis=0)

    def count_terms(self, terms: "csr_matrix", texts: np.ndarray, of_row: np.ndarray) -> np.ndarray:
        """How many people wrote each of the (K, V) ``terms`` of the K ``texts``, given each row's text.

        With no key, equal texts may well be one person's.
        """
        keys = [*(self.keys or [of_row]), *self.lookalikes]
        return np.min([(_crossed(key, of_row)[:, texts] @ terms.astype(bool)).getnnz(0) for key in keys], axis=0)

    def usual_range(self, values: np.ndarray) -> tuple[float, float]:
        """Of (N,) finite values: enough people lie at or beyond each end, unless that would pass the quartiles."""

        def high(values: np.ndarray) -> float:
            of_each = [_maxima(values, key) for key in self.keys] or [values]
            shared = min(np.sort(maxima)[-FEWEST_PEOPLE:][0] for maxima in of_each)
            return float(max(shared, np.quantile(values, 0.75, method="higher")))

        return -high(-values), high(values)


def _maxima(values: np.ndarray, key: np.ndarray) -> np.ndarray:
    maxima = np.full(key.max() + 1, -np.inf)
    np.maximum.at(maxima, key, values)
    return maxima[np.isfinite(maxima)]


def _crossed(rows: np.ndarray, columns: np.ndarray) -> "csr_matrix":
    from scipy.sparse import csr_matrix

    return csr_matrix((np.ones(len(rows), bool), (rows, columns)))
