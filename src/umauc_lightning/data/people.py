"""Counting people, not rows. What only a few of them share must stay out of a model and its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

FEWEST_PEOPLE = 10


@dataclass(frozen=True, eq=False)
class People:
    """Rows that agree in any of the (N,) integer ``keys`` may be one person's. With no key, each row is a person."""

    keys: Sequence[np.ndarray] = ()

    def count(self, codes: np.ndarray) -> np.ndarray:
        """(N,) codes from 0 → how many people have each."""
        rows = np.arange(len(codes))
        return self.count_holders(sparse.csr_matrix((np.ones(len(codes), bool), (rows, codes))), rows)

    def count_holders(self, holds: sparse.csr_matrix, of_row: np.ndarray) -> np.ndarray:
        """How many people have each of V things. Each row has those in its line, ``of_row``, of the (K, V) matrix."""
        holds = holds.astype(bool)
        counts = [holds.T @ np.bincount(of_row, minlength=holds.shape[0])]
        for key in self.keys:
            lines = sparse.csr_matrix((np.ones(len(key), bool), (key, of_row)), (key.max() + 1, holds.shape[0]))
            counts.append((lines @ holds).getnnz(0))
        return np.min(counts, axis=0)

    def among(self, rows: np.ndarray) -> "People":
        return People([key[rows] for key in self.keys])
