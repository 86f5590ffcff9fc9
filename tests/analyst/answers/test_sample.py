"""`umauc sample` and `choose_rows`, and the way back into `fit` and `evaluate`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from towns import ILL, OUTCOMES, PEOPLE, RATES, X, fit

from helpers import assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker


def sample(model, purpose, size, *flags, data=None):
    data = data or model.parent / "people.csv"
    return umauc(
        "sample", model, data, f"--for={purpose}", f"--size={size}", "--id=person", f"--out={purpose}.csv", *flags
    )


def fill_in(name, answered=None):
    rows = pd.read_csv(name, dtype=str)
    assert rows["outcome"].isna().all()
    rows["outcome"] = rows["person"][:answered].map(PEOPLE.set_index("person")["outcome"])
    rows.to_csv(name, index=False)
    return rows


def evaluate(model, name):
    result = umauc("evaluate", model, name, *OUTCOMES)
    assert result.code == 0, result.text
    return json.loads(Path("evaluation/evaluation.json").read_text(encoding="utf-8"))


def test_the_loop_learns_from_one_sample_and_audits_with_another(rates_model):
    assert sample(rates_model, "learning", 100).code == 0
    learning = fill_in("learning.csv")
    assert evaluate(rates_model, "learning.csv")["verdict"] == "picked"
    refitted = fit(".", "--of=1", "--labels=learning.csv", *OUTCOMES)
    promise = re.search(r"AUC to ±([\d.]+\d)", sample(refitted, "audit", 2_000).text)
    audit = fill_in("audit.csv")
    assert not set(audit["person"]) & set(learning["person"])
    found = evaluate(refitted, "audit.csv")
    assert (found["rows"], found["picked"]) == (2_000, None)
    assert found["rate"]["value"] == pytest.approx(
        np.average(audit["outcome"] == "yes", weights=audit["weight"].astype(float))
    )
    assert found["rate"]["low"] < ILL.mean() < found["rate"]["high"]
    assert np.ptp(found["interval"]) / 2 == pytest.approx(float(promise[1]), rel=0.2)


def test_an_audit_that_is_half_done_still_stands_for_everyone(order_model):
    assert "If a quarter are positive" in sample(order_model, "audit", 600).text
    rows = fill_in("audit.csv", answered=300).dropna()
    rates = (rows["outcome"] == "yes").groupby(rows["audit_stratum"]).mean()
    assert evaluate(order_model, "audit.csv")["rate"]["value"] == pytest.approx(rates.mean())


def test_a_column_of_body_weights_is_not_taken_for_the_audits():
    model = fit(".", "--of=1", people=PEOPLE.rename(columns={"bmi": "weight"}))
    assert sample(model, "audit", 200).code == 0
    rows = fill_in("audit.csv")
    expected = np.average(rows["outcome"] == "yes", weights=rows["audit_weight"].astype(float))
    assert rows["weight"].astype(float).tolist() == PEOPLE.set_index("person")["bmi"][rows["person"]].tolist()
    assert evaluate(model, "audit.csv")["rate"]["value"] == pytest.approx(expected)


def test_bad_requests_are_refused_and_no_outcomes_are_lost(rates_model):
    assert_refused(sample(rates_model, "audit", 6_001), "larger than the data", "6,000 rows")
    assert_refused(sample(rates_model, "learning", 10, "--id=town"), "an id of its own")
    assert_refused(sample(rates_model, "learning", 10, "--id=nobody"), "no column 'nobody'")
    Path("audit.csv").write_text("a week's work")
    assert_refused(sample(rates_model, "audit", 10), "--overwrite")
    assert Path("audit.csv").read_text() == "a week's work"


def test_no_row_is_chosen_whose_outcome_the_fit_could_not_use():
    model = fit(".", "--of=1", "--drop-unmatched", rates=RATES[:20])
    assert sample(model, "learning", 100).code == 0
    assert fill_in("learning.csv")["town"].isin(RATES.index[:20]).all()
    X.to_csv("nameless.csv", index=False)
    assert_refused(umauc("sample", model, "nameless.csv", "--for=learning", "--size=9"), "column of ids")


def test_chosen_labels_leave_less_doubt_about_the_ranking_than_random_ones():
    def fitted(rows=None):
        labels = None if rows is None else ILL.where(np.isin(np.arange(len(X)), rows)).astype(float)
        return UmAUCRanker(rates=True, random_state=0).fit(X, PEOPLE["town"].map(RATES), PEOPLE["town"], labels=labels)

    ranker = fitted()
    model, chances = ranker.model_, ranker.predict_proba(X)
    loadings = model.posterior.effects(model.encode(X), model.posterior.factor)
    line = np.vander(ranker.decision_function(X), 2)
    reordering = loadings - line @ np.linalg.lstsq(line, loadings)[0]

    def expected_doubt(rows):
        information = chances[rows].prod(1)
        seen = loadings[rows] - np.average(loadings[rows], 0, information)
        covariance = np.linalg.inv(np.eye(seen.shape[1]) + seen.T * information @ seen)
        return (reordering @ covariance * reordering).sum(1).mean()

    rows = ranker.choose_rows(X, 100, groups=PEOPLE["town"])
    assert len(set(rows)) == 100
    assert expected_doubt(rows) < np.quantile(list(map(expected_doubt, np.arange(6_000).reshape(60, 100))), 0.1)
    taught = fitted(rows := ranker.choose_rows(X, 300, groups=PEOPLE["town"]))
    assert taught.summary_["knows"]["chosen_labels"]
    assert not set(taught.choose_rows(X, 100, groups=PEOPLE["town"])) & set(rows)
    with pytest.raises(InputError, match="larger than the data"):
        ranker.choose_rows(X[:50], 51)


def test_the_example_fills_in_its_own_peoples_outcomes_and_nobody_elses(example, rates_model):
    assert sample(example / "model", "audit", 200).code == 0
    assert umauc("example", "--fill=audit.csv").code == 0
    assert evaluate(example / "model", "audit.csv")["auc"] > 0.8
    assert_refused(umauc("example", "--fill=audit.csv"), "no outcome yet")
    assert sample(rates_model, "learning", 10).code == 0
    assert_refused(umauc("example", "--fill=learning.csv"), "the example's people.csv")
