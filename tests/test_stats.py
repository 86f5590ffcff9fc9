"""The AUC, its interval and the ROC curve, against plain definitions and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from umauc_lightning.stats import auc, expit, order_auc, roc_points

RNG = np.random.default_rng(0)
LABELS = RNG.random(300) < 0.3
SCORES, WEIGHTS = (RNG.normal(LABELS, 1) * 2).round(), RNG.exponential(size=300)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_the_auc_and_the_area_under_the_curve_are_scikit_learns(weights):
    expected, curve = roc_auc_score(LABELS, SCORES, sample_weight=weights), roc_points(SCORES, LABELS, weights)
    assert auc(SCORES, LABELS, weights).value == pytest.approx(expected)
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == pytest.approx(expected, abs=2e-3)


def test_the_error_is_delongs():
    wins = (np.sign(SCORES[LABELS, None] - SCORES[~LABELS]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert auc(SCORES, LABELS).error == pytest.approx(np.sqrt(variance))


def test_a_weighted_interval_covers_as_stated():
    rng, labels, truth = np.random.default_rng(1), np.arange(200) < 60, norm.cdf(1 / np.sqrt(2))
    found = [auc(rng.normal(labels, 1), labels, rng.uniform(1, 5, 200)) for _ in range(600)]
    assert np.mean([one.low < truth < one.high for one in found]) == pytest.approx(0.95, abs=0.025)


def test_a_perfect_auc_of_few_rows_is_still_in_doubt():
    found = auc([1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1])
    assert (found.value, found.low, found.high) == (1, pytest.approx(0.025 ** (1 / 3)), 1)


def test_the_orders_auc_counts_every_pair_of_different_ranks():
    rank = RNG.integers(11, size=300)
    wins = (np.sign(SCORES[:, None] - SCORES) + 1) / 2
    assert order_auc(SCORES, rank).value == pytest.approx(wins[rank[:, None] < rank].mean())
    assert order_auc(SCORES, ~LABELS).error == pytest.approx(auc(SCORES, LABELS).error, rel=0.01)


@pytest.mark.parametrize(("scores", "labels", "phrase"), [([1, 2], [1, 1], "both"), ([1, np.nan], [0, 1], "finite")])
def test_what_has_no_auc_is_refused(scores, labels, phrase):
    with pytest.raises(ValueError, match=phrase):
        auc(scores, labels)


def test_extreme_log_odds_do_not_overflow():
    with np.errstate(over="raise"):
        assert expit([-1e4, 0, 1e4]).tolist() == [0, 0.5, 1]
