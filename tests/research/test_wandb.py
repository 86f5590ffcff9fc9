"""The real client, offline. What it logged is read back from its files."""

import json
import os
import socket
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
import wandb

from helpers import SMALL, assert_refused, process, records, run_folders, train, umauc
from umauc_lightning.research.tracking.weights_and_biases import IMAGES, build_workspace

pytestmark = pytest.mark.release

SETTINGS = ["logger=wandb", "epochs=2", *SMALL]


@pytest.fixture(autouse=True)
def fresh_client():
    yield
    wandb.teardown()


def leet(*arguments):
    result = process(Path(sys.executable).with_name("wandb"), "leet", *arguments)
    assert result.code == 0, result.text
    return json.loads(result.text)


def logs(folder):
    return sorted(folder.glob("wandb/offline-run-*/*.wandb"))


def test_each_job_is_one_run_with_its_config_curves_and_plots():
    result = train("-m", *SETTINGS, "method._target_=plugins.Crashing,plugins.Watched")
    assert "W&B is offline" in result.text
    by_status = {record["status"]: (record, folder) for record, folder in zip(records(), run_folders(), strict=True)}
    (failed_log,), (log,) = (logs(by_status[status][1]) for status in ("failed", "finished"))
    failed, finished = leet("summary", failed_log), leet("summary", log)
    assert [row["epoch"] for row in leet("history", "--keys", "alpha", log)["rows"]] == [1, 2]
    assert (failed["state"], finished["state"]) == ("failed", "finished")
    assert failed["run_id"] != finished["run_id"]
    assert finished["config"]["method"]["lr"] == 0.1
    assert finished["summary"]["test_auc"] == pytest.approx(by_status["finished"][0]["test_auc"])
    assert {"a", "b", "alpha", "pairwise_risk", *IMAGES} <= set(finished["summary"])
    assert len(list(log.parent.glob("files/media/images/*.png"))) == 2
    (sweep,) = Path("runs/.sweeps").iterdir()
    assert all(f"sweep-{sweep.name}".encode() in file.read_bytes() for file in (failed_log, log))
    assert not list(log.parent.rglob("*.safetensors")) + list(log.parent.rglob("*.py"))


def test_a_comparison_is_logged_with_its_table_and_plot(swept):
    result = umauc("compare", swept, "--plot=seed", "--wandb=lab/paper")
    assert "W&B is offline" in result.text
    (log,) = logs(Path("comparison"))
    summary = leet("summary", log)
    assert (summary["project"], summary["state"]) == ("paper", "finished")
    assert {"comparison", "against_seed"} <= set(summary["summary"])
    (table,) = log.parent.glob("files/media/table/*.json")
    content = json.loads(table.read_text())
    means = [row[content["columns"].index("mean")] for row in content["data"]]
    assert sorted(means) == pytest.approx(sorted(record["test_auc"] for record in records(swept)))


def test_a_repeated_job_keeps_its_id_and_its_parts_will_join_at_sync(monkeypatch):
    started, init = [], wandb.init
    monkeypatch.setattr(wandb, "init", lambda **arguments: started.append(init(**arguments)) or started[-1])
    for _ in range(2):
        assert train(*SETTINGS, "method._target_=plugins.Crashing").code == 1
    (folder,) = run_folders()
    assert {log.name for log in logs(folder)} == {f"run-{(folder / 'wandb_id').read_text()}.wandb"}
    assert [(run.settings.resume, run.settings.finish_timeout > 0) for run in started] == [("allow", True)] * 2


@pytest.mark.parametrize(("key", "reason"), [(None, "no API key"), ("0" * 40, "cannot be reached")])
def test_with_no_key_or_no_network_it_goes_offline_and_says_so(key, reason, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ("WANDB_MODE", "WANDB_API_KEY")}
    wandb.teardown()  # The client reads the environment once.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment |= {
            "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "NETRC": str(tmp_path / "netrc"),
            "WANDB_INIT_TIMEOUT": "0.5",
        }
        with patch.dict(os.environ, environment | ({"WANDB_API_KEY": key} if key else {}), clear=True):
            result = train(*SETTINGS)
            wandb.teardown()
    assert result.code == 0, result.text
    assert reason in result.text
    assert len(logs(run_folders()[0])) == 1


def test_the_dashboard_plots_only_what_runs_log():
    train("epochs=1", *SMALL, "selection=held_out")
    logged = (run_folders()[0] / "metrics.csv").read_text().splitlines()[0].split(",")
    panels = [panel for section in build_workspace("team", "umauc").sections for panel in section.panels]
    assert {key for panel in panels for key in getattr(panel, "y", [])} == set(logged) - {"epoch"}
    assert_refused(umauc("dashboard"), "needs the W&B service")


def test_the_dashboard_goes_to_the_accounts_entity_and_a_failure_of_the_service_is_a_message(monkeypatch):
    """The client is replaced, so nothing is sent."""
    monkeypatch.setattr("umauc_lightning.research.tracking.weights_and_biases.why_offline", lambda: None)
    save = "wandb_workspaces.workspaces.Workspace.save"
    monkeypatch.setattr(save, lambda self: SimpleNamespace(url=f"{self.entity}/{self.project}"))
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(default_entity="me"))
    assert "Saved me/umauc" in umauc("dashboard").text
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(default_entity=None))
    assert_refused(umauc("dashboard"), "--entity")
    for kind in (wandb.errors.CommError, KeyError):
        monkeypatch.setattr(save, Mock(side_effect=kind("no such project")))
        assert_refused(umauc("dashboard", "--entity=team"), "did not save the dashboard", "no such project")
