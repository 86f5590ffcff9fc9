"""A finished run of the first release is skipped, and a stopped one goes on."""

import shutil

from helpers import ROOT, records, train, umauc

SAMPLES = ROOT / "tests/samples/v1"
SETTINGS = ["m=3", "epochs=2", "backbone.width=4", "backbone.depth=2"]


def test_stored_runs_are_skipped_resumed_and_reported():
    shutil.copytree(SAMPLES / "runs", "runs")
    assert "stopped: 1" in umauc("status", "runs").text
    assert "skipped" in train(*SETTINGS, "seed=0").text
    assert "Resuming" in train(*SETTINGS, "seed=1").text
    assert [record["status"] for record in records()] == ["finished"] * 2
    assert "Reported 1 runs" in umauc("report", SAMPLES / "runs.csv", "--out=alone").text
    assert "Reported 2 runs" in umauc("report", "runs", SAMPLES / "runs.csv").text
