"""`umauc predict` scores every person, says why, and replaces nothing but its own scores."""

import gzip
import re
import stat
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from helpers import ROOT, assert_refused, process, umauc
from umauc_lightning import load
from umauc_lightning.model.additive import Additive
from umauc_lightning.tables.table_files import read_table


@pytest.fixture
def new(example):
    return pd.read_csv(example / "new.csv", dtype={"person": str})


@pytest.fixture
def predict(example):
    def run(frame, *arguments, **options):
        frame.to_csv("new.csv", index=False, **options)
        return umauc("predict", example / "model", "new.csv", "--id=person", *arguments)

    return run


def scores():
    return pd.read_csv("scores.csv", dtype={"person": str}, keep_default_na=False)


def test_ids_and_row_order_are_kept_whatever_the_chunks_and_columns(example, new, predict, monkeypatch):
    monkeypatch.setattr("umauc_lightning.tables.table_files._CELLS_PER_CHUNK", 1_000)
    new.loc[3, "person"] = "NA"
    assert predict(new.assign(extra="x").iloc[:, ::-1], sep=";", decimal=",", date_format="%d.%m.%Y").code == 0
    assert list(scores()) == ["person", "score", "percentile"]
    assert scores()["person"].tolist() == new["person"].tolist()
    np.testing.assert_allclose(scores()["score"], load(example / "model").decision_function(new), atol=1e-5)
    assert scores().sort_values("score")["percentile"].is_monotonic_increasing
    assert scores()["percentile"].mean() == pytest.approx(50, abs=3)


def test_one_row_scores_as_it_does_among_many(new, predict):
    predict(new)
    among_many = scores()["score"][0]
    predict(new[:1])
    assert scores()["score"].tolist() == [pytest.approx(among_many, abs=1e-5)]


def test_an_unseen_category_is_scored_and_counted(new, predict):
    new.loc[:4, "exercise"] = "hourly"
    assert "'exercise': 5 of 1000 rows" in predict(new).text
    assert np.isfinite(scores()["score"]).all()


def test_flags_settle_what_a_file_leaves_open(new, predict):
    new = new[:3].assign(bmi=[21.125, 30.5, np.nan], last_visit=pd.Timestamp("2025-02-03"))
    predict(new)
    clean = scores()
    flags = ["--delimiter=^", "--encoding=cp500", "--decimal=,", "--dates=mdy", "--missing=gone"]
    assert predict(new, *flags, sep="^", encoding="cp500", decimal=",", date_format="%m/%d/%Y", na_rep="gone").code == 0
    pd.testing.assert_frame_equal(scores(), clean)


def test_a_failure_names_its_cause_and_leaves_earlier_scores(new, predict, monkeypatch):
    monkeypatch.setattr("umauc_lightning.tables.table_files._CELLS_PER_CHUNK", 1_000)
    Path("scores.csv").write_text("earlier")
    assert_refused(predict(new.drop(columns="bmi")), "lacks", "'bmi'")
    assert_refused(predict(new.assign(age=[*new["age"][:-1], "old"])), "'old' (row 1001)")
    assert_refused(predict(new, "--out=new.csv"), "overwrite an input")
    assert_refused(predict(new, "--probability"), "only ranks")
    assert Path("scores.csv").read_text() == "earlier"


