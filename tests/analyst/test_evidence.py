"""Real groups, and what the estimator makes of rates, labels, breakdowns, directions and weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from umauc_lightning import InputError, UmAUCRanker, load
from umauc_lightning.analyst.inputs.evidence import match_breakdown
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
    assert (summary["method"], summary["verdict"], summary["test"]) == ("additive", "signal", "groups")
    assert auc(ordered) > roc_auc_score(TRUTH, X["income"]) - 0.015
    assert summary["cautions"] == []
    assert "rates" in [advice["kind"] for advice in summary["advice"]]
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
    assert misses[1] < min(0.03, misses[0] / 2)
    assert auc(rated, groups=TOWN) > auc(rated) + 0.005
    rated.save("model")
    scores = load("model").decision_function(X[:2], groups=[int(TOWN[0]), "elsewhere"])
    np.testing.assert_allclose(scores, [rated.decision_function(X, TOWN)[0], rated.decision_function(X)[1]], atol=1e-6)
    with pytest.warns(UserWarning, match="None of these groups"):
        rated.decision_function(X[:1], groups=["elsewhere"])


def test_log_odds_from_rates_alone_have_about_the_true_scale(rated):
    slope = LogisticRegression().fit(rated.decision_function(X)[:, None], TRUTH).coef_[0, 0]
    assert 2 / 3 < slope < 3 / 2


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
    with pytest.warns(UserWarning, match="rates by 'rich' run against") as caught:
        swapped = fit(x, breakdowns={"rich": rates.rename(lambda rich: not rich).to_dict()})
    assert str(caught[0].message) in swapped.model_.cautions


@pytest.mark.parametrize("columns", [["income"], ["income", "altitude", "sex"]], ids=["on a line", "not on one"])
def test_a_populations_rare_rates_are_not_taken_for_noise(columns):
    risk = expit(X["income"] + 1.5 * (X["sex"] == "f") * ("sex" in columns) - 9)
    rate, published = risk.groupby(TOWN).transform("mean"), {"sex": risk.groupby(X["sex"]).mean().to_dict()}
    ranker = fit(X[columns], rate, rates=True, breakdowns=published if "sex" in columns else None)
    assert 0.7 < np.polyfit(np.log(risk), ranker.decision_function(X), 1)[0] < 1.4
    told = pd.Series(ranker.predict_proba(X, TOWN)[:, 1]).groupby(TOWN).transform("mean")
    assert np.abs(np.log(told / rate)).mean() < 0.12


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
    with pytest.warns(UserWarning, match="contradicted by the labels"):
        ranker = fit(y=-RATE, labels=SOME)
    assert auc(ranker) > 0.8
    assert "contradicted by the labels" in ranker.summary_["cautions"][0]


def test_labels_that_the_columns_cannot_explain_show_the_scores_to_be_poor_once_they_are_many():
    coin = pd.Series(np.random.default_rng(0).integers(2, size=len(X)))
    few, many = (fit(labels=coin.where(coin.index < count)).summary_ for count in (60, 3_000))
    assert (few["finding"], few["test"]) == ("signal", "groups")
    assert (many["verdict"], many["finding"], many["test"]) == ("no_signal", "poor", "labels")


def noise(rows, columns, rng):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("noise"), rng.integers(2, size=rows)


def test_copies_of_a_labelled_row_are_no_evidence():
    x, coin = noise(100, 10, np.random.default_rng(0))
    rows = np.arange(400) % 100
    summary = fit(x.iloc[rows], rows % 5, None, labels=coin[rows]).summary_
    assert (summary["verdict"], summary["with_labels"]["rows"]) == ("no_signal", 100)


def test_a_label_does_not_reach_its_own_check_through_its_groups_rate():
    x, coin = noise(300, 40, np.random.default_rng(0))
    group = np.arange(300) // 2
    summary = fit(x, pd.Series(coin).groupby(group).transform("mean"), group, True, labels=coin).summary_
    assert summary["with_labels"]["groups_alone"]["auc"] == pytest.approx(0.5, abs=0.08)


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
        ({"directions": ["income"]}, "must give 1 or -1"),
        ({"directions": {"income": 0.5}}, "got 0.5 for 'income'"),
        ({"directions": {"incom": 1}}, "Did you mean 'income'"),
        ({"directions": {"sex": 1}}, r"needs a level, as in directions=\{'sex': \{LEVEL: 1\}\}. It has 'f', 'm'"),
        ({"directions": {"sex": {"women": 1}}}, "'women', which no row has"),
        ({"directions": {"sex": {"f": 1, "m": 1}}}, "contradict each other"),
        ({"directions": {"income": {"high": 1}}}, "Name the column alone"),
        ({"directions": {"income": {"99+": 1}}}, "says nothing"),
    ],
)
def test_bad_knowledge_is_refused_before_training(monkeypatch, arguments, phrase):
    monkeypatch.delattr("umauc_lightning.analyst.ranker.learn")
    with pytest.raises(InputError, match=phrase):
        fit(**arguments)


@pytest.mark.parametrize(
    "levels", [["Under 18", "18–24", "25 to 64 years", "65+"], ["<18", "18-25", "25-65", "65 and over"]]
)
def test_ranges_cover_their_ends_once(levels):
    ages = Column("age", "number", np.array([17.9, 18, 24.5, 25, 64, 65, np.nan]))
    breakdown, _ = match_breakdown(ages, dict.fromkeys([*levels, "Total", "All ages"], 0.5), Table(pd.DataFrame()))
    assert breakdown.of_row.tolist() == [0, 1, 1, 2, 2, 3, -1]


def test_a_direction_teaches_what_the_groups_cannot(rated):
    ranker = fit(rates=True, directions={"sex": {"f": 1, "m": -1}, 0: 1})
    assert auc(ranker) > auc(rated) + 0.005
    assert ranker.summary_["knows"]["directions"] == [{"name": "sex=f", "sign": 1}, {"name": "income", "sign": 1}]
    assert ranker.summary_["cautions"] == []


def test_a_direction_that_the_data_contradict_is_named():
    with pytest.warns(UserWarning, match="rate falls with 'income', but the data say that it rises"):
        ranker = fit(rates=True, directions={"income": -1})
    assert "'income'" in ranker.model_.cautions[0]


def test_a_column_that_describes_groups_is_kept_and_leaves_the_ranking_within_them(rated):
    x = X.assign(figure=RATE)
    ranker = UmAUCRanker(rates=True, random_state=0).fit(x, RATE, TOWN)
    assert ranker.left_out_ == {}
    scores = [pd.Series(found) for found in (ranker.decision_function(x), rated.decision_function(X))]
    assert np.corrcoef([one - one.groupby(TOWN).transform("mean") for one in scores])[0, 1] > 0.9


def test_an_unclear_effect_is_no_driver(rated):
    drivers = {driver["column"]: (driver["is_clear"], driver["direction"]) for driver in rated.summary_["drivers"]}
    assert (drivers["income"], drivers["sex"]) == ((True, "larger values score higher"), (False, "no clear effect"))


def test_labels_of_rows_that_were_picked_are_not_taken_for_a_random_sample():
    assert not fit(rates=True, labels=SOME).summary_["knows"]["chosen_labels"]
    ranker = fit(rates=True, labels=TRUTH.where(X["income"].rank(pct=True) > 0.95))
    assert ranker.summary_["knows"]["chosen_labels"]
    assert ranker.predict_proba(X)[:, 1].mean() == pytest.approx(TRUTH.mean(), abs=0.01)
    assert "audit" in [advice["kind"] for advice in ranker.summary_["advice"]]


def test_a_row_of_a_table_of_counts_stands_for_its_people():
    share = np.linspace(0.1, 0.9, 8)
    area, is_old = np.repeat(np.arange(8), 2), np.tile([True, False], 8)
    x, people = pd.DataFrame({"age": np.where(is_old, "old", "young")}), 1_000 * np.c_[share, 1 - share].ravel()
    ranker = UmAUCRanker(rates=True, random_state=0).fit(x, (0.2 + 0.4 * share)[area], area, weights=people)
    assert ranker.model_.weights_are_counts
    np.testing.assert_allclose(ranker.predict_proba(x[:2])[:, 1], [0.6, 0.2], atol=0.08)
    assert not fit(weights=np.full(len(X), 50)).model_.weights_are_counts
