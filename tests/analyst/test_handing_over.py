"""`umauc predict`, `evaluate` and `export`."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, process, umauc
from umauc_lightning import load
from umauc_lightning.networks.scorer import Scorer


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
    ids = ["=1+1", "@SUM(A1)", "06037"]
    for suffix in ("csv", "xlsx", "parquet"):
        assert predict(new[:3].assign(person=ids), f"--out=scores.{suffix}").code == 0
    assert scores()["person"].tolist() == ["'=1+1", "'@SUM(A1)", "06037"]
    cells = openpyxl.load_workbook("scores.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ids]
    assert pd.read_parquet("scores.parquet")["person"].tolist() == ids


def test_predict_imports_no_lightning(example):
    script = f"""
import sys
from umauc_lightning.cli.main import app
app(["predict", r"{example / "model"}", r"{example / "new.csv"}"], standalone_mode=False)
assert not {{"lightning", "hydra"}} & set(sys.modules)
"""
    result = process(sys.executable, "-c", script)
    assert result.code == 0, result.text
    assert Path("scores.csv").read_text().startswith("row,score,percentile\n1,")


def test_evaluate_agrees_with_scikit_learn(example):
    command = ["evaluate", example / "model", example / "audited.csv", "--label=outcome"]
    assert umauc(*command, "--positive=YES").code == 0
    audited, result = pd.read_csv(example / "audited.csv"), json.loads(Path("evaluation/evaluation.json").read_text())
    found, labels = load(example / "model").decision_function(audited), (audited["outcome"] == "yes").to_numpy()
    assert result["auc"] == pytest.approx(roc_auc_score(labels, found))
    assert result["interval"][0] < result["auc"] < result["interval"][1]
    (top,) = (entry for entry in result["lift"] if entry["top_share"] == 0.1)
    assert top["lift"] == pytest.approx(labels[np.argsort(-found)[:40]].mean() / labels.mean())
    assert Path("evaluation/roc.png").read_bytes().startswith(b"\x89PNG")
    assert "wrong way round" in umauc(*command, "--positive=n").text
    assert_refused(umauc(*command, "--positive=ill"), "'no', 'yes'")


def test_the_exported_network_and_its_stated_preprocessing_give_the_models_scores(example, new):
    result = umauc("export", example / "model")
    assert result.code == 0, result.text
    new["last_visit"] = pd.to_datetime(new["last_visit"])
    inputs = {}
    for feature in json.loads(Path("model.preprocessing.json").read_text())["features"]:
        x = new[feature["name"]]
        if feature["kind"] == "category":
            parts = [x.map(feature["levels"].index) + 1]
        else:
            x = (x - pd.Timestamp("1970-01-01")).dt.days if feature["kind"] == "date" else x
            standard = ((x - feature["centre"]) / feature["scale"]).clip(-6, 6)
            parts = [standard, np.interp(x, feature["knots"], feature["ranks"]), x.isna()]
        inputs |= dict(zip(feature["inputs"], parts, strict=False))
    rows = np.nan_to_num(np.stack([inputs[index] for index in sorted(inputs)], 1).astype(np.float32))
    (theirs,) = onnxruntime.InferenceSession("model.onnx").run(None, {"rows": rows})
    np.testing.assert_allclose(theirs, load(example / "model").decision_function(new), atol=1e-4)


def test_predict_scores_on_the_default_device(example, monkeypatch):
    devices, score = [], Scorer.score

    def note_device(scorer, rows):
        devices.append(scorer.heads.weight.device.type)
        return torch.zeros(len(rows)) if devices[-1] == "meta" else score(scorer, rows)

    monkeypatch.setattr("umauc_lightning.analyst.commands.scoring.default_device", lambda: torch.device("meta"))
    monkeypatch.setattr(Scorer, "score", note_device)
    assert umauc("predict", example / "model", example / "new.csv").code == 0
    assert devices[-1] == "meta"