def test_ids_stay_text_in_spreadsheets(new, predict):
    ids = ["=1+1", "@SUM(A1)", "06037", 'Wu, "Cy"\nJr']
    for suffix in ("csv", "xlsx", "parquet"):
        assert predict(new[:4].assign(person=ids), f"--out=scores.{suffix}").code == 0
    assert scores()["person"].tolist() == ["'=1+1", "'@SUM(A1)", *ids[2:]]
    cells = openpyxl.load_workbook("scores.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ids]
    assert pd.read_parquet("scores.parquet")["person"].tolist() == ids
    assert read_table(Path("scores.csv")).text("person").tolist() == ids


def test_a_table_is_scored_without_the_slow_libraries(example):
    script = f"""
import sys
import pandas as pd
from umauc_lightning import load
from umauc_lightning.cli.main import app
model, new = r"{example / "model"}", r"{example / "new.csv"}"
load(model).decision_function(pd.read_csv(new))
app(["predict", model, new, "--reasons=2"], standalone_mode=False)
print("Slow:", {{"torch", "lightning", "hydra", "matplotlib", "sklearn", "scipy.stats"}} & set(sys.modules))
"""
    result = process(sys.executable, "-c", script)
    assert "Slow: set()" in result.text
    assert Path("scores.csv").read_text().startswith("row,score,percentile,reason_1,reason_2\n1,")


def test_it_uses_groups_keeps_columns_and_writes_the_top(example):
    folder = ROOT / "tests/samples/v2/known_rates/model"
    people = pd.read_csv(example / "people.csv")[:600].replace("Oak", "Ash").assign(note="=1+1")
    people.to_csv("people.csv", index=False)
    command = ["predict", folder, "people.csv", "--id=person", "--group=county", "--keep=note,county", "--probability"]
    assert "scored without a group's rate: 'Ash'" in umauc(*command).text
    everyone, model = pd.read_csv("scores.csv"), load(folder)
    np.testing.assert_allclose(everyone["probability"], model.predict_proba(people, people["county"])[:, 1], 1e-5)
    assert everyone["percentile"].std() == pytest.approx(100 / np.sqrt(12), abs=1.5)
    assert set(everyone["note"]) == {"'=1+1"}
    assert umauc(*command, "--top=10%").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), everyone.nlargest(60, "score").reset_index(drop=True))
    assert_refused(umauc(*command, "--top=0.1"), "--top takes")
    assert_refused(umauc("predict", example / "model", "people.csv", "--group=county"), "Fit it with --of")


@pytest.mark.parametrize(("finding", "phrase"), [("not_shown", "no evidence of signal"), ("poor", "rank poorly")])
def test_it_repeats_the_models_verdict_and_cautions(example, finding, phrase):
    replace(load(example / "model"), verdict="no_signal", finding=finding, cautions=["Mind the gap."]).save("model")
    text = umauc("predict", "model", example / "new.csv").text
    assert phrase in text
    assert "Caution: Mind the gap." in text


def with_effects(example, sizes, errors, clear=("age", "smoker")):
    """The example's model, saved with these sizes and errors for its columns' coefficients, and 0 for the rest."""
    model = load(example / "model")
    posterior, names = model.posterior, [feature.name for feature in model.encoder.features]
    pattern = np.random.default_rng(0).normal(size=len(posterior.mean))
    mean, spread = (np.array([given.get(names[at], 0) for at in posterior.layout.column]) for given in (sizes, errors))
    model.posterior = replace(posterior, mean=mean * pattern, factor=np.diag(spread), clear=np.isin(names, clear))
    model.additive = Additive(posterior.layout, mean * pattern, -posterior.centre @ (mean * pattern))
    model.save("model")


def reasons():
    return pd.read_csv("scores.csv", keep_default_na=False).filter(like="reason")


def test_reasons_come_strongest_first_and_add_up_to_the_score(example, new):
    with_effects(example, {"age": 1, "smoker": 1}, {})
    assert umauc("predict", "model", example / "new.csv", "--reasons=3").code == 0
    sizes = reasons().map(lambda reason: float(re.search(r"\((.+)\)$", reason)[1]) if reason else 0)
    np.testing.assert_allclose(sizes.sum(axis=1), pd.read_csv("scores.csv")["score"], atol=0.011)
    assert (sizes.abs().diff(axis=1).iloc[:, 1:] <= 0).all(axis=None)
    cells = {reason.partition(" (")[0] for reason in reasons().iloc[0]}
    assert cells == {f"age = {new['age'][0]}", f"smoker = {new['smoker'][0]}", ""}


def test_an_unclear_effect_is_no_reason_however_large(example):
    with_effects(example, {"age": 10, "bmi": 10, "smoker": 1}, {"age": 1_000})
    assert umauc("predict", "model", example / "new.csv", "--reasons=2").code == 0
    assert set(reasons()["reason_1"].str.partition(" ")[0]) == {"smoker"}
    assert set(reasons()["reason_2"]) == {""}
    assert umauc("predict", "model", example / "new.csv").code == 0  # Its own columns are its to replace.


