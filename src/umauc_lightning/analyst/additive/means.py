"""The groups as observations: each one's mean row, beside its rate or its place in the order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Evidence, normal_scores
from umauc_lightning.analyst.additive.gaussian import Observed, centred, log_evidence, log_total, normalised

GROUP_EFFECTS = np.geomspace(0.02, 1.2, 9)  # The grid for τ, in logits.
_MOST_CELLS = 2 * 10**7
_TYPICAL_GROUP_EFFECT = 0.2  # In logits.
_ORDER_SPREAD, _NOISE_PER_ROW = 0.6, 5  # With only the order: the deviation of logits, and a row's variance.


class OwnEffects(NamedTuple):
    """τ, the ``spread`` of what the columns leave unexplained; and the log evidence that they explain anything."""

    spread: float
    support: float


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """The G groups that have rows, or of very many, the largest.

    Attributes:
        used: (G,) their numbers.
        means: (G, R) of the basis.
        z: (G,) the normal scores of their order.
        rates: (G,) as known, or as the order suggests; and likewise their ``logits``, with variances ``noise``.
    """

    basis: Basis
    evidence: Evidence
    used: np.ndarray
    means: np.ndarray
    sizes: np.ndarray
    z: np.ndarray
    rates: np.ndarray
    logits: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, basis: Basis, evidence: Evidence) -> "GroupMeans":
        groups = evidence.groups
        present = np.random.default_rng(0).permutation(np.flatnonzero(groups.sizes))
        most = _MOST_CELLS // len(basis.layout.column)
        used = np.sort(present[np.argsort(-groups.sizes[present], kind="stable")[:most]])
        place = np.full(groups.count, -1)
        place[used] = np.arange(len(used))
        place = place[groups.of_row]
        means, sizes = basis.means(place, groups.shares * (place >= 0), len(used)), groups.sizes[used]
        z = normal_scores(evidence.order[used])
        if evidence.rates is None:
            noise = _NOISE_PER_ROW / sizes
            logits = z * np.sqrt(_ORDER_SPREAD**2 + np.median(noise))
            return cls(basis, evidence, used, means, sizes, z, expit(logits), logits, noise)
        logits, noise = groups.logits()
        return cls(basis, evidence, used, means, sizes, z, evidence.rates[used], logits[used], noise[used])

    def without(self, rows: np.ndarray, x: np.ndarray) -> "GroupMeans":
        """As if the ``rows``, whose functions are ``x``, were not in the table. The rates stay as they are."""
        evidence = self.evidence
        is_used = np.isin(evidence.group[rows], self.used)
        place, shares = np.searchsorted(self.used, evidence.group[rows[is_used]]), evidence.groups.shares[rows[is_used]]
        means, left = self.means.copy(), (1 - np.bincount(place, shares, len(self.used))).clip(min=1e-6)
        np.subtract.at(means, place, shares[:, None] * x[is_used])
        return replace(self, means=means / left[:, None], sizes=self.sizes * left, noise=self.noise / left)

    @cached_property
    def weights(self) -> np.ndarray:
        """(G,) the precisions of the logits, if the groups' own effects are of a typical size."""
        return 1 / (self.noise + _TYPICAL_GROUP_EFFECT**2)

    @cached_property
    def shares(self) -> np.ndarray:
        """(G,) of the people."""
        masses = self.evidence.groups.masses[self.used]
        return masses / masses.sum()

    @cached_property
    def within(self) -> np.ndarray:
        """(R, R) the covariance of the rows within a group."""
        means, by_chance = centred(self.means, self.shares), self.shares @ (1 / self.sizes.clip(min=1))
        return (self.basis.covariance - means.T @ means) / max(1 - by_chance, 0.25)

    def own_effects(self, traits: np.ndarray, column_size: float) -> OwnEffects:
        """Under logit_g = b + mean_g·β + u_g + noise, where u has the deviation τ and β ``column_size``·``traits``."""
        weights, y = self.weights, centred(self.logits, self.weights)
        observed = Observed.regression(self.means * traits, self.logits, weights)
        precision, axes = np.linalg.eigh(observed.precision)
        # Each τ is taken to inflate all the groups' variances alike, so that one decomposition serves.
        inflations = np.add.outer(GROUP_EFFECTS**2, self.noise) @ weights / len(y)
        of_nothing = -0.5 * (y @ y / inflations + (len(y) - 1) * np.log(inflations))
        moments = observed.moment @ axes / np.sqrt(inflations[:, None])
        logs = of_nothing + log_evidence(precision.clip(min=0), moments, column_size**2 / inflations)
        return OwnEffects(float(normalised(logs) @ GROUP_EFFECTS), log_total(logs) - log_total(of_nothing))
