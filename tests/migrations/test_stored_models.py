"""What a release stored must open in every later one. Add samples for a new version; never regenerate these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, umauc
from umauc_lightning import InputError, load

SAMPLES = ROOT / "tests/samples/v1"
SCORES = json.loads((SAMPLES / "scores.json").read_text())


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


def test_a_stored_summary_still_warns():
    assert "no evidence of signal" in umauc("predict", SAMPLES / "table", SAMPLES / "rows.csv").text


@pytest.mark.parametrize("text", ["[]", "{", '{"format_version": 1}', '{"format_version": 1, "verdict": []}'])
def test_a_damaged_summary_of_the_first_format_draws_a_caution_and_does_not_stop_scoring(text):
    shutil.copytree(SAMPLES / "table", "model")
    Path("model/summary.json").write_text(text)
    assert "verdict is unknown" in load("model").cautions[0]


@pytest.mark.release
def test_a_stored_sentence_model_scores_raw_text():
    folder = SAMPLES.with_name("v2") / "sentence"
    scores = load(folder / "model").decision_function(pd.read_csv(folder.with_name("estimators") / "rows.csv"))
    np.testing.assert_allclose(scores, json.loads((folder / "scores.json").read_text())["scores"], atol=1e-4)


def places(content):
    """Every (container, key) of a JSON value, but of a list only the first."""
    for key in list(content) if isinstance(content, dict) else range(len(content[:1])):
        yield content, key
        if isinstance(content[key], dict | list):
            yield from places(content[key])


def test_any_hand_edit_of_a_model_with_no_checksum_gives_a_message_or_a_working_model():
    stored = SAMPLES.with_name("v2") / "models"
    shutil.copytree(stored / "table", "model")
    description, new = json.loads(Path("model/model.json").read_text()), pd.read_csv(stored / "rows.csv")[:2]
    refusals = 0
    for container, key in list(places(description)):
        original = container[key]
        for junk in (None, "text", []):
            container[key] = junk
            Path("model/model.json").write_text(json.dumps(description))
            try:
                model = load("model")
                assert np.isfinite(model.percentile(model.decision_function(new))).all(), (key, junk)
            except InputError:
                refusals += 1
        container[key] = original
    assert refusals > 50


def test_an_evaluation_keeps_its_fields(example):
    umauc("evaluate", example / "model", example / "audited.csv", "--label=outcome", "--positive=yes", "--out=.")
    for stored in (SAMPLES, SAMPLES.with_name("v2") / "labels"):
        new, old = (json.loads((folder / "evaluation.json").read_text()) for folder in (Path(), stored))
        assert set(new) >= set(old)


def test_a_summary_keeps_its_fields(example):
    new, stored = (
        json.loads((folder / "summary.json").read_text()) for folder in (example / "model", SAMPLES / "table")
    )
    assert set(stored) - set(new) == {"candidates", "refitted"}  # Of a choice among learners, which is no longer made.
