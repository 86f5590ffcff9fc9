"""Rates, labels, breakdowns and weights through `umauc fit` and `umauc predict`."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, umauc
from umauc_lightning import UmAUCRanker, load
from umauc_lightning.analyst.example import example_tables
from umauc_lightning.analyst.inputs.rates import named_total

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
def test_the_flags_give_the_estimators_model_which_exports():
    Path("by_age.csv").write_text("Age;Rate\nunder 45;18,0%\n45+;40,0%\n")
    TABLES["tested"].astype({"person": int})[::-1].to_csv("tested.csv", index=False)
    result = umauc(*FIT, *LABELS, "--breakdown=by_age.csv", "--weight=w")
    assert "The labels alone give" in result.text
    rate = PEOPLE["county"].map(TABLES["counties"].set_index("county")["rate"])
    known = {"labels": OUTCOME.map({"yes": 1, "no": 0}), "breakdowns": {"age": {(0, 44): 0.18, (45, 99): 0.4}}}
    ranker = UmAUCRanker(rates=True, epochs=1, random_state=0, id_column="person")
    ranker.fit(PEOPLE.drop(columns="w"), rate, PEOPLE["county"], weights=PEOPLE["w"], **known)
    expected = ranker.decision_function(PEOPLE, PEOPLE["county"])
    np.testing.assert_allclose(load("model").decision_function(PEOPLE, PEOPLE["county"]), expected, atol=1e-5)
    assert umauc("export", "model").code == 0
    (scores,) = onnxruntime.InferenceSession("model.onnx").run(
        None, {"rows": ranker.model_.encoder.encode(PEOPLE).numpy()}
    )
    offsets = json.loads(Path("model.preprocessing.json").read_text())["group_offsets"]
    np.testing.assert_allclose(scores + PEOPLE["county"].map(offsets), expected, atol=1e-4)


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


def test_predict_uses_groups_keeps_columns_and_writes_the_top():
    assert umauc(*FIT).code == 0
    people = PEOPLE.assign(county=PEOPLE["county"].replace("Oak", "Ash"), note="=1+1")
    people.to_csv("people.csv", index=False)
    predict = ["predict", "model", "people.csv", "--id=person", "--group=county", "--keep=note,county", "--probability"]
    assert "scored without a group's rate: 'Ash'" in umauc(*predict).text
    everyone = pd.read_csv("scores.csv")
    np.testing.assert_allclose(
        everyone["probability"], load("model").predict_proba(people, people["county"])[:, 1], 1e-5
    )
    assert everyone["percentile"].std() == pytest.approx(100 / np.sqrt(12), abs=0.7)
    assert set(everyone["note"]) == {"'=1+1"}
    assert umauc(*predict, "--top=10%").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), everyone.nlargest(60, "score").reset_index(drop=True))
    assert_refused(umauc(*predict, "--top=0.1"), "--top takes")


def test_evaluate_measures_the_scores_that_predict_gives_with_or_without_groups():
    assert umauc(*FIT, "--exclude=w").code == 0
    audited = TABLES["audited"]
    for flags, groups in (([], None), (["--group=county"], audited["county"])):
        assert umauc("evaluate", "model", "audited.csv", *LABELS[1:], *flags).code == 0
        expected = roc_auc_score(audited["outcome"] == "yes", load("model").decision_function(audited, groups))
        assert json.loads(Path("evaluation/evaluation.json").read_text())["auc"] == pytest.approx(expected)


def test_words_for_unknown_are_no_negatives_and_every_page_says_so():
    PEOPLE.assign(outcome=OUTCOME.fillna("Not tested")).to_csv("people.csv", index=False)
    assert "True outcomes: 200 rows" in umauc(*FIT, *LABELS[1:]).text
    assert "not tested" in Path("model/report.html").read_text()
    audited = TABLES["audited"].reset_index(drop=True)
    audited.loc[:19, "outcome"] = ["Pending"] * 10 + ["refused"] * 10
    audited.assign(w=1).to_csv("audited.csv", index=False)
    assert umauc("evaluate", "model", "audited.csv", *LABELS[1:]).code == 0
    assert json.loads(Path("evaluation/evaluation.json").read_text())["rows"] == len(audited) - 20
    page = Path("evaluation/evaluation.html").read_text().replace("&#39;", "'")
    assert "'pending', 'refused' are taken to mean unknown" in page
    assert "very outcomes" not in page


@pytest.mark.parametrize(
    ("header", "total"),
    [
        *[("Percent", 100), ("Obese (%)", 100), ("Rate per 1000", 1000), ("Deaths per 100,000", 100_000)],
        *[("cases_per_100k", 100_000), ("Births/1.000", 1000), ("per 100 people", 100), ("rate", None)],
        *[("Rate 2019/2020", None), ("Rate 2009/10", None), ("paper 100", None), ("per 1,500", None)],
        *[("Rate (95% CI)", None), ("per 100 thousand", None), ("per 10^5", None), ("per 10⁵", None)],
        *[("per 100\u00a0000", 100_000), ("per 100'000", 100_000), ("per 100 K", 100_000), ("per 100 kids", 100)],
    ],
)
def test_a_header_may_name_its_total(header, total):
    assert named_total(header) == total


def test_a_total_that_the_header_contradicts_is_refused():
    counties = TABLES["counties"]
    counties.assign(rate=100 * counties["rate"]).rename(columns={"rate": "Percent"}).to_csv("counties.csv", index=False)
    assert_refused(umauc(*FIT, "--of=1000"), "'Percent' is out of 100", "--as-is")
    assert umauc(*FIT, "--of=1000", "--as-is").code == 0


def test_the_model_itself_carries_its_verdict_and_cautions(example):
    shutil.copytree(example / "model", "model")
    Path("model/summary.json").unlink()
    model = load("model")
    assert model.verdict == "signal"
    model.verdict, model.cautions = "no_signal", ["Mind the gap."]
    model.save("model", overwrite=True)
    text = umauc("predict", "model", "new.csv").text
    assert "no evidence of signal" in text
    assert "Caution: Mind the gap." in text
    assert_refused(umauc("predict", "model", "people.csv", "--group=county"), "Fit it with --of")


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
