"""Made-up groups whose truth is known, as encoded rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from umauc_lightning.analyst.additive import Breakdown, Evidence, Fit
from umauc_lightning.model.additive import Layout
from umauc_lightning.stats import auc


@dataclass(frozen=True)
class World:
    x: np.ndarray
    group: np.ndarray
    y: np.ndarray

    @property
    def rates(self):
        return np.bincount(self.group, self.y) / np.bincount(self.group)

    @property
    def rows(self):
        """Each column's value and rank."""
        ranks = (self.x.argsort(0).argsort(0) / len(self.x) - 0.5) * 12**0.5
        ranks = np.where(np.isin(self.x, (0, 1)).all(0), self.x, ranks)
        return np.dstack([self.x, ranks]).reshape(len(self.x), -1).astype(np.float32)

    def plus(self, column):
        return replace(self, x=np.column_stack([self.x, column]))

    def fit(self, priors=None, **known):
        evidence = Evidence(self.group, **{"order": self.rates, "rates": self.rates} | known)
        return Fit(self.rows, Layout([2] * self.x.shape[1]), evidence, priors)

    def labels(self, count):
        return np.where(np.arange(len(self.y)) < count, self.y, np.nan)

    def breakdown(self, level):
        rates = np.bincount(level, self.y) / np.bincount(level)
        return Breakdown("by", list(map(str, range(len(rates)))), rates, level)

    def auc(self, found):
        return auc(found.scores, self.y).value

    def auc_within_groups(self, found):
        return auc(found.scores - found.evidence.groups.mean(found.scores)[self.group], self.y).value


def counties(seed=0, count=40, size=150, own=0.4):
    """Age and weight matter, and differ by county; noise does not matter; sex does, and is even in every county."""
    random = np.random.default_rng(seed)
    group, sex = np.tile(np.arange(count), size), np.arange(size).repeat(count) % 2
    age, weight, noise = random.normal(0.5 * random.normal(size=(3, count))[:, group])
    logits = age + 0.7 * weight + 1.2 * sex - 1.5 + own * random.normal(size=count)[group]
    return World(np.column_stack([age, weight, noise, sex]), group, 1.0 * (random.random(len(group)) < expit(logits)))


def mixture(seed=0, count=6, size=1_000):
    """Positives are shifted in the first column. The second shares its noise, so the best score subtracts it."""
    random = np.random.default_rng(seed)
    group = np.tile(np.arange(count), size)
    y = random.random(len(group)) < np.linspace(0.1, 0.7, count)[group]
    shared, first, second = random.normal(size=(3, len(group)))
    return World(np.column_stack([y + shared + 0.5 * first, shared + 0.3 * second]), group, 1.0 * y)
