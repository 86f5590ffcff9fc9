"""Downloads from a loopback server, of tiny files in the real formats."""

import gzip
import hashlib
import io
import os
import pickle
import socket
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher

from helpers import REAL_DATA, assert_refused, records, train, umauc
from umauc_lightning.errors import InputError
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import load_data
from umauc_lightning.simulation.store import DataStore

PICTURES = np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)
CLASSES = np.arange(20, dtype=np.uint8) % 10


def write_files(name, root):
    """Writes a data set's files under ``root``, and returns the overrides that give their checksums."""
    config = plain_config([f"dataset={name}"])["dataset"]
    if "archive" in config:
        root.mkdir(exist_ok=True)
        batch = pickle.dumps(
            {"data": PICTURES.transpose(0, 3, 1, 2).reshape(20, -1), config["labels"]: CLASSES.tolist()}, 2
        )
        with tarfile.open(root / config["archive"], "w:gz") as archive:
            for member in [*config["train"], config["test"]]:
                info = tarfile.TarInfo(f"{config['folder']}/{member}")
                info.size = len(batch)
                archive.addfile(info, io.BytesIO(batch))
        return [f"dataset.md5='{hashlib.md5((root / config['archive']).read_bytes()).hexdigest()}'"]
    (root / config["folder"]).mkdir(parents=True, exist_ok=True)
    overrides = []
    for split, prefix in (("train", "train"), ("test", "t10k")):
        for key, stem, array in (("x", "images-idx3", PICTURES[:, :28, :28, 0]), ("y", "labels-idx1", CLASSES)):
            content = gzip.compress(
                bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
            )
            (root / config["folder"] / f"{prefix}-{stem}-ubyte.gz").write_bytes(content)
            overrides.append(f"dataset.md5.{key}_{split}='{hashlib.md5(content).hexdigest()}'")
    return overrides


@pytest.fixture
def server(tmp_path, monkeypatch):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("UMAUC_MIRROR", url := f"http://127.0.0.1:{httpd.server_port}")
        yield SimpleNamespace(root=tmp_path / "served", url=url, requests=requests)
        httpd.shutdown()


@pytest.mark.release
@pytest.mark.parametrize("name", ["kmnist", "cifar10", "cifar100"])
def test_each_format_downloads_once_and_trains_the_papers_backbone(server, name):
    checksums = write_files(name, server.root)
    result = train(f"dataset={name}", "m=2", "epochs=1", "batch_size=16", *checksums)
    assert result.code == 0, result.text
    assert records()[0]["config"]["backbone"]["name"] == ("resnet32" if "cifar" in name else "mlp")
    images = load_data(plain_config([f"dataset={name}"]))
    assert np.array_equal(images.x_test, PICTURES if "cifar" in name else PICTURES[:, :28, :28, :1])
    assert "20 test images" in umauc("data", name).text
    assert len(server.requests) == len(checksums)


@pytest.mark.release
def test_addresses_and_checksums_are_torchvisions():
    from torchvision import datasets

    for name, theirs in (
        ("kmnist", datasets.KMNIST),
        ("mnist", datasets.MNIST),
        ("fashion_mnist", datasets.FashionMNIST),
    ):
        ours = plain_config([f"dataset={name}"])["dataset"]
        hosts = [ours["url"]] if isinstance(ours["url"], str) else ours["url"]
        assert hosts[: len(theirs.mirrors)] == theirs.mirrors
        assert len({urlsplit(url).hostname for url in hosts}) == 2
        assert list(ours["md5"].values()) == [md5 for _, md5 in theirs.resources]
        assert ours["folder"] == f"{theirs.__name__}/raw"
    for name, theirs in (("cifar10", datasets.CIFAR10), ("cifar100", datasets.CIFAR100)):
        ours = plain_config([f"dataset={name}"])["dataset"]
        assert (ours["url"][0] + ours["archive"], ours["md5"], ours["folder"]) == (
            theirs.url,
            theirs.tgz_md5,
            theirs.base_folder,
        )
        assert len({urlsplit(url).hostname for url in ours["url"]}) == 2
        assert ours["train"] == [file for file, _ in theirs.train_list]


