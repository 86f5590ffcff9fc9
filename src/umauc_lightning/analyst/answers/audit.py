"""A sample of rows with known outcomes: how to draw one, and what it measures."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from umauc_lightning import stats

Z = 1.96
_MOST_STRATA, _ROWS_PER_STRATUM = 10, 20
_REHEARSALS = 40


class Measure(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Audit:
    """(N,) each. A row stands for ``weights`` people, and was drawn at random within its stratum, a code from 0.

    Errors come from linearising each figure, as in survey sampling.
    """

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    strata: np.ndarray

    def among(self, shares: np.ndarray) -> "Audit":
        """The others stay in with no weight, since how many were drawn of each kind is a matter of chance too."""
        return replace(self, weights=self.weights * shares)

    @property
    def effective_rows(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def error(self, influence: np.ndarray) -> float:
        """The standard error of a figure, from each row's share of it. A stratum of one row is not centred."""
        counts = np.bincount(self.strata)[self.strata]
        centred = influence - (counts > 1) * np.bincount(self.strata, influence)[self.strata] / counts
        return float(np.sqrt(centred**2 @ (counts / np.maximum(counts - 1, 1))))

    def share(self, is_counted: np.ndarray, z: float = Z) -> Measure:
        """Wilson's interval, for as many random rows as would give the same error."""
        value = self.mean(is_counted)
        error = self.error(self.weights * (is_counted - value) / self.weights.sum())
        rows = value * (1 - value) / error**2 if error > 1e-9 else self.effective_rows
        centre = (rows * value + z**2 / 2) / (rows + z**2)
        reach = z * np.sqrt(rows * value * (1 - value) + z**2 / 4) / (rows + z**2)
        return Measure(value, float(max(centre - reach, 0)), float(min(centre + reach, 1)))

    def rate(self, z: float = Z) -> Measure:
        return self.share(self.labels, z)

    def auc(self) -> Measure:
        found = stats.auc(self.scores, self.labels, self.weights)
        return self._as_auc(found.value, found.influence)

    def lead_over(self, other_scores: np.ndarray) -> Measure:
        """Our AUC less theirs, on the same rows."""
        ours, theirs = (stats.auc(scores, self.labels, self.weights) for scores in (self.scores, other_scores))
        lead, reach = ours.value - theirs.value, Z * self.error(ours.influence - theirs.influence)
        return Measure(lead, lead - reach, lead + reach)

    def auc_within(self, groups: np.ndarray) -> Measure | None:
        """Over the pairs of a positive and a negative of one group, if there are any."""
        weights = pd.DataFrame({"positive": self.weights * self.labels, "negative": self.weights * ~self.labels})
        tied = weights.groupby([groups, self.scores])
        at_score = tied.sum()
        below = (at_score.groupby(level=0).cumsum() - at_score / 2).to_numpy()[tied.ngroup()]
        in_group = weights.groupby(groups).transform("sum").to_numpy()
        wins = self.weights * np.where(self.labels, below[:, 1], in_group[:, 0] - below[:, 0])
        pairs = self.weights * np.where(self.labels, in_group[:, 1], in_group[:, 0])
        if not pairs.any():
            return None
        value = round(float(wins.sum() / pairs.sum()), 12)
        return self.among(pairs > 0)._as_auc(value, 2 * (wins - value * pairs) / pairs.sum())

    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The shares of the list that come before each row's score, and that come up to the end of its ties."""
        level = np.unique(-self.scores, return_inverse=True)[1]
        ends = np.r_[0, np.bincount(level, self.weights).cumsum()] / self.weights.sum()
        return ends[level], ends[level + 1]

    def top(self, share: float) -> np.ndarray:
        """How much of each row lies in that top share of the list. Rows tied at the cut count alike."""
        start, end = self.places()
        return np.clip((share - start) / (end - start), 0, 1).round(9)

    def _as_auc(self, value: float, influence: np.ndarray) -> Measure:
        pairs = min(self.among(side).effective_rows for side in (self.labels, ~self.labels))
        return Measure(value, *stats.auc_interval(value, self.error(influence), pairs))


def draw_audit(chances: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions of ``size`` rows in random order, with their weights and strata, from everyone's ``chances``.

    The strata are equal bands of the chance, 0 the highest. Half the sample follows Neyman's allocation, which
    favours those whose outcomes are least sure. Half is spread evenly, in case the model is wrong about that.
    """
    count, shuffled = int(np.clip(size // _ROWS_PER_STRATUM, 1, _MOST_STRATA)), rng.permutation(len(chances))
    strata = np.empty(len(chances), int)
    strata[shuffled[np.argsort(-chances[shuffled], kind="stable")]] = np.arange(len(chances)) * count // len(chances)
    people = np.bincount(strata)
    rates = np.bincount(strata, chances) / people
    spread = np.sqrt(rates * (1 - rates)) + 1e-9
    # Seats go to the strata as in Sainte-Laguë's method, which cannot ask for more rows than a stratum has.
    turn = pd.Series(strata).sample(frac=1, random_state=rng).pipe(lambda s: s.groupby(s).cumcount()).sort_index()
    claim = (spread + spread.mean())[strata] / (turn.to_numpy() + 0.5)
    chosen = rng.permutation(np.argsort(-claim, kind="stable")[:size])
    return chosen, (people / np.bincount(strata[chosen]))[strata[chosen]], strata[chosen]


def expected_precision(
    chances: np.ndarray, weights: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Half the width of the intervals of the AUC and of the rate, if the drawn rows' ``chances`` are right.

    None if the sample is likely to hold only one outcome.
    """
    outcomes = rng.random((_REHEARSALS, len(chances))) < chances
    audits = [Audit(chances, labels, weights, strata) for labels in outcomes if 0 < labels.sum() < len(labels)]
    if 2 * len(audits) < _REHEARSALS:
        return None
    widths = [[measure.high - measure.low for measure in (audit.auc(), audit.rate())] for audit in audits]
    of_auc, of_rate = np.median(widths, axis=0) / 2
    return float(of_auc), float(of_rate)
