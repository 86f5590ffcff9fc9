"""Scoring stops at a column that is not what it was in training, and at nothing else."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from helpers import ROOT, assert_refused, umauc
from umauc_lightning import InputError, UmAUCRanker, load
from umauc_lightning.model.table_encoder import NewRows, TableEncoder
from umauc_lightning.tables.columns import read_columns
from umauc_lightning.tables.table import as_table


def world(seed):
    """Counties differ. One is far poorer, and one never asked about height."""
    rng, county = np.random.default_rng(seed), np.arange(2_000) % 20
    lean = np.linspace(-1, 1, 20)[county]
    return pd.DataFrame(
        {
            "age": rng.normal(46 + 6 * lean, 12).clip(18, 90).round(),
            "weight": rng.normal(78 + 6 * lean, 13).round(1),
            "height": np.where(county == 0, np.nan, rng.normal(170, 9, 2_000).round()),
            "income": rng.lognormal(10 + lean, 1.2).round() / np.where(county == 1, 100, 1),
            "days": rng.integers(31, size=2_000),
            "female": rng.integers(2, size=2_000),
            "smoker": rng.choice(["never", "former", "current"], 2_000),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=2_000), "D"),
            "county": county,
            "outcome": rng.integers(2, size=2_000),
        }
    )


NEW = world(1)
TWENTY = NEW[:20]


@pytest.fixture(scope="module")
def ranker():
    people = world(0)
    people["seen"] = people["seen"].dt.strftime("%d/%m/%Y")
    ranker = UmAUCRanker(random_state=0, screen_columns=False)
    return ranker.fit(people.drop(columns=["county", "outcome"]), people["county"])


@pytest.fixture
def predict(ranker):
    ranker.model_.save("model")

    def run(frame, *flags, command="predict", **options):
        frame.to_csv("new.csv", index=False, **options)
        return umauc(command, "model", "new.csv", *flags)

    return run


def one(value):
    return lambda column: column.astype(type(value) if isinstance(value, float) else object).mask(
        column.index == 3, value
    )


CHANGES = {
    "pounds": ("weight", lambda kg: kg * 2.2046, "unit"),
    "named pounds": ("weight", lambda kg: (kg * 2.2046).map("{:.0f} lb".format), "unit"),
    "a unit 2.2 times as large": ("weight", lambda kg: kg / 2.2046, "unit"),
    "months": ("age", lambda years: years * 12, "unit"),
    "dozens": ("age", lambda years: (years / 12).round(), "Check|unit"),
    "another sign": ("age", lambda years: -years, "Check|unit"),
    "metres": ("height", lambda cm: cm / 100, "unit"),
    "empty": ("weight", lambda kg: kg * np.nan, "no value"),
    "empty category": ("smoker", lambda _: "", "no value"),
    "empty dates": ("seen", lambda _: None, "no value"),
    "recoded": ("smoker", lambda level: level.str[0], "'current', 'former'"),
    "counted from 1": ("female", lambda flag: flag + 1, "coding"),
    "999": ("age", one(999), "missing.*age=999"),
    "77": ("days", one(77), "missing.*days=77"),
    "-1": ("days", one(-1), "missing.*days=-1"),
    "0": ("weight", one(0.0), "missing.*weight=0"),
    "a slip": ("weight", one(7_450.0), "7450"),
    "the end of time": ("seen", lambda day: one("9999-12-31")(day.astype(str)), "9999-12-31"),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_twenty_changed_rows_stop_the_command_and_python(kind, ranker, predict):
    name, change, cause = CHANGES[kind]
    changed = TWENTY.assign(**{name: change(TWENTY[name])})
    assert_refused(predict(changed), f"--shifted {name!r}")
    assert not Path("scores.csv").exists()
    for model in (ranker, load("model")):
        with pytest.raises(InputError, match=rf"({cause}).*shifted=\['{name}'\]"):
            model.decision_function(changed)
    with pytest.warns(UserWarning, match=f"Column '{name}'"):
        assert np.isfinite(ranker.predict(changed, shifted=[name])).all()


@pytest.mark.parametrize(
    ("changed", "phrase"),
    [
        (TWENTY.assign(weight=one(np.inf)(TWENTY["weight"])), "inf"),
        (TWENTY.assign(seen=TWENTY["seen"].dt.strftime("%y-%m-%d")), "dates='ymd'"),
        (TWENTY.assign(seen="03/04/2024"), "dates='dmy'"),
        (pd.concat([pd.DataFrame([{"age": "years", "weight": "kg"}]), TWENTY]), "'years'"),
        (TWENTY[:1].assign(weight="154 lb"), "unit"),
        (NEW.assign(age=NEW["age"].mask(NEW.index % 50 == 0, 99)), "age=99'"),
        (NEW.assign(weight=NEW["weight"] * np.where(NEW["county"] < 5, 2.2, 1)), "unit"),
        (NEW.assign(height=np.nan).sample(5_000, replace=True, random_state=0), "no value"),
    ],
    ids=["infinite", "year first", "either way", "units", "one named unit", "a near code", "a quarter", "often empty"],
)
def test_further_kinds_stop_it(ranker, changed, phrase):
    with pytest.raises(InputError, match=phrase):
        ranker.decision_function(changed)


def test_new_people_are_scored_whole_by_group_and_alone(ranker):
    scores = ranker.decision_function(NEW)
    extremes = {*NEW.select_dtypes("number").idxmax(), *NEW.select_dtypes("number").idxmin()}
    for rows in [*NEW.groupby("county").indices.values(), *([row] for row in extremes)]:
        np.testing.assert_allclose(ranker.decision_function(NEW.iloc[rows]), scores[rows], atol=1e-5)


@pytest.mark.filterwarnings("ignore:Column")
@pytest.mark.parametrize(
    "ordinary",
    [
        NEW[NEW["age"] > 65],
        NEW[NEW["female"] == 0],
        NEW.assign(age=NEW["age"] + 5, income=NEW["income"] * 1.3, seen=NEW["seen"] + pd.Timedelta(days=2_000)),
        NEW.assign(
            weight=NEW["weight"].mask(NEW.index % 2 == 0), smoker=NEW["smoker"].mask(NEW.index % 5 == 0, "vapes")
        ),
        TWENTY[:1].assign(age=101, weight=190, smoker="vapes", days=np.nan),
        TWENTY.assign(weight=TWENTY["weight"].map("{} kg".format)),
    ],
    ids=["the old", "men", "years later", "gaps and a new level", "an unusual person", "the same unit, named"],
)
def test_ordinary_differences_need_no_flag(ranker, ordinary):
    assert np.isfinite(ranker.decision_function(ordinary)).all()


def test_what_is_stated_settles_it_for_that_column_alone(ranker, predict):
    coded = TWENTY.assign(age=one(999)(TWENTY["age"]), seen=TWENTY["seen"].dt.strftime("%y-%m-%d"))
    right = ranker.decision_function(TWENTY.assign(age=one(np.nan)(TWENTY["age"])))
    np.testing.assert_array_equal(ranker.decision_function(coded, missing="age=999", dates="ymd"), right)
    assert predict(coded, "--missing=age=999", "--dates=ymd").code == 0
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], right, atol=1e-5)
    children = TWENTY.assign(age=range(20))
    assert predict(children, "--shifted=AGE").code == 0
    assert_refused(predict(children.assign(weight=25), "--shifted=age"), "--shifted 'weight'")
    assert_refused(predict(children, "--shifted=agee"), "Did you mean 'age'")


def test_evaluate_stops_too_and_records_a_shift(predict):
    children, flags = NEW[:100].assign(age=np.arange(100) % 15), ["--label=outcome", "--positive=1"]
    assert_refused(predict(children, *flags, command="evaluate"), "--shifted 'age'")
    assert not Path("evaluation").exists()
    assert predict(children, *flags, "--shifted=age", command="evaluate").code == 0
    assert "Column 'age'" in json.loads(Path("evaluation/evaluation.json").read_text())["warnings"][0]


def test_chunks_make_no_difference(ranker, predict, monkeypatch):
    monkeypatch.setattr("umauc_lightning.tables.table_files._CELLS_PER_CHUNK", 1_000)
    rows = NEW[:600].iloc[np.argsort(NEW["seen"][:600].dt.day)]
    rows = rows.assign(weight=rows["weight"].mask(np.arange(600) < 200))
    rows.to_parquet("new.parquet")
    rows.assign(seen=rows["seen"].dt.strftime("%m/%d/%Y")).to_parquet("late.parquet")  # The first chunks leave it open.
    assert umauc("predict", "model", "new.parquet", "--out=plain.csv").code == 0
    assert umauc("predict", "model", "late.parquet").code == 0
    assert Path("scores.csv").read_text() == Path("plain.csv").read_text()
    rows.assign(seen=["13/01/2024"] * 300 + ["01/13/2024"] * 300).to_parquet("mixed.parquet")
    assert_refused(umauc("predict", "model", "mixed.parquet"), "'seen'")


@pytest.mark.parametrize("folder", ["v1/table", "v2/known_rates/model"])
def test_a_model_of_an_earlier_release_is_guarded_too(folder, example):
    model, new = load(ROOT / "tests/samples" / folder), pd.read_csv(example / "new.csv")
    assert np.isfinite(model.decision_function(new)).all()
    for changed in (new[:20].assign(age=new["age"] * 12), new[:1].assign(age=999), new[:20].assign(age=np.nan)):
        with pytest.raises(InputError, match="shifted="):
            model.decision_function(changed)


def test_a_pipeline_is_told_of_a_shift_by_a_setting(ranker):
    pipeline, children = make_pipeline(copy.copy(ranker)), TWENTY.assign(age=np.arange(20) % 15)
    with pytest.raises(InputError, match="shifted="):
        pipeline.decision_function(children)
    with pytest.warns(UserWarning, match="'age'"):
        assert len(pipeline.set_params(umaucranker__shifted="age").decision_function(children)) == 20


def test_percent_signs_mean_the_same_in_every_chunk():
    table = as_table(pd.DataFrame({"ratio": np.linspace(0.02, 1.2, 100)}))
    new = NewRows(TableEncoder.fit(table, read_columns([table], ["ratio"])[0])[0])
    first, last = (new.encode(as_table(pd.DataFrame({"ratio": cells}))) for cells in (["90%", "5%"], ["5%"]))
    assert first[1].tolist() == last[0].tolist()


@pytest.mark.filterwarnings("ignore:Column 'age'")
@pytest.mark.parametrize("ages", [range(18, 22), range(80, 88)])
def test_the_youngest_or_the_oldest_need_no_flag(ranker, ages):
    assert len(ranker.decision_function(NEW[:200].assign(age=np.resize(ages, 200)))) == 200
