"""Estimators that earlier releases pickled open with plain `pickle`. Never regenerate the samples."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from helpers import ROOT
from umauc_lightning import InputError, UmAUCRanker, load

SAMPLES = ROOT / "tests/samples"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpickled(name):
    content = (SAMPLES / name).read_bytes()
    return pickle.loads(gzip.decompress(content) if name.endswith(".gz") else content)


def stored_scores(folder, name):
    return json.loads((SAMPLES / folder / "scores.json").read_text())[name]


@pytest.mark.parametrize(
    "name",
    [
        *("v1/plus", "v1/images", "v2/hybrid", "v2/text", "v2/images_labels", "v2/own"),
        pytest.param("v2/backbone_hybrid", marks=pytest.mark.release),
    ],
)
def test_each_kind_of_estimator_gives_its_scores_and_can_be_saved_and_pickled_anew(name, monkeypatch):
    version, name = name.split("/")
    monkeypatch.syspath_prepend(rows := SAMPLES / "v2/estimators")  # For the user's own method.
    x = np.load(rows / "images.npy") if "images" in name or "backbone" in name else pd.read_csv(rows / "rows.csv")
    ranker, stored = unpickled(f"{version}/estimators/{name}.pickle.gz"), stored_scores(f"{version}/estimators", name)
    assert type(ranker) is UmAUCRanker
    ranker.save("model")
    for model in (ranker, load("model"), pickle.loads(pickle.dumps(ranker))):
        np.testing.assert_allclose(model.decision_function(x, stored.get("groups")), stored["scores"], atol=1e-4)


@pytest.mark.parametrize("name", ["table", "array"])
def test_an_additive_model_of_the_first_release_gives_its_scores(name):
    rows = pd.read_csv(SAMPLES / "v1/rows.csv")
    x = rows if name == "table" else rows[["age", "bmi"]].to_numpy()
    scores = unpickled(f"v1/pickles/{name}.pickle").decision_function(x)
    np.testing.assert_allclose(scores, stored_scores("v1/pickles", name), atol=1e-4)


def test_the_first_release_kept_no_summary_so_its_report_needs_a_new_fit(example):
    ranker, people = unpickled("v1/pickles/table.pickle"), pd.read_csv(example / "people.csv")[:300]
    with pytest.raises(InputError, match="Fit it again"):
        ranker.report("report.html")
    assert clone(ranker).get_params() == UmAUCRanker(epochs=2, random_state=0).get_params()
    assert ranker.fit(people[["age", "bmi"]], people["county"].str.len()).summary_["rows"] == 300


@pytest.mark.parametrize("name", ["labels", "method"])
@pytest.mark.filterwarnings("ignore:None of these groups")
def test_an_estimator_of_the_second_release_is_saved_with_todays_summary_and_report(name, example):
    ranker, rows = unpickled(f"v2/pickles/{name}.pickle"), pd.read_csv(SAMPLES / "v2/pickles/rows.csv")
    ranker.save("model")
    found = load("model").predict_proba(rows, groups=rows["county"])[:, 1]
    np.testing.assert_allclose(found, stored_scores("v2/pickles", name), atol=1e-4)
    upgraded, todays = (json.loads((folder / "model/summary.json").read_text()) for folder in (Path(), example))
    assert upgraded.keys() >= todays.keys()
    assert upgraded["format_version"] == todays["format_version"]
    assert Path("model/report.html").exists()


def test_unfitted_estimators_keep_their_settings_with_every_method():
    for version in ("v1", "v2"):
        ranker = unpickled(f"{version}/estimators/unfitted.pickle.gz")
        assert ranker.get_params() == UmAUCRanker("umauc", epochs=2, random_state=0).get_params()
    for ranker in unpickled("v2/estimators/all_methods.pickle.gz"):
        assert vars(ranker.method).keys() >= vars(type(ranker.method)()).keys(), ranker.method
