"""Real groups, and what the estimator makes of rates, labels, breakdowns and weights."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import mannwhitneyu, norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from umauc_lightning import InputError, UmAUCRanker, load
from umauc_lightning.analyst.diagnostics.label_check import measure
from umauc_lightning.analyst.diagnostics.verdict import auc_with_interval
from umauc_lightning.analyst.inputs.breakdowns import match_breakdown
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.analyst.learners.probabilities import _group_offsets
from umauc_lightning.analyst.report.drivers import Explainer
from umauc_lightning.core.stores import as_store
from umauc_lightning.tables.columns import Column
from umauc_lightning.tables.table import Table


def towns(rows=4_000, count=40):
    """Towns differ in `income`, which matters, and far more in `altitude`, which doesn't. All are half women."""
    rng = np.random.default_rng(0)
    town = rng.integers(count, size=rows)
    income, altitude, own = rng.normal(size=(3, count))[:, town]
    x = pd.DataFrame({"income": rng.normal(0.5 * income), "altitude": rng.normal(0.75 * altitude)})
    x["sex"] = np.where(pd.Series(town).groupby(town).cumcount() % 2, "f", "m")
    truth = rng.random(rows) < expit(1.5 * x["income"] + 1.5 * (x["sex"] == "f") + 0.5 * own - 1.5)
    town = pd.Series(town).map("{:03d}".format)
    return x, truth.groupby(town).transform("mean"), town, truth


X, RATE, TOWN, TRUTH = towns()
SOME = TRUTH.where(TRUTH.index < 300)
BY_SEX = {"sex": TRUTH.groupby(X["sex"]).mean().to_dict()}


def fit(x=X, y=RATE, groups=TOWN, rates=False, method="auto", **known):
    return UmAUCRanker(method, rates=rates, epochs=1, random_state=0, screen_columns=False).fit(x, y, groups, **known)


def auc(ranker, **groups):
    return roc_auc_score(TRUTH, ranker.decision_function(X, **groups))


@pytest.fixture(scope="module")
def ordered():
    return fit()


@pytest.fixture(scope="module")
def rated():
    return fit(rates=True)


def test_real_groups_are_regressed_on_and_tested_whole(ordered):
    summary = ordered.summary_
    assert (summary["method"], summary["verdict"], summary["test"]) == ("group_regression", "signal", "groups")
    assert auc(ordered) > roc_auc_score(TRUTH, X["income"]) - 0.015
    assert summary["cautions"] == []
    assert summary["advice"][0]["kind"] == "rates"
    assert not hasattr(ordered, "predict_proba")
    with pytest.raises(InputError, match="rates=True"):
        ordered.decision_function(X, groups=TOWN)


def test_real_groups_in_a_random_order_pass_the_row_test_but_are_no_signal():
    x, _, town, _ = towns(count=12)
    orders = [dict(zip(town.unique(), np.random.default_rng(seed).permutation(12), strict=True)) for seed in range(4)]
    summaries = [fit(x, town.map(order), town).summary_ for order in orders]
    assert sum(summary["row_p_value"] <= 0.01 for summary in summaries) >= 2
    assert {summary["verdict"] for summary in summaries} == {"no_signal"}


def test_three_well_mixed_groups_are_a_signal_by_their_rows():
    group = np.arange(len(X)) % 3
    kept = np.random.default_rng(0).random(len(X)) < np.where(TRUTH, group + 1, 3 - group) / 3
    summary = fit(X[kept], group[kept], None).summary_
    assert (summary["verdict"], summary["test"], summary["cautions"]) == ("signal", "rows", [])


@pytest.mark.parametrize("count", [8, 16])
def test_a_signal_that_only_a_network_finds_is_tested_on_unseen_groups(count):
    rng = np.random.default_rng(0)
    group = rng.integers(count, size=3_000)
    positive, x = rng.random(3_000) < (group + 0.5) / count, rng.normal(size=(3_000, 2))
    x[:, 1] = np.abs(x[:, 1]) * np.sign(x[:, 0]) * np.where(positive, 1, -1)
    ranker = UmAUCRanker(epochs=10, random_state=0).fit(x, group, labels=np.where(group % 4, np.nan, positive))
    assert ranker.summary_["network"] == "a two-layer network"
    assert ranker.summary_["group_p_value"] < 0.01
    ranker.save("model")
    assert roc_auc_score(positive, load("model").decision_function(x)) > 0.95


