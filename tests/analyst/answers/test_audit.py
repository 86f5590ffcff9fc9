"""The figures of a weighted sample, against scikit-learn's and against repeated sampling."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from umauc_lightning.analyst.answers.audit import Audit, draw_audit, expected_precision
from umauc_lightning.analyst.answers.evaluation import bands, picked_by_score

RNG = np.random.default_rng(0)
SCORES = RNG.normal(-2, 1.4, 20_000)
LABELS = RNG.random(len(SCORES)) < expit(SCORES)


def unweighted(scores, labels):
    return Audit(scores, labels, np.ones(len(scores)), np.zeros(len(scores), int))


def test_stratified_audits_are_unbiased_and_as_precise_as_promised():
    rng, found = np.random.default_rng(1), []
    for _ in range(200):
        rows, weights, strata = draw_audit(expit(SCORES), 400, rng)
        audit = Audit(SCORES[rows], LABELS[rows], weights, strata)
        found.append([audit.auc(), audit.rate()])
    (value, low, high), truth = np.transpose(found, (2, 0, 1)), np.array([roc_auc_score(LABELS, SCORES), LABELS.mean()])
    assert LABELS[rows].mean() > LABELS.mean() + 0.01, "the weights have something to undo"
    assert value.mean(0) == pytest.approx(truth, abs=0.004)
    assert ((low <= truth) & (truth <= high)).mean(0) == pytest.approx([0.95, 0.95], abs=0.035)
    promised = expected_precision(expit(SCORES[rows]), weights, strata, rng)
    assert promised == pytest.approx((high - low).mean(0) / 2, rel=0.1)


def test_an_audit_of_everyone_takes_each_row_once():
    rows, weights, _ = draw_audit(expit(SCORES[:205]), 205, RNG)
    assert (sorted(rows), set(weights)) == (list(range(205)), {1})


def test_the_auc_within_groups_counts_only_pairs_of_one_group():
    scores, labels, groups, weights = SCORES[:300].round(), LABELS[:300], np.arange(300) % 7, RNG.random(300)
    pairs = np.outer(weights * labels, weights * ~labels) * (groups[:, None] == groups)
    expected = np.average(np.sign(scores[:, None] - scores) / 2 + 0.5, weights=pairs)
    assert Audit(scores, labels, weights, 0 * groups).auc_within(groups).value == pytest.approx(expected)
    audit = unweighted(scores, labels)
    assert audit.auc_within(0 * groups) == pytest.approx(audit.auc(), abs=0.002)
    assert audit.auc_within(np.arange(300)) is None


def test_bands_are_tenths_and_never_part_equal_scores():
    scores = np.arange(100.0)
    tenths = bands(unweighted(scores, scores >= 85), are_log_odds=False)
    assert [band["observed"] for band in tenths] == [1, 0.5] + [0] * 8
    assert [band["name"] for band in tenths[:2] + tenths[-1:]] == ["Top 10%", "10–20%", "Bottom 10%"]
    assert tenths[1]["interval"] == pytest.approx((0.2366, 0.7634), abs=2e-3)
    tied = bands(unweighted(1.0 * (scores >= 75), scores >= 85), are_log_odds=False)
    assert [(band["name"], band["observed"]) for band in tied] == [("Top 25%", 0.6), ("Bottom 75%", 0)]


@pytest.mark.parametrize(("shift", "is_off"), [(0, False), (1, True)])
def test_only_wrong_probabilities_are_called_off(shift, is_off):
    assert any(band["is_off"] for band in bands(unweighted(SCORES[:2000] + shift, LABELS[:2000]), True)) == is_off


BY_SCORE = np.argsort(SCORES)
SAMPLES = {
    "the top": (BY_SCORE[-200:], True),
    "both ends": (np.r_[BY_SCORE[:100], BY_SCORE[-100:]], True),
    "the upper two thirds": (BY_SCORE[7_000::50], True),
    "the top and a few others": (np.r_[BY_SCORE[-200:], :50], True),
    "random": (np.arange(200), False),
    "a handful": (np.arange(8), False),
    "cases and controls": (np.r_[np.flatnonzero(LABELS)[:200], np.flatnonzero(~LABELS)[:200]], False),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_rows_that_were_picked_by_their_score_are_noticed(name):
    (rows, is_picked), quantiles = SAMPLES[name], np.quantile(SCORES, np.linspace(0, 1, 1001))
    assert (picked_by_score(unweighted(SCORES[rows], LABELS[rows]), quantiles) is not None) == is_picked


def test_a_score_of_two_values_is_not_taken_for_a_pick():
    scores = 1.0 * (SCORES > -1)
    quantiles = np.quantile(scores, np.linspace(0, 1, 1001))
    assert picked_by_score(unweighted(scores[:500] + 1e-6, LABELS[:500]), quantiles) is None
