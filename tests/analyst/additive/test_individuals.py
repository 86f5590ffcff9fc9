"""What labels, breakdowns and directions add, and the verdict on all of it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from worlds import counties, mixture

from umauc_lightning.analyst.additive import Direction, effect
from umauc_lightning.analyst.additive.gaussian import Observed, sparse_prior

WORLD = counties()
RATED = WORLD.fit()
AGE, SEX = WORLD.x[:, 0], WORLD.x[:, 3].astype(int)
SHUFFLED = np.random.default_rng(0).permutation(WORLD.rates)


def gap_between_the_sexes(found):
    effects, errors = effect(found.posterior, 3, np.array([[0, 0], [1, 1]]))
    return effects[1] - effects[0], errors.sum()


def test_the_sparse_prior_keeps_a_large_effect_and_shrinks_a_small_one():
    observed = Observed(25 * np.eye(2), 25 * np.array([2, 0.2]))
    sparse, even = (sparse_prior(observed, [[0], [1]], 0.3, sparsity).given(observed).mean for sparsity in (1, 0))
    np.testing.assert_allclose(even, np.array([2, 0.2]) * 25 / (25 + 0.3**-2))
    assert sparse[0] > 1.9 > even[0]
    assert sparse[1] < even[1] / 2


@pytest.mark.parametrize(
    "known", [{"labels": WORLD.labels(2_000)}, {"breakdowns": [WORLD.breakdown(SEX)]}], ids=["labels", "breakdown"]
)
def test_individuals_show_an_effect_that_groups_cannot(known):
    found = WORLD.fit(**known)
    gap, error = gap_between_the_sexes(found)
    assert gap == pytest.approx(1.1, abs=0.25)
    assert error < gap_between_the_sexes(RATED)[1] / 3
    assert found.clear[3]
    assert WORLD.auc(found) > WORLD.auc(RATED) + 0.02


def test_rates_that_zigzag_beyond_a_curve_do_not_distort_the_other_columns():
    random = np.random.default_rng(0)
    step = np.clip(2 * AGE + 4, 0, 7).astype(int)
    logits = np.array([2, 0.6, 0.2, -1.6, -1.2, -2.4, -1.8, -3])[step]
    x = np.column_stack([step, random.normal(step % 2 / 4), WORLD.x[:, 2]])
    world = replace(WORLD, x=x, y=1.0 * (random.random(len(step)) < expit(logits)))
    assert world.auc(world.fit(breakdowns=[world.breakdown(step)])) > world.auc(world.fit()) - 0.005


def test_a_breakdown_is_met_by_its_own_column():
    fifth = AGE.argsort().argsort() * 5 // len(AGE)
    breakdown = WORLD.breakdown(fifth)
    found = WORLD.fit(breakdowns=[breakdown])
    np.testing.assert_allclose(np.bincount(fifth, expit(found.scores)) / 1_200, breakdown.rates, atol=0.02)
    assert WORLD.auc(found) > WORLD.auc(RATED) - 0.005
    assert found.contradicted == []


def test_a_true_direction_helps_and_a_false_one_is_named_and_harmless():
    true, false = Direction("sex", SEX, 1), Direction("age", AGE, -1)
    helped, misled = WORLD.fit(directions=[true]), WORLD.fit(directions=[true, false])
    assert WORLD.auc(helped) > WORLD.auc(RATED) + 0.02
    assert (helped.contradicted, misled.contradicted) == ([], [false])
    assert WORLD.auc(misled) > WORLD.auc(RATED)


def test_labels_overrule_a_reversed_order():
    found = WORLD.fit(order=-WORLD.rates, rates=None, labels=WORLD.labels(300))
    assert found.labels_disagree
    assert WORLD.auc(found) > 0.75


def test_random_orders_of_real_groups_seldom_pass():
    world, random = counties(count=20, size=40), np.random.default_rng(0)
    verdicts = [world.fit(order=random.permutation(20), rates=None).verdict for _ in range(60)]
    assert np.mean([verdict.finding == "signal" for verdict in verdicts]) < 0.1
    assert np.mean([verdict.p_value for verdict in verdicts]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("known", "finding", "basis"),
    [
        ({}, "signal", "groups"),
        ({"labels": WORLD.labels(30)}, "signal", None),
        ({"order": SHUFFLED, "rates": None}, "not_shown", "groups"),
        ({"order": SHUFFLED, "rates": None, "labels": WORLD.labels(300)}, "signal", "labels"),
        ({"order": SHUFFLED, "rates": None, "breakdowns": [WORLD.breakdown(SEX)]}, "signal", "breakdowns"),
    ],
)
def test_each_kind_of_evidence_can_show_a_signal(known, finding, basis):
    verdict = WORLD.fit(**known).verdict
    assert (verdict.finding, verdict.basis) == (finding, basis or verdict.basis)


def test_only_many_random_labels_show_a_score_to_be_poor():
    coins = replace(WORLD, y=np.random.default_rng(0).integers(2, size=6_000))
    cases = [{"labels": coins.labels(50)}, {"labels": coins.labels(3_000), "labels_are_chosen": True}]
    assert [WORLD.fit(**known).verdict.finding for known in cases] == ["signal", "signal"]
    assert WORLD.fit(labels=coins.labels(3_000)).verdict.finding == "poor"


def test_groups_too_few_to_shuffle_are_tested_by_their_rows():
    world = mixture(count=3)
    alike = replace(world, group=np.arange(3_000) // 1_000)
    verdicts = [one.fit(order=np.arange(3), rates=None).verdict for one in (world, alike)]
    assert [(verdict.finding, verdict.basis) for verdict in verdicts] == [("signal", "rows"), ("not_shown", "rows")]
