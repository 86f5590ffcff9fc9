"""Does the score rank individuals? Each kind of evidence can show that it does, and only labels that it does not."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr

from umauc_lightning.analyst.additive.basis import are_originals
from umauc_lightning.analyst.additive.evidence import Cells, Evidence
from umauc_lightning.analyst.additive.gaussian import centred
from umauc_lightning.analyst.additive.means import GroupMeans
from umauc_lightning.stats import auc

Test = Literal["labels", "groups", "breakdowns", "rows", "none"]
GROUP_LEVEL, LEVEL = 0.04, 0.01  # Groups are far fewer than rows, so their test cannot be as strict.
POOR_AUC = 0.55
FEWEST_GROUPS, _FEWEST_ORDERS = 8, 200  # With fewer, a shuffle too often comes close to the given order.
_SHUFFLES, _MOST_SHUFFLED_GROUPS = 999, 2_000
_ROW_VARIANCE, _GROUP_VARIANCE = 5, 0.3**2  # The groups' weights must not depend on their order.
_RIDGES = np.array([1000, 100, 10, 1])
_FOLDS_OVERLAP = 1.25  # Folds learn from each other's labels, so on noise their AUC strays this much further.


@dataclass(frozen=True)
class HeldOut:
    """Scores of the labelled ``rows``, each from a model that saw neither it nor the rest of its fold."""

    rows: np.ndarray
    folds: list[tuple[np.ndarray, np.ndarray]]
    model: np.ndarray
    groups_alone: np.ndarray
    labels_alone: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """The ``finding`` rests on the test named by ``basis``, whose p-value is ``p_value``.

    Groups too few to shuffle are tested by their ``rows``, which shows only that they differ along their order.
    """

    finding: Literal["signal", "not_shown", "poor"]
    basis: Test
    p_value: float | None = None
    group_p_value: float | None = None


def judge(
    groups: GroupMeans | None, traits: np.ndarray, evidence: Evidence, held_out: HeldOut | None, seed: int
) -> Verdict:
    """One test that passes is enough, so that evidence which agrees never worsens the verdict."""
    tests: dict[Test, float] = {}
    is_poor = False
    if held_out is not None:
        assert evidence.labels is not None
        labels, weights = evidence.labels[held_out.rows], evidence.row_weights[held_out.rows]
        measured = auc(held_out.model, labels, weights)
        shares = [part / part.sum() for part in (weights * labels, weights * (1 - labels))]
        by_chance = math.sqrt(np.square(shares).sum() / 12)  # Mann and Whitney's.
        tests["labels"] = float(ndtr((0.5 - measured.value) / (_FOLDS_OVERLAP * by_chance)))
        is_poor = measured.high < POOR_AUC and not evidence.labels_are_chosen
    if groups is not None and can_shuffle(groups.z):
        tests["groups"] = _group_p_value(groups, traits, seed)
    if evidence.breakdowns:
        p_values = [_breakdown_p_value(evidence.levels(breakdown)) for breakdown in evidence.breakdowns]
        tests["breakdowns"] = min(1.0, len(p_values) * min(p_values))
    if groups is not None and "groups" not in tests and np.ptp(groups.z):
        tests["rows"] = _row_p_value(groups, traits)
    passed = [name for name, p_value in tests.items() if p_value <= (GROUP_LEVEL if name == "groups" else LEVEL)]
    if is_poor and "labels" not in passed:
        return Verdict("poor", "labels", tests["labels"], tests.get("groups"))
    basis: Test = next(iter([*passed, *tests]), "none")
    return Verdict("signal" if passed else "not_shown", basis, tests.get(basis), tests.get("groups"))


def can_shuffle(z: np.ndarray) -> bool:
    ties = np.unique(z, return_counts=True)[1]
    return len(z) >= FEWEST_GROUPS and gammaln(len(z) + 1) - gammaln(ties + 1).sum() >= math.log(_FEWEST_ORDERS)


def _group_p_value(groups: GroupMeans, traits: np.ndarray, seed: int) -> float:
    """How often the groups' means explain a shuffled order as well as the given one.

    The statistic is a ridge regression's fit, standardised over the shuffles, at the best of four ridges. Every shuffle
    gets the same choice, so the test is exact.
    """
    largest = np.argsort(-groups.sizes, kind="stable")[:_MOST_SHUFFLED_GROUPS]
    weights, z = 1 / (_ROW_VARIANCE / groups.sizes[largest] + _GROUP_VARIANCE), groups.z[largest]
    axes, lengths, _ = np.linalg.svd(centred(groups.means[largest] * traits, weights), full_matrices=False)
    shuffled = np.random.default_rng(seed).permuted(np.tile(z, (_SHUFFLES, 1)), axis=1)
    orders = centred(np.vstack([z, shuffled]).T, weights).T
    orders /= np.linalg.norm(orders, axis=1, keepdims=True) + 1e-12
    fits = np.square(orders @ axes * lengths) @ (1 / np.add.outer(lengths**2, _RIDGES))
    best = ((fits - fits.mean(0)) / (fits.std(0) + 1e-12)).max(1)
    return float(np.mean(best >= best[0] - 1e-9))


def _row_p_value(groups: GroupMeans, traits: np.ndarray) -> float:
    """Whether the means move along the order by more than sampling would move them, by Satterthwaite's χ²."""
    basis, z = groups.basis, centred(groups.z, groups.sizes)
    people = are_originals(basis.rows, basis.sampled, groups.evidence.group[basis.sampled]).mean()
    variances, axes = np.linalg.eigh(basis.covariance * np.outer(traits, traits))
    moment, damping = z @ centred(groups.means * traits, groups.sizes) @ axes, 1 / (variances + 0.1)
    terms = variances * damping
    scale = terms @ terms / (terms.sum() + 1e-12) + 1e-12
    return float(chdtrc(terms.sum() / scale, people * moment**2 @ damping / (z @ z) / scale)) if terms.any() else 1.0


def _breakdown_p_value(levels: Cells) -> float:
    """Whether the levels' rates differ by more than chance, if by enough to rank people at all well."""
    assert levels.rates is not None
    order, overall = np.argsort(levels.rates), levels.overall
    positives, negatives = (levels.masses * levels.rates)[order], (levels.masses * (1 - levels.rates))[order]
    if positives @ (negatives.cumsum() - negatives / 2) <= POOR_AUC * positives.sum() * negatives.sum():
        return 1.0
    surplus = levels.trials @ (levels.rates - overall) ** 2 / (overall * (1 - overall))
    return float(chdtrc(np.count_nonzero(levels.sizes) - 1, surplus))