def test_an_order_of_counts_is_caught():
    kept = TOWN.groupby(TOWN).cumcount() < 10 + 2 * TOWN.astype(int)
    counts = (TOWN[kept].map(TOWN[kept].value_counts()) * (0.3 + RATE[kept] / 5)).round()
    with pytest.warns(UserWarning, match="follows the groups' sizes"):
        assert "sizes" in fit(X[kept], counts, TOWN[kept]).model_.cautions[0]


def test_a_series_in_another_order_than_the_table_is_refused():
    with pytest.raises(InputError, match=r"Pass (y|groups)\.loc\[X\.index\]"):
        fit(X.sort_values("income"))


def test_probabilities_agree_with_the_known_rates_and_an_unseen_group_has_none(rated):
    alone, told = (pd.Series(rated.predict_proba(X, groups)[:, 1]) for groups in (None, TOWN))
    assert alone.mean() == pytest.approx(TRUTH.mean(), abs=1e-3)
    misses = [(found.groupby(TOWN).transform("mean") - RATE).abs().mean() for found in (alone, told)]
    assert misses[1] < min(0.025, misses[0] / 2)
    assert auc(rated, groups=TOWN) > auc(rated) + 0.005
    rated.save("model")
    scores = load("model").decision_function(X[:2], groups=[int(TOWN[0]), "elsewhere"])
    np.testing.assert_allclose(scores, [rated.decision_function(X, TOWN)[0], rated.decision_function(X)[1]], atol=1e-6)
    with pytest.warns(UserWarning, match="None of these groups"):
        rated.decision_function(X[:1], groups=["elsewhere"])


@pytest.mark.parametrize("spread", [0.4, 1.2])
def test_the_offsets_of_tiny_groups_are_shrunk_no_further_than_chance_calls_for(spread):
    rng = np.random.default_rng(0)
    own, members = rng.normal(0, spread, 4_000), Membership.of(np.arange(24_000) % 4_000)
    logits = rng.normal(size=24_000)
    rates = members.mean(rng.random(24_000) < expit(logits + own[members.group]))
    offsets = _group_offsets(logits, members, rates)
    assert offsets @ own / (offsets @ offsets) == pytest.approx(1, abs=0.2)


def test_log_odds_from_rates_alone_have_about_the_true_scale(rated):
    slope = LogisticRegression().fit(rated.decision_function(X)[:, None], TRUTH).coef_[0, 0]
    assert 0.75 < slope < 1.33


@pytest.mark.parametrize("method", ["auto", "umauc"])
def test_a_breakdown_teaches_what_the_groups_cannot(rated, method):
    ranker = fit(rates=True, method=method, breakdowns=BY_SEX)
    assert auc(ranker) > auc(rated) + 0.015
    for level in ranker.summary_["breakdowns"]["sex"]:
        assert level["predicted_rate"] == pytest.approx(level["rate"], abs=0.02)


def test_a_breakdown_against_the_groups_draws_a_caution_and_a_true_one_does_not():
    x = X.assign(rich=X["income"] > 0)
    rates = TRUTH.groupby(x["rich"]).mean()
    assert fit(x, breakdowns={"rich": rates.to_dict()}).summary_["cautions"] == []
    (caution,) = fit(x, breakdowns={"rich": rates.rename(lambda rich: not rich).to_dict()}).summary_["cautions"]
    assert "rates by 'rich' run against" in caution


@pytest.mark.parametrize("columns", [["income"], ["income", "altitude", "sex"]], ids=["on a line", "not on one"])
def test_a_populations_rare_rates_are_not_taken_for_noise(columns):
    risk = expit(X["income"] + 1.5 * (X["sex"] == "f") * ("sex" in columns) - 9)
    rate, published = risk.groupby(TOWN).transform("mean"), {"sex": risk.groupby(X["sex"]).mean().to_dict()}
    ranker = fit(X[columns], rate, rates=True, breakdowns=published if "sex" in columns else None)
    assert 0.7 < np.polyfit(np.log(risk), ranker.decision_function(X), 1)[0] < 1.4
    told = pd.Series(ranker.predict_proba(X, TOWN)[:, 1]).groupby(TOWN).transform("mean")
    assert np.abs(np.log(told / rate)).mean() < 0.05


