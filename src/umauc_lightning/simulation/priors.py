"""The share of positives in each bag, or with ``of_classes`` the share of every class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from umauc_lightning.core.settings import Positive, checked, require_proportions
from umauc_lightning.errors import InputError, require_number


@checked("prior.")
@dataclass(frozen=True)
class BetaPriors:
    """Priors drawn from Beta(a, b), or the given ``values`` in their place."""

    a: Positive
    b: Positive
    values: Sequence[float] | None = None

    def __call__(self, m: int, rng: np.random.Generator) -> np.ndarray:
        if self.values is None:
            return rng.beta(self.a, self.b, m)
        if not isinstance(self.values, list | tuple) or len(self.values) != m:
            raise InputError(f"prior.values must list m = {m} priors; got {self.values!r}.")
        for value in self.values:
            require_number("Each of prior.values", value, "[0, 1]")
        return np.array(self.values, dtype=float)

    def of_classes(self, m: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """(m, count) from Dirichlet(b, …, b, a), which for two classes is Beta(a, b)."""
        if self.values is None:
            return rng.dirichlet([self.b] * (count - 1) + [self.a], m)
        if np.array(self.values, dtype=object).shape != (m, count):
            raise InputError(f"prior.values must list m = {m} lists of {count} proportions; got {self.values!r}.")
        require_proportions("prior.values", self.values)  # type: ignore[arg-type]
        return np.array(self.values, dtype=float) / np.sum(self.values, 1, keepdims=True)


@checked("prior.")
@dataclass(frozen=True)
class EvenPriors:
    """In equal steps around a half, with a ``gap`` between the highest and the lowest."""

    gap: Annotated[float, "(0, 1]"]

    def __call__(self, m: int, rng: np.random.Generator) -> np.ndarray:
        return np.linspace(1 + self.gap, 1 - self.gap, m) / 2


@dataclass(frozen=True)
class NoPriors:
    """Rows go into bags whatever their label."""

    def __call__(self, m: int, rng: np.random.Generator) -> None:
        return None

    def of_classes(self, m: int, count: int, rng: np.random.Generator) -> None:
        return None


class Clustered(NoPriors):
    """Rows go into bags by their features, so that those of a bag are alike."""


class NaturalGroups(NoPriors):
    """The bags are the data's own groups."""
