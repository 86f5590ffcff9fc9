"""What the order and the rates teach."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from worlds import World, counties, mixture

from umauc_lightning.analyst.additive import Evidence, Fit, Priors, effect, network_may_help
from umauc_lightning.model.additive import Layout
from umauc_lightning.stats import auc

COUNTIES, MIXTURE = counties(), mixture()


@pytest.mark.parametrize("known", [{}, {"rates": None}], ids=["rates", "order"])
def test_each_account_of_the_groups_wins_where_it_is_true(known):
    natural, mixed = COUNTIES.fit(**known), MIXTURE.fit(**known)
    assert natural.mixture < 0.01 < 0.9 < mixed.mixture
    assert COUNTIES.auc(natural) > auc(COUNTIES.x[:, :2] @ [1, 0.7], COUNTIES.y).value - 0.02
    assert MIXTURE.auc(mixed) > auc(MIXTURE.x @ [1, -0.92], MIXTURE.y).value - 0.01
    assert MIXTURE.auc(mixed) > MIXTURE.auc(MIXTURE.fit(Priors(mixture=0.0), **known)) + 0.05


def test_a_mixture_gives_true_probabilities():
    chances = expit(MIXTURE.fit().scores)
    assert chances[chances > 0.8].mean() == pytest.approx(MIXTURE.y[chances > 0.8].mean(), abs=0.04)


def test_groups_on_a_line_that_no_mixture_could_draw_are_no_mixture():
    share = np.linspace(0.1, 0.9, 8)
    rates, people = 0.2 + 0.4 * share, 1_000 * np.column_stack([1 - share, share]).ravel()
    evidence = Evidence(np.arange(8).repeat(2), rates, rates, weights=people, counts=True)
    found = Fit(np.tile([[0.0], [1.0]], (8, 1)), Layout(level_counts=[2]), evidence)
    assert found.mixture < 0.01
    np.testing.assert_allclose(expit(found.scores[:2]), [0.2, 0.6], atol=0.05)


def test_few_groups_give_moderate_probabilities_and_wide_intervals():
    few, many = (counties(count=count, own=0.8).fit() for count in (6, 200))
    assert few.scores.std() < 0.8 * many.scores.std()
    errors = [effect(one.posterior, 2, np.array([[1.0, 1.0]]))[1][0] for one in (few, many)]
    assert errors[0] > errors[1]


@pytest.mark.parametrize("noise", [0, 1, 3])
def test_a_copy_of_the_rate_is_context_and_leaves_the_ranking_within_groups(noise):
    world = counties(own=0.7)
    figure = logit(world.rates)[world.group]
    copied = world.plus(np.random.default_rng(0).normal(figure / figure.std(), noise))
    plain, found = world.fit(), copied.fit()
    assert copied.auc_within_groups(found) > world.auc_within_groups(plain) - 0.02
    assert copied.auc(found) > world.auc(plain)


def test_a_copy_of_the_rate_is_known_by_its_steepness_where_no_other_column_explains_the_rates():
    world = counties(own=1.0)
    figure, random = logit(world.rates)[world.group], np.random.default_rng(0)
    copied = replace(world, x=np.column_stack([world.x[:, 2], random.normal(figure / figure.std(), 3)]))
    assert copied.fit().context.tolist() == [False, False, True, True]


@pytest.mark.parametrize("gap", [1, 3, 8])
def test_the_one_column_that_parts_a_mixture_is_not_taken_for_a_copy_of_the_rate(gap):
    world = mixture(count=40, size=150)
    x = np.random.default_rng(1).normal(np.outer(world.y, [gap, 0]))
    assert world.auc(replace(world, x=x).fit()) > auc(x[:, 0], world.y).value - 0.01


def test_a_rough_copy_of_the_rate_does_not_take_over_a_mixture():
    world, random = mixture(count=10, size=3_000), np.random.default_rng(0)
    rough = random.normal(world.rates / world.rates.std(), 0.35)
    world = world.plus(random.normal(rough[world.group], 0.6))
    found = world.fit(rates=None)
    assert found.mixture > 0.9
    assert world.auc_within_groups(found) > 0.8


def test_a_sole_cause_is_not_taken_for_a_copy_of_the_rate():
    world = replace(COUNTIES, y=1.0 * (np.random.default_rng(0).random(6_000) < expit(1.5 * COUNTIES.x[:, 0])))
    assert world.auc(world.fit()) > auc(world.x[:, 0], world.y).value - 0.01


def test_a_small_groups_offset_is_shrunk_and_an_empty_ones_is_nothing():
    kept = (COUNTIES.group > 0) | (np.arange(6_000) < 4 * 40)
    world = World(COUNTIES.x[kept], COUNTIES.group[kept], COUNTIES.y[kept])
    rates = np.r_[1.0, world.rates[1:], 0.9]
    found = world.fit(order=rates, rates=rates)
    told = found.evidence.groups.mean(expit(found.scores + found.offsets[world.group]))
    assert told[0] < 0.8
    assert np.abs(told - rates)[1:-1].mean() < 0.015
    assert found.offsets[-1] == 0


def test_only_effects_that_the_groups_show_are_clear_and_the_advice_is_to_learn_another():
    found = COUNTIES.fit()
    assert found.clear.tolist() == [True, True, False, False]
    advice = {one.kind: one for one in found.advice}
    assert not found.clear[advice["direction"].column]
    assert "rates" not in advice
    assert "rates" in [one.kind for one in COUNTIES.fit(rates=None).advice]


def test_an_embedding_wider_than_the_basis_keeps_its_signal():
    random, world = np.random.default_rng(0), mixture(size=300)
    rows = world.x @ random.normal(size=(2, 600)) + random.normal(size=(1_800, 600))
    found = Fit(rows, Layout(vector_widths=[600]), Evidence(world.group, world.rates))
    assert world.auc(found) > 0.85
    assert found.posterior.factor.shape == (600, 256)


def test_a_networks_score_is_calibrated_like_any_other_function():
    scores = 50 * (MIXTURE.x @ [1, -0.92])[:, None] + 7
    found = Fit(scores, Layout(has_network=True), Evidence(MIXTURE.group, MIXTURE.rates, MIXTURE.rates))
    assert found.scores.std() == pytest.approx(2.0, rel=0.1)  # That of the true log odds.


def test_a_network_is_worth_trying_only_where_columns_interact():
    x = np.random.default_rng(0).normal(size=(6_000, 6))
    x[:, 1] = np.abs(x[:, 1]) * np.sign(x[:, 0]) * (2 * MIXTURE.y - 1)
    assert network_may_help(replace(MIXTURE, x=x).fit())
    assert not network_may_help(MIXTURE.fit())
    assert not network_may_help(COUNTIES.fit())


@pytest.mark.parametrize("count", [2, 30])
def test_the_smallest_tables_give_finite_answers(count):
    found = counties(count=count, size=60 // count).fit()
    assert np.isfinite(np.r_[found.scores, found.offsets, found.posterior.factor.ravel()]).all()
    assert np.isfinite([advice.gain for advice in found.advice]).all()


@pytest.mark.parametrize("layout", [Layout([1]), Layout(has_network=True)], ids=["column", "network"])
def test_rows_that_are_all_alike_get_the_overall_rate(layout):
    evidence = Evidence(COUNTIES.group, COUNTIES.rates, COUNTIES.rates, labels=COUNTIES.labels(100))
    found = Fit(np.full((6_000, 1), 0.3), layout, evidence)
    np.testing.assert_allclose(expit(found.scores), COUNTIES.y.mean(), atol=1e-3)
    assert found.verdict.finding == "poor"
    assert not found.posterior.clear.any()
    assert found.advice
