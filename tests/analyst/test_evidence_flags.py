"""Rates, labels, breakdowns, directions and weights through `umauc fit`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import assert_refused, umauc
from umauc_lightning import UmAUCRanker, load
from umauc_lightning.analyst.example import example_tables

TABLES = example_tables(600)
PEOPLE = TABLES["people"].assign(w=1 + TABLES["people"]["age"] % 3)
OUTCOME = PEOPLE["person"].map(TABLES["tested"].set_index("person")["outcome"])
FIT = ["fit", "people.csv", "--group=county", "--order=counties.csv", "--of=1", "--id=person", "--epochs=1"]
LABELS = ["--labels=tested.csv", "--label=outcome", "--positive=yes"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in (TABLES | {"people": PEOPLE}).items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.mark.filterwarnings("ignore:The column")
def test_the_flags_give_the_estimators_model():
    Path("by_age.csv").write_text("Age;Rate\nunder 45;18,0%\n45+;40,0%\n")
    TABLES["tested"].astype({"person": int})[::-1].to_csv("tested.csv", index=False)
    result = umauc(
        *FIT, *LABELS, "--breakdown=by_age.csv", "--weight=w", "--rises=bmi,smoker", "--falls=exercise=Daily"
    )
    assert "The labels alone give" in result.text
    rate = PEOPLE["county"].map(TABLES["counties"].set_index("county")["rate"])
    known = {"labels": OUTCOME.map({"yes": 1, "no": 0}), "breakdowns": {"age": {(0, 44): 0.18, (45, 99): 0.4}}}
    known["directions"] = {"bmi": 1, "smoker": {"yes": 1}, "exercise": {"daily": -1}}
    ranker = UmAUCRanker(rates=True, epochs=1, random_state=0, id_column="person")
    ranker.fit(PEOPLE.drop(columns="w"), rate, PEOPLE["county"], weights=PEOPLE["w"], **known)
    expected = ranker.decision_function(PEOPLE, PEOPLE["county"])
    np.testing.assert_allclose(load("model").decision_function(PEOPLE, PEOPLE["county"]), expected, atol=1e-5)


def test_a_label_column_is_not_learnt_from_and_counts_are_read_as_the_orders_are():
    PEOPLE.assign(outcome=OUTCOME).to_csv("people.csv", index=False)
    TABLES["counties"].assign(rate=lambda table: (1000 * table["rate"]).round(), n=1000).to_csv(
        "counties.csv", index=False
    )
    Path("by_smoker.csv").write_text("smoker,n,rate\nyes,200,110\nno,800,180\n")
    assert umauc(*FIT, "--by=rate", "--of=n", *LABELS[1:], "--breakdown=by_smoker.csv").code == 0
    summary = json.loads(Path("model/summary.json").read_text())
    assert (summary["knows"]["labels"], "outcome" in summary["columns"]) == (200, False)
    assert [level["rate"] for level in summary["breakdowns"]["smoker"]] == [0.55, 0.225]
    assert summary["groups"][0]["rate"] == 0.55


def test_a_rate_out_of_a_few_is_mostly_chance_and_a_percentage_has_no_total():
    TABLES["counties"].assign(cases=lambda table: (5 * table["rate"]).round(), n=3).to_csv("counties.csv", index=False)
    Path("by_smoker.csv").write_text("smoker,percent,n\nyes,65,600\nno,45,600\n")
    assert "'yes 65%', 'no 45%'" in umauc(*FIT, "--by=cases", "--of=n", "--breakdown=by_smoker.csv").text
    assert max(map(abs, load("model").groups.offsets)) < 1


def test_words_for_unknown_are_no_negatives_and_the_report_says_so():
    PEOPLE.assign(outcome=OUTCOME.fillna("Not tested")).to_csv("people.csv", index=False)
    assert "True outcomes: 200 rows" in umauc(*FIT, *LABELS[1:]).text
    assert "not tested" in Path("model/report.html").read_text()


def test_a_total_that_the_header_contradicts_is_refused():
    counties = TABLES["counties"]
    counties.assign(rate=100 * counties["rate"]).rename(columns={"rate": "Percent"}).to_csv("counties.csv", index=False)
    assert_refused(umauc(*FIT, "--of=1000"), "'Percent' is out of 100", "--as-is")
    assert umauc(*FIT, "--of=1000", "--as-is").code == 0


@pytest.mark.parametrize(
    ("content", "flags", "phrase"),
    [
        ("person,outcome\n000001,yes\nnobody,no\n", LABELS, "'nobody' (row 3): no row of the data"),
        ("person,outcome\n000001,yes\n000001,no\n", LABELS, "both outcomes"),
        ("person,outcome\n000001,yes\n000002,yes\n", LABELS, "needs negatives too"),
        ("", LABELS[:2], "--positive"),
        ("smoker,rate\nyes,55\nno,22\n", ["--breakdown=tested.csv"], "Write 0.38 or 38%"),
        ("smoker,rate\noften,0.5\nseldom,0.2\n", ["--breakdown=tested.csv"], "none matches a row"),
        ("smokes,rate\nyes,0.5\nno,0.2\n", ["--breakdown=tested.csv"], "its header must name the column"),
        ("", ["--weight=bmi"], "is missing"),
    ],
)
def test_bad_files_are_refused(content, flags, phrase):
    Path("tested.csv").write_text(content)
    assert_refused(umauc(*FIT, *flags), phrase)


def test_filled_in_samples_go_in_as_they_are_and_earn_no_green():
    everyone = PEOPLE.merge(TABLES["outcomes"]).assign(sampled_for="learning")
    everyone[:150].to_csv("first.csv", index=False)
    everyone[150:300].assign(outcome=lambda rows: rows["outcome"].mask(rows.index < 160)).to_csv("second.csv")
    result = umauc(*FIT, "--labels=first.csv", "--labels=second.csv", *LABELS[1:])
    assert "True outcomes: 290 rows" in result.text
    assert "chosen rows, which are no random sample" in result.text
    assert 'class="verdict blue"' in Path("model/report.html").read_text()


def test_a_table_of_counts_needs_no_flag_but_its_weight():
    counts = PEOPLE.groupby(["county", "smoker"]).size().mul(20).rename("people")
    counts.to_csv("counts.csv")
    result = umauc("fit", "counts.csv", *FIT[2:5], "--weight=people")
    assert "table of counts" in result.text
    assert "Tiny" not in result.text
    yes, no = load("model").decision_function(pd.DataFrame({"smoker": ["yes", "no"]}))
    assert yes > no
