"""`umauc export`."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, umauc
from umauc_lightning import load

pytestmark = pytest.mark.release


def exported_scores(rows):
    import onnxruntime

    return onnxruntime.InferenceSession("model.onnx").run(None, {"rows": rows})[0]


def test_the_exported_model_and_its_stated_preprocessing_give_the_models_scores(example):
    new = pd.read_csv(example / "new.csv")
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
    np.testing.assert_allclose(exported_scores(rows), load(example / "model").decision_function(new), atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_network_under_an_additive_model_is_exported_whole():
    folder = ROOT / "tests/samples/v2/estimators"
    model, rows = (
        pickle.loads(gzip.decompress((folder / "hybrid.pickle.gz").read_bytes())).model_,
        pd.read_csv(folder / "rows.csv"),
    )
    model.save("model")
    assert umauc("export", "model").code == 0
    np.testing.assert_allclose(exported_scores(model.encoder.encode(rows)), model.decision_function(rows), atol=1e-4)
