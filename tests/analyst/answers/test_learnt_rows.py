"""`evaluate` leaves out the rows whose outcomes `fit` had, which the model recognises but cannot list."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import ROOT, assert_refused, umauc
from umauc_lightning import UmAUCRanker, load

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "person": [f"{number:05d}" for number in range(1_300)],
        "age": RNG.integers(18, 90, 1_300),
        "bmi": RNG.normal(27, 4, 1_300),
        "noise": RNG.normal(size=1_300),
        "region": RNG.choice(list("abcdefgh"), 1_300),
        "job": RNG.choice(list("klmnopqrst"), 1_300),
        "outcome": RNG.integers(2, size=1_300),
    }
)
LEARNT, FRESH = PEOPLE[:200], PEOPLE[1_000:]


def fitted(folder, *columns):
    training = PEOPLE[:1_000]
    ranker = UmAUCRanker(random_state=0, id_column="person")
    labels = training["outcome"].where(training.index < 200)
    ranker.fit(training[["person", *columns]], np.arange(1_000) % 4, labels=labels).model_.save(folder)
    return folder


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("varied"), "age", "bmi", "noise", "job")


@pytest.fixture(scope="module")
def alike(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("alike"), "region", "job")


def evaluate(model, rows, *flags, **options):
    rows.to_csv("audit.csv", index=False, **options)
    return umauc("evaluate", model, "audit.csv", "--label=outcome", "--positive=1", *flags)


def result(*arguments, **options):
    done = evaluate(*arguments, **options)
    assert done.code == 0, done.text
    return json.loads(Path("evaluation/evaluation.json").read_text())


def test_learnt_rows_alone_are_refused(varied, alike):
    for model, rows in itertools.product([varied, alike], [LEARNT[1:], LEARNT[1:].drop(columns="person")]):
        assert_refused(evaluate(model, rows), "learnt from the outcomes of 199 of the 199 rows")
    assert not Path("evaluation").exists()


def test_they_are_left_out_of_a_file_that_was_saved_anew(varied):
    mixed = pd.concat([LEARNT[50:], FRESH]).sample(frac=1, random_state=0).iloc[:, :0:-1]
    found = result(varied, mixed.astype({"bmi": "float32"}), sep=";", decimal=",", float_format="%.7g")
    assert (found["rows"], found["may_be_learnt"]) == (300, False)
    assert found["auc"] == pytest.approx(roc_auc_score(FRESH["outcome"], load(varied).decision_function(FRESH)))
    assert "150 rows are left out" in Path("evaluation/evaluation.html").read_text()


def test_fresh_people_all_count_even_under_the_same_row_numbers(varied, alike):
    found = result(varied, FRESH[:200].assign(person=range(200)))
    assert (found["rows"], found["may_be_learnt"], found["warnings"]) == (200, False, [])
    found = result(alike, FRESH, "--id=person")
    assert (found["rows"], found["may_be_learnt"]) == (300, False)


def test_where_people_are_alike_only_ids_tell_them_apart(alike):
    found = result(
        alike, pd.concat([LEARNT, FRESH]).astype({"person": int}).rename(columns={"person": "no"}), "--id=no"
    )
    assert 290 <= found["rows"] <= 300
    found = result(alike, FRESH.drop(columns="person"))
    assert (found["rows"], found["may_be_learnt"]) == (300, True)


def test_a_stated_id_finds_people_whose_values_have_changed(varied):
    assert_refused(evaluate(varied, LEARNT.assign(age=LEARNT["age"] + 1), "--id=person"), "200 of the 200")
    assert_refused(evaluate(varied, FRESH, "--id=nobody"), "no column 'nobody'")


def test_known_ids_with_other_values_get_no_green_light(varied):
    found = result(varied, LEARNT[50:].assign(age=LEARNT["age"] + 1))
    assert found["may_be_learnt"]
    assert "--id 'person'" in found["warnings"][-1]


def test_a_search_of_all_rows_or_ids_finds_mostly_false_ones(tmp_path):
    model = load(fitted(tmp_path / "model", "age", "bmi", "job"))
    grid = itertools.product(range(18, 90), np.arange(19, 35, 1 / 32), "klmnopqrst")
    rows = model.encoder.encode(pd.DataFrame(grid, columns=["age", "bmi", "job"]))
    assert model.learnt_rows.rows.match(model.learnt_rows.keys(rows)).sum() > 4 * 200
    assert model.learnt_rows.ids.match([b"%d" % number for number in range(200, 8_000)]).mean() > 0.2


def test_a_model_that_holds_only_a_count_gets_no_green_light(example):
    audited = pd.read_csv(example / "audited.csv")
    found = result(ROOT / "tests/samples/v2/labels/model", audited.assign(outcome=1 * (audited["outcome"] == "yes")))
    assert found["may_be_learnt"]
    assert "cannot tell whose" in found["warnings"][-1]


def test_learnt_images_are_left_out(images):
    x, odd = images.x_train[:160, ..., 0], images.y_train[:160] % 2
    ranker = UmAUCRanker("umauc", epochs=1, random_state=0)
    ranker.fit(x[:100], np.arange(100) % 2, labels=np.where(np.arange(100) < 40, odd[:100], np.nan)).model_.save(
        "model"
    )
    np.savez("audit.npz", x=x[::-1], odd=odd[::-1])
    assert "120 rows, of which" in umauc("evaluate", "model", "audit.npz", "--label=odd", "--positive=1").text


def test_every_warning_about_the_file_is_recorded_without_its_cells(varied):
    rows = FRESH.assign(outcome=FRESH["outcome"].mask(FRESH.index < 1_007), job=["z", *FRESH["job"][1:]])
    Path("audit.csv").write_text(rows.to_csv(index=False) + "\nNote: ask Ann Ashby\n")
    assert "Ashby" in umauc("evaluate", varied, "audit.csv", "--label=outcome", "--positive=1").text
    for name in ("evaluation.json", "evaluation.html"):
        text = Path("evaluation", name).read_text()
        assert all(phrase in text for phrase in ("7 rows have no outcome", "1 of 300 rows have a category", "footnote"))
        assert "Ashby" not in text
