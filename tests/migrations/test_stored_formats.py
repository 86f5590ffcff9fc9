"""What a release stored must open in every later one. Add samples for a new version; never regenerate these."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, records, train, umauc
from umauc_lightning import load

SAMPLES = ROOT / "tests/samples/v1"
SCORES = json.loads((SAMPLES / "scores.json").read_text())
SETTINGS = ["m=3", "epochs=2", "backbone.width=4", "backbone.depth=2"]


@pytest.mark.parametrize("name", SCORES)
def test_a_stored_model_gives_its_scores(name, images):
    rows = pd.read_csv(SAMPLES / "rows.csv") if name.endswith("table") else images.x_test[:5]
    np.testing.assert_allclose(load(SAMPLES / name).decision_function(rows), SCORES[name], atol=1e-4)


@pytest.mark.parametrize(("name", "data"), [("table", "rows.csv"), ("images", "files")])
def test_a_model_of_the_second_format_reads_files_as_it_did(name, data):
    second = SAMPLES.with_name("v2") / "models"
    assert umauc("predict", second / name, second / data).code == 0
    stored = pd.read_csv(second / f"{name}.scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv")["score"], stored["score"], atol=1e-4)


def test_a_stored_additive_model_knows_its_groups_and_its_verdict():
    folder = SAMPLES.with_name("v2") / "known_rates"
    result = umauc("predict", folder / "model", folder / "rows.csv", "--group=county", "--probability")
    assert "there is a signal" in result.text
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), pd.read_csv(folder / "scores.csv"), atol=1e-4, rtol=1e-3)


def test_a_stored_model_of_text_scores_raw_text():
    folder = SAMPLES.with_name("v2") / "text"
    assert umauc("predict", folder / "model", folder / "rows.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), pd.read_csv(folder / "scores.csv"), atol=1e-4, rtol=1e-3)


def test_a_model_of_the_third_format_gives_its_scores_and_knows_its_rows():
    third = SAMPLES.with_name("v3")
    assert umauc("predict", third / "model", third / "rows.csv", "--group=county", "--probability").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), pd.read_csv(third / "scores.csv"), atol=1e-4, rtol=1e-3)
    result = umauc("evaluate", third / "model", third / "rows.csv", "--label=outcome", "--positive=1")
    assert "20 rows are left out" in result.text


@pytest.mark.parametrize("name", ["labels", "method"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_of_the_second_release_scores_and_is_saved_with_its_report(name):
    folder = SAMPLES.with_name("v2") / "pickles"
    ranker, rows = pickle.loads((folder / f"{name}.pickle").read_bytes()), pd.read_csv(folder / "rows.csv")
    ranker.save("model")
    for model in (ranker, load("model")):
        found = model.predict_proba(rows, groups=rows["county"])[:, 1]
        np.testing.assert_allclose(found, json.loads((folder / "scores.json").read_text())[name], atol=1e-4)


def test_a_stored_summary_still_warns():
    assert "no evidence of signal" in umauc("predict", SAMPLES / "table", SAMPLES / "rows.csv").text


def test_stored_runs_are_skipped_resumed_and_reported():
    shutil.copytree(SAMPLES / "runs", "runs")
    assert "stopped: 1" in umauc("status", "runs").text
    assert "skipped" in train(*SETTINGS, "seed=0").text
    assert "Resuming" in train(*SETTINGS, "seed=1").text
    assert [record["status"] for record in records()] == ["finished"] * 2
    assert "Reported 1 runs" in umauc("report", SAMPLES / "runs.csv", "--out=alone").text
    assert "Reported 2 runs" in umauc("report", "runs", SAMPLES / "runs.csv").text


def test_an_evaluation_keeps_its_fields(example):
    umauc("evaluate", example / "model", example / "audited.csv", "--label=outcome", "--positive=yes", "--out=.")
    for stored in (SAMPLES, SAMPLES.with_name("v2") / "labels"):
        new, old = (json.loads((folder / "evaluation.json").read_text()) for folder in (Path(), stored))
        assert set(new) >= set(old)


def test_a_summary_keeps_its_fields(example):
    new, stored = (
        json.loads((folder / "summary.json").read_text()) for folder in (example / "model", SAMPLES / "table")
    )
    assert set(new) >= set(stored)
