"""Downloads from a loopback server that fails as it is told to. Each first part of a path plays one host."""

import hashlib
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import assert_refused, train
from umauc_lightning.errors import InputError
from umauc_lightning.simulation.store import DataStore

CONTENT = bytes(range(256)) * 400
FILES = {"file": hashlib.md5(CONTENT).hexdigest()}


@pytest.fixture
def hosts():
    faults, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(host := self.path.split("/")[1])
            fault = faults[host].pop(0) if faults.get(host) else None
            if isinstance(fault, int):
                self.send_error(fault)
            elif fault != "hang up":
                self.send_response(200)
                self.send_header("Content-Length", len(CONTENT))
                self.end_headers()
                self.wfile.write({None: CONTENT, "cut short": CONTENT[:1000], "garbled": CONTENT[::-1]}[fault])

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        first, second = (f"http://127.0.0.1:{server.server_port}/{name}/" for name in ("first", "second"))
        yield SimpleNamespace(first=first, second=second, faults=faults, asked=asked)
        server.shutdown()


def fetch(url, **options):
    (path,) = DataStore(Path("data"), **options).fetch("", FILES, url)
    return path.read_bytes()


@pytest.mark.parametrize("fault", [429, 503, "hang up", "cut short", "garbled"])
def test_a_passing_fault_is_tried_again(hosts, fault):
    hosts.faults["first"] = [fault, fault]
    assert fetch(hosts.first) == CONTENT
    assert hosts.asked == ["first"] * 3


def test_the_next_host_is_asked_before_any_wait(hosts, pauses):
    hosts.faults["first"] = [503]
    assert fetch([hosts.first, hosts.second]) == CONTENT
    assert (hosts.asked, sum(pauses)) == (["first", "second"], 0)


def test_attempts_are_bounded_and_a_refusal_is_not_repeated(hosts, pauses):
    hosts.faults.update(first=[404], second=[503] * 9)
    with pytest.raises(InputError, match=r"first/file failed \(HTTP 404\).*second/file failed \(HTTP 503\)"):
        fetch([hosts.first, hosts.second])
    assert (hosts.asked, sum(pauses)) == (["first", "second", "second", "second"], 4)
    assert not list(Path("data").glob("*file*"))


def test_a_mirror_replaces_every_host(hosts):
    hosts.faults["second"] = [404]
    with pytest.raises(InputError, match="404"):
        fetch([hosts.first], mirror=hosts.second)
    assert hosts.asked == ["second"]


def test_the_command_takes_one_address_or_several(hosts):
    hosts.faults.update(first=[404, 404], second=[403])
    assert_refused(train("dataset=mnist", f"dataset.url='{hosts.first}'"), "HTTP 404")
    assert_refused(train("dataset=kmnist", f"dataset.url=['{hosts.first}','{hosts.second}']"), "HTTP 404", "HTTP 403")
    assert hosts.asked == ["first", "first", "second"]


@pytest.mark.parametrize("url", [None, [], [5], "no-scheme/"])
def test_what_is_no_address_is_refused_at_once(url, pauses):
    with pytest.raises(InputError, match="an address"):
        fetch(url)
    assert sum(pauses) == 0


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_a_bar_shows_on_a_terminal_alone(hosts, capsys, monkeypatch, terminal, progress):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    fetch(hosts.first, progress=progress)
    assert ("102k/102k" in capsys.readouterr().err) == (terminal and progress)