def test_a_breakdown_may_name_its_column_by_position_and_have_a_level_for_missing_numbers():
    x = X.assign(income=X["income"].mask(X.index % 4 == 0))
    levels = fit(x, breakdowns={0: {np.nan: 0.4, "<0": 0.2, "0+": 0.6}}).summary_["breakdowns"]["income"]
    assert {level["level"]: round(level["predicted_rate"], 1) for level in levels} == {"<0": 0.2, "0+": 0.6, "": 0.4}


def test_a_breakdown_that_no_smooth_curve_meets_does_not_wreck_the_score(rated):
    band = X["altitude"].rank(pct=True).mul(12).astype(int)
    zigzag = {level: TRUTH.mean() + 0.25 * (-1) ** level for level in range(12)}
    ranker = fit(X.assign(band=band), rates=True, breakdowns={"band": zigzag, **BY_SEX})
    assert roc_auc_score(TRUTH, ranker.decision_function(X.assign(band=band))) > auc(rated)


def test_labels_teach_it_too_and_carry_the_verdict(ordered):
    ranker = fit(labels=SOME)
    assert auc(ranker) > auc(ordered) + 0.02
    assert ranker.predict_proba(X)[:300, 1].mean() == pytest.approx(TRUTH[:300].mean(), abs=0.01)
    checked = ranker.summary_["with_labels"]
    assert (ranker.summary_["test"], checked["best_column"]["column"]) == ("labels", "income")
    assert checked["model"]["auc"] == pytest.approx(auc(ranker), abs=0.05)
    sex = {point["value"]: point for point in ranker.summary_["effects"]["sex"]}
    assert abs(sex["f"]["effect"] - sex["m"]["effect"] - 1.5) < 3 * 2 * sex["f"]["standard_error"] < 1.5


def test_labels_overrule_a_reversed_order():
    with pytest.warns(UserWarning, match="labels disagree with the order"):
        ranker = fit(y=-RATE, labels=SOME)
    assert auc(ranker) > 0.8
    assert "contradicted by the labels" in ranker.summary_["cautions"][0]


def test_labels_that_the_columns_cannot_explain_are_no_signal_though_they_can_be_memorised():
    rng = np.random.default_rng(0)
    wide = X.join(pd.DataFrame(rng.normal(size=(len(X), 20))).add_prefix("noise"))
    summary = fit(wide, labels=np.where(X.index < 60, rng.integers(2, size=len(X)), np.nan)).summary_
    assert (summary["verdict"], summary["test"], summary["group_p_value"] < 0.04) == ("no_signal", "labels", True)


def noise(rows, columns, rng):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("noise"), rng.integers(2, size=rows)


def test_copies_of_a_labelled_row_are_no_evidence():
    x, coin = noise(100, 10, np.random.default_rng(0))
    rows = np.arange(400) % 100
    summary = fit(x.iloc[rows], rows % 5, None, labels=coin[rows]).summary_
    assert (summary["verdict"], summary["with_labels"]["rows"]) == ("no_signal", 100)


def test_a_label_does_not_reach_its_own_check_through_its_groups_rate():
    x, coin = noise(600, 150, np.random.default_rng(0))
    group = np.arange(600) // 2
    summary = fit(x, pd.Series(coin).groupby(group).transform("mean"), group, True, labels=coin).summary_
    assert summary["with_labels"]["groups_alone"]["auc"] == pytest.approx(0.5, abs=0.06)


def test_the_labels_auc_is_weighted_and_unweighted_has_the_usual_interval_and_test():
    scores, labels = X["income"][:300].round().to_numpy(), TRUTH[:300].to_numpy(float)
    plain, weights = measure(scores, labels, np.ones(300)), np.where(X["altitude"][:300] > 1, 20, 1)
    value, interval = auc_with_interval(torch.tensor(scores), torch.tensor(1 - labels).long())
    assert [plain.auc, *plain.interval] == pytest.approx([value, *interval])
    usual = mannwhitneyu(scores[labels == 1], scores[labels == 0], alternative="greater").pvalue
    assert 1.25 * norm.isf(plain.p_value) == pytest.approx(norm.isf(usual), rel=0.01)
    weighted = measure(scores, labels, weights)
    assert weighted.auc == pytest.approx(roc_auc_score(labels, scores, sample_weight=weights))
    assert np.ptp(weighted.interval) > 1.5 * np.ptp(plain.interval)


