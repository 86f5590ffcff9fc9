"""`umauc estimate` and `UmAUCRanker.estimate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from towns import FRESH, ILL, PEOPLE, RATES, X, fit, page_text

from helpers import ROOT, assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker

TOWN = PEOPLE["town"]


def fitted(**more):
    return UmAUCRanker(rates=True, random_state=0).fit(X, TOWN.map(RATES), TOWN, **more)


@pytest.fixture(scope="module")
def ranker():
    return fitted()


def width(table):
    return (table["high"] - table["low"]).mean()


def holds(table, truth):
    return truth.between(table["low"], table["high"])


def estimate(model, *flags, data=None):
    result = umauc("estimate", model, data or model.parent / "people.csv", *flags)
    assert result.code == 0, result.text
    return pd.read_csv("estimates/estimates.csv").fillna({"group": ""}).set_index(["group", "subgroup"])


def test_subgroups_rates_are_near_the_truth_and_add_up_to_the_known_rate(ranker):
    table, truth = ranker.estimate(X, by="smoker", groups=TOWN), ILL.groupby(X["smoker"]).mean()
    assert table["rate"].tolist() == pytest.approx(truth.tolist(), abs=0.05)
    assert holds(table, truth).all()
    assert table["rate"] @ table["people"] == pytest.approx(ILL.sum())


def test_the_bounds_are_those_of_duncan_and_davis(ranker):
    cases, young = ILL.groupby(TOWN).sum(), (X["age"] < 65).groupby(TOWN)
    expected = (cases - (young.size() - young.sum())).clip(lower=0).sum(), np.minimum(cases, young.sum()).sum()
    table = ranker.estimate(X, "age=65", groups=TOWN)
    assert table.loc["under 65", ["least", "most"]].tolist() == pytest.approx(np.array(expected) / young.sum().sum())


def test_the_bounds_hold_where_the_rates_were_rounded():
    ranker = UmAUCRanker(rates=True, random_state=0).fit(X, TOWN.map(RATES.round(2)), TOWN)
    table = ranker.estimate(X, TOWN, groups=TOWN)
    assert RATES.between(table["least"], table["most"]).all()
    assert (table["most"] - table["least"]).max() == pytest.approx(0.01)


def test_within_groups_the_intervals_mostly_hold_and_stay_inside_the_bounds(ranker):
    table = ranker.estimate(X, "smoker", groups=TOWN, within_groups=True)
    truth = ILL.groupby([TOWN, X["smoker"]]).mean()
    assert holds(table, truth).mean() > 0.85
    assert truth.between(table["least"], table["most"]).all()
    assert (np.diff(table[["least", "low", "rate", "high", "most"]]) >= 0).all()


def test_other_people_than_those_of_the_fit_get_no_bounds_and_keep_their_own_rate(ranker):
    old = PEOPLE[PEOPLE["age"] >= 65]
    for rows in (old, FRESH, PEOPLE.assign(age=PEOPLE["age"][::-1].to_numpy())):
        table = ranker.estimate(rows, "smoker", groups=rows["town"], shifted="age")
        assert (table["least"].max(), table["most"].min()) == (0, 1)
    assert ranker.estimate(old, groups=old["town"], shifted="age")["rate"].item() > ILL.mean() + 0.15


def test_a_column_that_the_model_never_saw_gets_wide_intervals_that_hold(ranker):
    table = ranker.estimate(X, by=PEOPLE["home"], groups=TOWN)
    assert holds(table, ILL.groupby(PEOPLE["home"]).mean()).all()
    seen = ranker.estimate(X, by=X["bmi"] > X["bmi"].quantile(0.6), groups=TOWN)
    assert width(table) > width(seen)


def test_columns_are_crossed_and_dates_go_by_month(ranker):
    rows = X.assign(seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index % 60, "D"))
    table = ranker.estimate(rows, ["seen", "smoker"])
    assert table.index.tolist() == ["2024-01, no", "2024-01, yes", "2024-02, no", "2024-02, yes"]
    with pytest.raises(InputError, match="no rows"):
        ranker.estimate(X[:0])


def test_labels_narrow_the_intervals(ranker):
    labelled = fitted(labels=ILL.astype(float).where(X.index < 1_000))
    assert width(labelled.estimate(X, "age", groups=TOWN)) < 0.8 * width(ranker.estimate(X, "age", groups=TOWN))


def test_with_an_order_and_labels_the_overall_rate_is_no_surer_than_the_labels():
    labels = ILL.astype(float).where(X.index < 100)
    table = UmAUCRanker(random_state=0).fit(X, TOWN.map(RATES), TOWN, labels=labels).estimate(X, groups=TOWN)
    assert width(table) > 2 * 1.645 * 0.4 / 10
    assert table["low"].item() < ILL.mean() < table["high"].item()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"by": "smokr"}, "Did you mean 'smoker'"),
        ({"by": X["age"] > 200}, "'True' is empty"),
        ({"by": "age=200"}, "'200 and over' is empty"),
        ({"by": "smoker=cigars"}, "is empty"),
        ({"by": "smoker", "weights": 1.0 * (X["smoker"] == "no")}, "'yes' is empty"),
        ({"by": ["a", "b"]}, "6,000"),
        ({"by": "smoker", "within_groups": True}, "groups"),
    ],
)
def test_a_bad_subgroup_is_named(ranker, arguments, words):
    with pytest.raises(InputError, match=words):
        ranker.estimate(X, **arguments)


def test_a_group_with_no_published_rate_is_estimated_from_its_people():
    suppressed = RATES.sort_values().index[[0, -1]]
    table = estimate(fit(".", "--of=1", "--drop-unmatched", rates=RATES.drop(suppressed)))
    assert set(table.index.get_level_values("group")) == {"", *suppressed}
    found = table.xs("everyone", level="subgroup").loc[suppressed]
    assert found["rate"].iloc[0] < ILL.mean() < found["rate"].iloc[1]
    assert 0.1 < width(found) < 0.3
    assert "Groups with no known rate" in page_text("estimates/estimates.html")


def test_the_files_hide_very_few_people_and_keep_text_as_text(rates_model):
    homes = ["Ann Ashby's boat"] * 9 + ["=<b>hotel"] * 30 + list(PEOPLE["home"][39:])
    PEOPLE.assign(home=homes).to_csv("homes.csv", index=False)
    table = estimate(rates_model, "--by=home", data="homes.csv")
    assert table.loc[""].index.tolist() == ["'=<b>hotel", "owns", "rents"]
    assert table["people"].min() >= 10
    page = page_text("estimates/estimates.html")
    assert "Ashby" not in page
    assert all(words in page for words in ("rate of asthma, by home", "=<b>hotel", "are hidden", "From homes.csv"))


def test_a_table_of_counts_gives_what_its_people_do():
    people = PEOPLE[["person", "town", "smoker", "home", "outcome"]]
    of_people = estimate(fit(".", "--of=1", people=people), "--by=smoker")
    people.groupby(["town", "smoker"]).size().rename("n").to_csv("counts.csv")
    result = umauc("fit", "counts.csv", "--group=town", "--weight=n", "--order=towns.csv", "--of=1", "--out=counted")
    assert result.code == 0, result.text
    of_counts = estimate(Path("counted"), "--by=smoker", "--group=town", "--weight=n", data="counts.csv")
    pd.testing.assert_frame_equal(of_counts, of_people, atol=0.01)
    assert_refused(umauc("sample", "counted", "counts.csv", "--for=audit", "--size=9"), "table of counts")


@pytest.mark.parametrize(
    "change",
    [
        lambda cells: cells.assign(mean_bmi=cells["bmi"]),
        lambda cells: pd.concat([cells, cells[:1]]),
        lambda cells: cells.assign(n=cells["n"] * 1.0137),
    ],
    ids=["a mean for each cell", "a cell in two rows", "shares times sizes"],
)
def test_counts_are_not_taken_for_survey_weights(change):
    cells = change(PEOPLE.groupby(["town", "smoker"], as_index=False).agg(n=("age", "size"), bmi=("bmi", "mean")))
    known = {"groups": cells["town"], "weights": cells["n"]}
    rows = cells.drop(columns=["town", "n", "bmi"])
    ranker = UmAUCRanker(rates=True, random_state=0).fit(rows, cells["town"].map(RATES), **known)
    assert ranker.estimate(rows, **known)["people"].item() == round(cells["n"].sum())


def fit_counts(cells, *flags):
    cells.to_csv("counts.csv", index=False)
    RATES.to_csv("towns.csv")
    return umauc("fit", "counts.csv", "--group=town", "--order=towns.csv", "--of=1", "--overwrite", *flags)


CELLS = PEOPLE.groupby(["town", "smoker"], as_index=False).agg(people=("age", "size"))


@pytest.mark.parametrize(("name", "suppressed"), [("Everyone", 0), ("All adults", 5)])
def test_rows_of_totals_are_not_counted_as_people(name, suppressed):
    totals = CELLS.groupby("town", as_index=False)["people"].sum().assign(smoker=name)
    totals["people"] += suppressed
    assert_refused(fit_counts(pd.concat([CELLS, totals]), "--weight=people"), name, "count twice")


def test_other_levels_and_other_counts_are_no_reason_to_stop():
    assert fit_counts(CELLS.replace({"no": "All others"}), "--weight=people").code == 0
    assert fit_counts(CELLS.rename(columns={"people": "n_visits"})).code == 0


def test_a_table_of_counts_needs_its_weights_and_the_overall_rate_heeds_them():
    assert_refused(fit_counts(CELLS), "--weight 'people'")
    assert fit_counts(CELLS, "--numeric=people").code == 0
    crowded = CELLS.assign(people=CELLS["people"] * np.where(CELLS["town"] == RATES.idxmax(), 10_000, 1))
    assert f"the rates come to {RATES.max():.0%}" in fit_counts(crowded, "--weight=people").text


def test_survey_weights_are_not_taken_for_counts():
    known = {"groups": TOWN, "weights": np.random.default_rng(0).integers(50, 500, len(X))}
    ranker = UmAUCRanker(rates=True, random_state=0).fit(X, TOWN.map(RATES), **known)
    assert ranker.estimate(X, **known)["people"].item() == len(X)


def test_a_model_that_cannot_estimate_says_what_is_needed(order_model):
    assert_refused(
        umauc("estimate", order_model, order_model.parent / "people.csv", "--by=smoker"), "only the order", "--of"
    )
    old = ROOT / "tests/samples/v2/known_rates"
    assert_refused(umauc("estimate", old / "model", old / "rows.csv"), "no posterior", "Fit it again")
    assert not Path("estimates").exists()
