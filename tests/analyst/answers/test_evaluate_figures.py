"""`umauc evaluate` on the example."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, umauc
from umauc_lightning import load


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