@pytest.fixture
def submitted(monkeypatch):
    """For each array of jobs that SLURM is given, how many data files were in place."""
    counts = []

    def launch(self, cells, initial_job_idx):
        counts.append(len(list(Path("data").rglob("*.gz"))))
        return []

    (launcher,) = (one for one in Plugins.instance().discover(Launcher) if one.__name__ == "SlurmLauncher")
    monkeypatch.setattr(launcher, "launch", launch)
    monkeypatch.setenv("PATH", "")  # So that no cluster is asked for its limits.
    return counts


@pytest.mark.release
def test_a_sweep_downloads_once_before_it_submits_and_submits_nothing_without_data(server, submitted):
    sweep = ["launcher=slurm", "dataset=kmnist", "seed=0,1"]
    assert_refused(train(*sweep), "HTTP 404", "umauc data")
    assert (submitted, len(server.requests)) == ([], 1)
    assert train(*sweep, *write_files("kmnist", server.root)).code == 0
    assert (submitted, len(server.requests)) == ([4], 5)


def test_many_jobs_at_once_download_one_copy(server):
    server.root.mkdir()
    (server.root / "file").write_bytes(content := os.urandom(2_000_000))
    fetch = partial(DataStore(Path("data")).fetch, "", {"file": hashlib.md5(content).hexdigest()}, f"{server.url}/")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: fetch()[0].read_bytes(), range(8))) == {content}
    assert server.requests == ["/file"]


def test_a_wrong_checksum_keeps_nothing(server):
    write_files("kmnist", server.root)
    assert_refused(umauc("data", "kmnist"), "checksum")
    assert not list(Path("data").rglob("*ubyte*"))


def test_missing_data_says_which_files_go_where(server):
    assert_refused(train("dataset=kmnist"), "HTTP 404", "data/KMNIST/raw/t10k-labels-idx1-ubyte.gz", "umauc data")
    assert not Path("runs").exists()


@pytest.mark.release
def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mirror = f"mirror=http://127.0.0.1:{silent.getsockname()[1]}"
        assert_refused(train("dataset=mnist", mirror, "download_timeout=0.2"), "Timeout")


@pytest.mark.release
@pytest.mark.parametrize("name", ["kmnist", "cifar10"])
@pytest.mark.parametrize("unpacked", [False, True])
def test_files_in_place_are_read_with_no_write_and_no_request(server, name, unpacked):
    write_files(name, Path("data"))
    from torchvision.datasets.utils import extract_archive

    for path in list(Path("data").rglob("*.gz")) * unpacked:
        extract_archive(str(path), remove_finished=True)
    before = sorted(Path("data").rglob("*"))
    assert umauc("data", name).code == 0
    assert sorted(Path("data").rglob("*")) == before
    assert not server.requests


@pytest.mark.release
@pytest.mark.parametrize("name", ["kmnist", "cifar10"])
def test_a_truncated_file_is_named(name):
    write_files(name, Path("data"))
    path = max(Path("data").rglob("*.gz"), key=lambda path: path.stat().st_size)
    path.write_bytes(path.read_bytes()[:-3000])
    assert_refused(train(f"dataset={name}"), path.name, "truncated")


def test_a_cifar_batch_runs_no_code():
    class Call:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    (folder := Path("data/cifar-100-python")).mkdir(parents=True)
    for name in ("train", "test"):
        (folder / name).write_bytes(pickle.dumps(Call()))
    with pytest.raises(InputError, match="asks to run"):
        load_data(plain_config(["dataset=cifar100"]))
    assert not Path("ran").exists()


@pytest.mark.release
@pytest.mark.skipif(not Path(REAL_DATA or "/none", "KMNIST").is_dir(), reason="UMAUC_DATA_DIR holds no KMNIST")
def test_real_kmnist_learns_in_one_epoch():
    assert train("dataset=kmnist", f"data_dir={REAL_DATA}", "epochs=1").code == 0
    assert records()[0]["test_auc"] > 0.85