def test_a_model_with_no_clear_effect_refuses(example):
    with_effects(example, {"age": 1}, {}, clear=())
    assert_refused(umauc("predict", "model", example / "new.csv", "--reasons=1"), "No column's effect is clear")


def test_a_reason_is_no_formula(example, new):
    with_effects(example, {"smoker": 1}, {})
    model = load("model")
    model.encoder.features = [replace(one, name=one.name.replace("smoker", "=A1")) for one in model.encoder.features]
    model.save("model", overwrite=True)
    new.rename(columns={"smoker": "=A1"}).to_csv("new.csv", index=False)
    assert umauc("predict", "model", "new.csv", "--reasons=1").code == 0
    assert reasons()["reason_1"].str.startswith("'=A1 = ").all()


@pytest.mark.parametrize(("folder", "phrase"), [("v1/table", "Fit it again"), ("v1/cnn", "models of tables")])
def test_a_model_that_has_no_reasons_says_so(example, folder, phrase):
    assert_refused(umauc("predict", ROOT / "tests/samples" / folder, example / "new.csv", "--reasons=3"), phrase)


@pytest.fixture
def predict_five(example):
    head = "".join((example / "new.csv").read_text().splitlines(keepends=True)[:6])

    def run(*flags, tail="", change=str):
        Path("new.csv").write_text(change(head) + tail.replace("…", "," * (head.split("\n")[0].count(",") - 1)))
        return umauc("predict", example / "model", "new.csv", "--id", "person", *flags)

    return run


@pytest.mark.parametrize(
    ("tail", "more"),
    [
        ("Cy Wu,…\n", ["Cy Wu"]),
        ("Ana de la Cruz,…\nPage Wu,…\nSource: the office,…\n", ["Ana de la Cruz", "Page Wu"]),
        ("Eva de los santos,…\nFuente Diaz,33…\n", ["Eva de los santos", "Fuente Diaz"]),
        ("Total,210…\nAverage,42…\n", []),
        ("\nDraft Copy\n", []),
        ("Note: ages, in years\n* provisional figures\n", []),
    ],
)
def test_every_person_is_scored_and_no_total_or_note(predict_five, tail, more):
    result = predict_five(tail=tail)
    assert result.code == 0, result.text
    assert pd.read_csv("scores.csv", dtype=str)["person"].tolist()[5:] == more


def test_unused_columns_cannot_stop_it(predict_five):
    def widen(text):
        header, *rows = text.splitlines()
        return "\n".join([f"{header},a,A", *(f"{row},1,{'long ' * 30_000}" for row in rows), ""])

    assert predict_five("--out", "plain.csv").code == predict_five(change=widen).code == 0
    assert Path("scores.csv").read_text() == Path("plain.csv").read_text()


@pytest.mark.parametrize("name", ["s.csv", "s.tsv", "s.csv.gz", "s.xlsx", "s.parquet"])
def test_it_replaces_its_own_scores_and_keeps_their_mode(predict_five, name):
    assert predict_five("--out", name).code == 0
    Path(name).chmod(0o600)
    assert predict_five("--out", name).code == 0
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "content", ["county,rate\nAsh,3\n", "person,score,percentile,my note\n1,2,3,call\n", "A letter"]
)
def test_it_replaces_no_other_file_unasked(predict_five, content):
    Path("scores.csv").write_text(content)
    assert_refused(predict_five(), "--overwrite")
    assert Path("scores.csv").read_text() == content
    assert predict_five("--overwrite").code == 0


def test_an_ending_is_kept_to_or_refused(predict_five):
    assert predict_five("--out", "s.csv.gz").code == predict_five().code == 0
    assert gzip.decompress(Path("s.csv.gz").read_bytes()) == Path("scores.csv").read_bytes()
    assert_refused(predict_five("--out", "s.dta"), ".parquet")
