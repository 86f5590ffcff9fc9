"""Paired t tests. Runs of one scene and one seed met the same bags, so the luck of the draw cancels."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05
BySeed = Mapping[str, float]


class Paired(NamedTuple):
    """A mean difference, in which every scene counts alike. With no spread to test by, the rest is NaN."""

    differences: np.ndarray
    mean: float = np.nan
    p: float = np.nan
    margin: float = np.nan


def paired_test(scenes: Iterable[tuple[BySeed, BySeed]]) -> Paired:
    """Each scene's first values less its second, by Student's t with the jackknife's standard error over seeds.

    A seed's first weights and random numbers serve every scene, so its scenes are not independent draws. Where all
    scenes have the same seeds, this is the t test of the seeds' means. Otherwise the scene with the fewest has the most
    say in the error, so it gives the degrees of freedom.
    """
    shared = [{seed: one[seed] - other[seed] for seed in one if seed in other} for one, other in scenes]
    table = pd.DataFrame(list(filter(None, shared)), dtype=float).to_numpy()
    if not table.size:
        return Paired(np.empty(0))
    known, seeds = ~np.isnan(table), table.shape[1]
    untested = Paired(table[known], np.nanmean(table, axis=1).mean())
    if (fewest := known.sum(1).min()) < 2:
        return untested
    without_each = [np.nanmean(np.delete(table, seed, axis=1), axis=1).mean() for seed in range(seeds)]
    if (error := np.sqrt((seeds - 1) * np.var(without_each))) < 1e-12:
        return untested
    law = stats.t(fewest - 1, scale=error)
    return untested._replace(p=2 * law.sf(abs(untested.mean)), margin=law.isf(LEVEL / 2))


def holm(p_values: Iterable[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all is at most the level."""
    given = pd.Series(list(p_values), dtype=float)
    tested = given.dropna().sort_values()
    return (tested * np.arange(len(tested), 0, -1)).cummax().clip(upper=1).reindex(given.index).tolist()
