import copy
import json
import math
import shutil
from functools import reduce
from pathlib import Path

import pytest

from helpers import ROOT, assert_refused, run_folders, umauc
from umauc_lightning.research.records.results import collect
from umauc_lightning.research.status import runs_by_state

RUNS = Path("runs")


@pytest.fixture(autouse=True)
def finished(in_scratch_folder):
    """A finished run, beside a stopped one."""
    shutil.copytree(ROOT / "tests/samples/v1/runs", RUNS)
    return run_folders()[0]


def edit(folder, changes):
    """Sets dotted keys of the record; ... deletes one."""
    record = json.loads((folder / "result.json").read_text())
    for dotted_key, value in changes.items():
        *parents, key = dotted_key.split(".")
        parent = reduce(dict.get, parents, record)
        parent[key] = copy.deepcopy(value)
        if value is ...:
            del parent[key]
    (folder / "result.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        bytes(300),
        bytes(200_000),
        b"epoch,test_auc\n1,0.9\n" + bytes(50),
        b"epoch,loss,test_auc\n1,0.9",
        b"epoch,test_auc\n1,0.9,3\n",
        b"epoch,test_auc\n1,high\n",
        b"\xff" * 50,
        b"x" * 200_000,
    ],
    ids=["empty", "zeros", "many zeros", "zero tail", "short row", "long row", "text", "binary", "one huge cell"],
)
def test_damaged_metrics_cost_the_learning_curve_alone(no_pages, content):
    for folder in run_folders():
        (folder / "metrics.csv").write_bytes(content)
    report, status = umauc("report", RUNS), umauc("status", RUNS)
    assert (report.code, status.code) == (0, 0)
    assert all(phrase in report.text for phrase in ("Reported 1 runs", "metrics.csv is damaged"))
    assert all(phrase in status.text for phrase in ("finished: 1", "stopped: 1", "metrics.csv is damaged"))


def test_a_run_with_no_learning_curve_keeps_its_roc_curve(finished):
    (finished / "metrics.csv").write_text("epoch,test_auc\n1,nan\n")
    assert umauc("report", RUNS).code == 0
    assert [path.name[:3] for path in Path("report").glob("*.png")] == ["roc"]
    assert "nan" not in Path("report/runs.csv").read_text()


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("test_auc", [..., None, "0.9", math.nan, 93.8, True, 10**400]),
        ("config.m", [..., "3", 2.5, math.inf, True]),
        ("config.seed", [[0], -1]),
        ("config.score_on", [..., "train", ["test"]]),
        ("config.dataset.name", [..., {}]),
        ("config.method", [None, "umauc"]),
        ("config.imbalance.tau", ["0.2", math.nan, [1]]),
        ("variant", [..., 5, ["lr=1"]]),
        ("oracle", [..., "false"]),
        ("data_digest", [None, {}]),
        ("versions.commit", [7]),
    ],
)
def test_an_edited_record_is_named_with_its_key_by_both_commands(finished, key, values):
    for value in values:
        edit(finished, {key: value})
        found, states = collect([RUNS], notes := []), runs_by_state([RUNS])
        assert (found, states["finished"]) == ([], []), value
        for message in (notes[0], states["damaged"][0]):
            assert f"{finished / 'result.json'} is damaged: {key}" in message


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"roc": ...}, "no ROC curve"),
        ({"roc.fpr": [0, 1]}, "no ROC curve"),
        ({"roc.fpr": ["a"], "roc.tpr": [{}]}, "no ROC curve"),
        ({"estimated_priors": [0.5, math.nan, 0.1]}, "error of the priors"),
        ({"estimated_priors": [0.5] * 3, "bags": ...}, "error of the priors"),
        ({"estimated_priors": [0.5] * 3, "bags.given_order": [0, 1, 7]}, "error of the priors"),
    ],
)
def test_a_run_counts_without_its_lesser_figures(no_pages, finished, changes, note):
    edit(finished, changes)
    text = umauc("report", RUNS).text
    assert "Reported 1 runs" in text
    assert note in text


def test_a_failed_record_without_its_error_is_damaged(finished):
    edit(finished, {"status": "failed", "error": None})
    assert "error: Input should be a valid string" in umauc("status", RUNS).text


def test_validation_runs_are_not_said_to_be_unfinished(finished):
    shutil.rmtree(run_folders()[1])
    edit(finished, {"config.score_on": "validation", "validation_auc": 0.75, "test_auc": None})
    metrics = run_folders()[0] / "metrics.csv"
    metrics.write_text(metrics.read_text().replace("test_auc", "validation_auc"))
    result = umauc("report", RUNS)
    assert_refused(result, "no finished run with a test_auc", "score_on")
    assert "validation AUC 0.7500" in umauc("status", RUNS).text
