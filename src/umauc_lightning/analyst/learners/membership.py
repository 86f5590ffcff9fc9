"""Rows in groups, with their survey weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.stats import norm, rankdata


@dataclass(frozen=True, eq=False)
class Membership:
    """N rows in G groups, none of them empty.

    Attributes:
        group: (N,) each row's group, from 0.
        weights: (N,) positive survey weights.
        present: (G,) each group's number among the user's.
        worth: how many individuals each row counts as, in all the groups or in each.
    """

    group: np.ndarray
    weights: np.ndarray
    present: np.ndarray
    worth: float | np.ndarray = 1.0

    @classmethod
    def of(cls, group: np.ndarray, weights: np.ndarray | None = None) -> "Membership":
        present, renumbered = np.unique(group, return_inverse=True)
        return cls(renumbered, np.ones(len(group)) if weights is None else weights, present)

    @cached_property
    def masses(self) -> np.ndarray:
        """(G,) each group's summed weight."""
        return np.bincount(self.group, self.weights)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(G,) the number of equally weighted rows that each group is worth (Kish's effective size)."""
        return self.worth * self.masses**2 / np.bincount(self.group, self.weights**2)

    @cached_property
    def counts(self) -> np.ndarray:
        """(N,) the weights, scaled so that a group's sum to its size."""
        return self.weights * (self.sizes / self.masses)[self.group]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(N,) → (G,)."""
        return np.bincount(self.group, self.weights * values) / self.masses

    def overall(self, rates: np.ndarray) -> float:
        return float(np.average(rates, weights=self.masses))

    def averaging(self, tilt: np.ndarray | float = 1.0) -> sparse.csc_matrix:
        """The (G, N) matrix that takes each group's mean, with the weights multiplied by ``tilt``."""
        weights = self.weights * tilt
        shares = (weights / np.bincount(self.group, weights)[self.group]).astype(np.float32)
        return sparse.csc_matrix((shares, self.group, np.arange(len(shares) + 1)))

    def largest(self, most: int) -> np.ndarray:
        """The numbers of at most ``most`` groups: the largest, and among equals a random choice."""
        shuffled = np.random.default_rng(0).permutation(len(self.sizes))
        return np.sort(shuffled[np.argsort(-self.sizes[shuffled], kind="stable")[:most]])

    def normal_scores(self, bag: np.ndarray) -> np.ndarray:
        """(N,) each row's bag → (G,) the normal quantile of each group's rank, highest for bag 0."""
        bag_of_group = np.zeros(len(self.present), dtype=bag.dtype)
        bag_of_group[self.group] = bag
        return norm.ppf((rankdata(-bag_of_group) - 0.5) / len(bag_of_group))