def test_weights_undo_a_biased_sample(rated):
    rng = np.random.default_rng(0)
    chance = np.where((X["income"] > 0) == (RATE.median() < RATE), 0.2, 1.0)  # Hides what sets the towns apart.
    kept = rng.random(len(X)) < chance
    plain, weighted = (fit(X[kept], RATE[kept], TOWN[kept], True, weights=w) for w in (None, 1 / chance[kept]))
    assert auc(plain) < 0.6 < auc(rated) - 0.03 < auc(weighted)
    rows = {"x": X[kept], "y": RATE[kept], "groups": TOWN[kept], "method": "umauc"}
    assert auc(fit(**rows, weights=1 / chance[kept])) > auc(fit(**rows))


def test_sources_that_disagree_draw_warnings():
    with pytest.warns(UserWarning, match="disagree|come to") as caught:
        fit(rates=True, y=RATE / 2, labels=SOME, breakdowns=BY_SEX)
    assert [str(one.message)[:35] for one in caught] == [
        "Over all the rows, the rates by 'se",
        "The labels disagree with the groups",
    ]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"rates": True, "y": 100 * RATE}, "percentages by 100"),
        ({"labels": SOME.where(TRUTH)}, "labels are positive"),
        ({"labels": SOME[:5]}, "a value for each"),
        ({"labels": 2 * TRUTH}, "1, 0, or NaN"),
        ({"weights": X["income"]}, "from 0 up"),
        ({"weights": TOWN != "003"}, "0 in '003'"),
        ({"breakdowns": {"sex": {"women": 0.4, "men": 0.2}}}, "none matches a row. The column holds 'f', 'm'"),
        ({"breakdowns": {"sex": {"f": 40, "m": 20}}}, "from 0 to 1"),
        ({"breakdowns": {"gender": {"f": 0.4, "m": 0.2}}}, "no column 'gender'"),
        ({"breakdowns": {"income": {"0-2": 0.4, "1-3": 0.2}}}, "overlap"),
        ({"breakdowns": {"income": {"low": 0.4, "high": 0.2}}}, "no number or range"),
        ({"breakdowns": [0.4, 0.2]}, "a rate for each level"),
    ],
)
def test_bad_knowledge_is_refused_before_training(monkeypatch, arguments, phrase):
    monkeypatch.delattr(UmAUCRanker, "fit_prepared")
    with pytest.raises(InputError, match=phrase):
        fit(**arguments)


@pytest.mark.parametrize(
    "levels", [["Under 18", "18–24", "25 to 64 years", "65+"], ["<18", "18-25", "25-65", "65 and over"]]
)
def test_ranges_cover_their_ends_once(levels):
    ages = Column("age", "number", np.array([17.9, 18, 24.5, 25, 64, 65, np.nan]))
    breakdown, _ = match_breakdown(ages, dict.fromkeys([*levels, "Total"], 0.5), Table(pd.DataFrame()))
    assert breakdown.of_row.tolist() == [0, 1, 1, 2, 2, 3, -1]


@pytest.mark.filterwarnings("ignore:The estimated")
@pytest.mark.parametrize("method", ["umauc", "umauc_plus"])
def test_added_terms_and_effects_agree_with_the_network(method):
    model = fit(method=method).model_
    rows = model.encoder.encode(X[:200])
    basis = Basis(as_store(rows), torch.arange(200), [2, 2], model.scorer.architecture.options["level_shares"])
    coefficients = np.random.default_rng(0).normal(size=len(basis.column))
    both = basis.scorer(coefficients, plus=model.scorer)
    expected = model.scorer.score(rows).numpy() + basis.matrix(np.arange(200)) @ coefficients
    np.testing.assert_allclose(both.score(rows), expected, atol=1e-4)
    for scorer in (model.scorer, both):
        women = Explainer(scorer, model.encoder, rows).effects(None, None)["sex"][1]
        change = scorer.score(model.encoder.encode(X[:200].assign(sex="f"))) - scorer.score(rows)
        assert (women.value, women.effect) == ("f", pytest.approx(float(change.mean()), abs=2e-4))
