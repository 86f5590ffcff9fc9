"""No logger's failure costs a run. W&B's client is the real one, offline or against a service on loopback."""

import gzip
import json
import os
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import psutil
import pytest
import wandb
from lightning.pytorch import Callback
from lightning.pytorch.loggers import CSVLogger

from helpers import records, run_folders, train

pytestmark = pytest.mark.release

QUICK = ["backbone=linear", "epochs=2"]
RUN = {"id": "1", "name": "run", "displayName": "run", "project": {"name": "umauc", "entity": {"name": "lab"}}}
REPLY = {"upsertBucket": {"bucket": RUN}, "viewer": {"id": "1", "entity": "lab"}, "createRunFiles": {"files": []}}


class Broken(CSVLogger):
    def __init__(self, save_dir, method):
        super().__init__(save_dir)
        setattr(self, method, self.fail)

    def fail(self, *args, **kwargs):
        raise ConnectionError("The service is down.")


class Signalling(Callback):
    """In the first run's second epoch, signals this process's wandb-core and, as SLURM does, perhaps this process."""

    def __init__(self, number, all_processes=False):
        self.number, self.all_processes = number, all_processes

    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1 and len(run_folders()) == 1:
            (core,) = (child for child in living_children() if child.name() == "wandb-core")
            core.send_signal(self.number)
            while core in living_children():
                pass
            if self.all_processes:
                signal.raise_signal(self.number)


def living_children():
    return [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]


def signalling(number, all_processes=False):
    return f"+callbacks.it={{_target_:{__name__}.Signalling,number:{number.value},all_processes:{all_processes}}}"


@pytest.fixture(autouse=True)
def fresh_client():
    wandb.teardown()
    yield
    wandb.teardown()


@pytest.fixture
def streamed(tmp_path):
    """What runs send to a service that only W&B's own proxy setting leads to."""
    messages = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path.endswith("file_stream"):
                messages.append(json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] else body))
            content = json.dumps({"data": REPLY}).encode()
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, socket.socket() as closed:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        online = {
            "WANDB_MODE": "online",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "WANDB_HTTP_PROXY": f"http://127.0.0.1:{proxy.server_port}",
            "NETRC": str(tmp_path / "netrc"),
        }
        with patch.dict(os.environ, online):
            yield messages
            wandb.teardown()
        proxy.shutdown()


@pytest.mark.parametrize("method", ["log_hyperparams", "log_metrics", "save", "finalize"])
def test_a_logger_that_fails_draws_one_warning(method):
    result = train(*QUICK, f"+logger={{_target_:{__name__}.Broken,method:{method}}}", "~logger.name")
    assert result.code == 0, result.text
    assert (result.text.count("The service is down"), records()[0]["epochs_run"]) == (1, 2)


def test_a_dead_wandb_core_fails_neither_its_run_nor_the_next():
    result = train("-m", *QUICK, "logger=wandb", "seed=0,1", signalling(signal.SIGKILL))
    assert result.code == 0, result.text
    assert [record["status"] for record in records()] == ["finished"] * 2
    assert "WandbLogger failed" in result.text
    assert list(run_folders()[1].glob("wandb/*/files/media/images/roc*.png"))


def test_the_record_is_written_before_the_outcome_is_logged(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("umauc_lightning.research.run.log_outcome", interrupt)
    assert train(*QUICK).code == 130
    assert records()[0]["status"] == "finished"


def test_a_run_reaches_wandb_through_its_proxy_and_a_stopped_one_is_marked_as_preempted(streamed):
    result = train(*QUICK, "logger=wandb", signalling(signal.SIGTERM, all_processes=True))
    assert (result.code, "offline" in result.text) == (143, False), result.text
    assert any(message.get("preempting") for message in streamed)
    assert streamed[-1]["exitcode"] == 255
