"""The share of positives in each bag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from umauc_lightning.core.settings import Positive, checked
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


class NaturalGroups(NoPriors):
    """The bags are the data's own groups."""
