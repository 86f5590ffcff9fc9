"""A run is of the user's code as it was then."""

import importlib
import json
import site
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import assert_refused, interrupt_after, records, run_folders, train, umauc
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.records.identity import settings_hash
from umauc_lightning.simulation import image_folder
from umauc_lightning.simulation.datasets import from_datasets

FILES = {
    "conf/method/mine.yaml": "_target_: lab.method.Mine",
    "lab/__init__.py": "",
    "lab/method.py": "from .base import Base\n\nclass Mine(Base):\n    pass\n",
    "lab/base.py": """
import torch
from umauc_lightning.methods.base import Method

class Base(Method):
    def loss(self, scorer, batch, teacher):
        from lab_constants import SIGN
        return (scorer.logits(batch.features)[:, 0] - SIGN * batch.surrogate.mean(1)).square().mean()

    def optimizer(self, scorer):
        return torch.optim.Adam(scorer.parameters(), 0.05)
""",
    "lab_constants.py": "SIGN = 1\n",
}
MINE = ["--config-dir=conf", "method=mine", "backbone=linear", "epochs=2"]


def forget_imports():
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "lab_constants")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new))
    forget_imports()


@pytest.fixture(autouse=True)
def lab(monkeypatch):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget_imports()


@pytest.mark.release
def test_an_edited_method_is_trained_again_and_its_versions_are_never_pooled():
    train(*MINE)
    umauc("report", "runs", "--csv=kept.csv")
    sweep = ["-m", *MINE, "skip_runs_in=kept.csv", "output_dir=elsewhere"]
    assert "0 to launch" in train(*sweep).text
    edit("lab_constants.py", "1", "-1")
    assert "1 to launch" in train(*sweep).text
    assert "Starting" in train(*MINE).text
    worse, better = sorted(record["test_auc"] for record in records())
    assert worse < 0.5 < better
    hashes = [f"method.code_hash={record['config']['code_hash']['method']}" for record in records()]
    umauc("compare", "runs")
    umauc("report", "runs")
    compared = Path("comparison/comparison.md").read_text()
    assert all(text in compared for text in (*hashes, f"{worse:.3f}", f"{better:.3f}"))
    assert all(text in Path("report/report.html").read_text() for text in hashes)


def test_an_edited_method_does_not_go_on_from_the_old_checkpoint():
    interrupt_after(1, MINE)
    (old,) = run_folders()
    edit("lab/base.py", "0.05", "0.01")
    assert_refused(train(*MINE, f"ckpt_path={old}"), "`method` was edited")
    assert "Starting" in train(*MINE).text


@pytest.mark.release
@pytest.mark.parametrize(
    "target",
    [
        "backbone._target_=lab.method.Mine",
        "+dataset.train={transforms:[{_target_:lab.method.Mine}]}",
        "+callbacks.mine._target_=lab.method.Mine",
    ],
)
def test_every_target_counts_by_its_code_and_not_by_its_comments(target):
    def pool():
        return settings_hash(plain_config([target]))

    first = pool()
    edit("lab/base.py", "(Method):", '(Method):  # Ours.\n    """A regression."""\n')
    assert pool() == first
    edit("lab/base.py", "0.05", "0.01")
    assert pool() != first


def test_a_sweep_that_is_under_way_keeps_the_hash_of_the_code_that_it_runs():
    settings = ["method._target_=lab.method.Mine"]
    first = plain_config(settings)
    Path("lab/base.py").write_text(FILES["lab/base.py"].replace("0.05", "0.01"))
    assert plain_config(settings) == first


def hash_of(*settings):
    return plain_config(["method._target_=lab.method.Mine", *settings])["code_hash"]


@pytest.mark.release
def test_a_module_that_a_run_imports_on_its_way_keeps_its_hash_too():
    first = hash_of()
    importlib.import_module("lab_constants")
    Path("lab_constants.py").write_text("SIGN = -1")
    assert hash_of() == first


@pytest.mark.release
def test_hashing_runs_no_module_that_only_a_function_imports():
    Path("lab/scripts/plots").mkdir(parents=True)
    Path("lab/scripts/plots/show.py").write_text("raise SystemExit(3)")
    edit("lab/method.py", "pass", "def debug(self):\n        from .scripts.plots.show import figure")
    first = hash_of()
    edit("lab/scripts/plots/show.py", "3", "4")
    assert hash_of() != first


@pytest.mark.release
def test_a_base_class_counts_though_it_is_installed(monkeypatch):
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(Path.cwd())])
    Path("lab_constants.py").write_text("class Base:\n    sign = 1")
    edit("lab/method.py", ".base", "lab_constants")
    first = hash_of()
    edit("lab_constants.py", "1", "-1")
    assert hash_of() != first


def test_a_method_that_no_longer_imports_is_not_taken_for_a_finished_one():
    first = hash_of()
    edit("lab/method.py", "pass", "pass pass")
    assert hash_of() != first


@pytest.mark.release
@pytest.mark.parametrize("key", ["+method.anchors", "backbone=timm backbone.weights"])
def test_a_file_that_a_setting_names_counts_by_its_contents(key):
    hashes = []
    for content in ("1", "22", "1"):
        Path("file.pt").write_text(content)
        hashes.append(hash_of(*f"{key}=file.pt".split()))
    assert hashes[0] == hashes[2] != hashes[1]


def test_lightnings_own_callbacks_rename_no_run():
    assert "code_hash" not in json.dumps(plain_config(["callbacks=early_stopping"]))


def test_a_table_of_runs_cannot_have_a_module_imported():
    Path("runs.csv").write_text(
        "dataset,prior,m,imbalance,tau,method,backbone,epochs,seed,test_auc,commit,variant,settings\n"
        "digits,uniform,10,none,,umauc,mlp,1,0,0.9,,method._target_=lab.method.Mine,abc\n"
    )
    assert umauc("compare", "runs.csv").code == 0
    assert "lab" not in sys.modules


def test_a_dataset_whose_samples_changed_is_other_data_though_its_transforms_are_random():
    class Noisy(torch.utils.data.TensorDataset):
        def __getitem__(self, index):
            x, y = super().__getitem__(index)
            return x + torch.rand(2), y

    def digest(value):
        x = torch.ones(300, 2)
        x[101] = value
        data = Noisy(x, torch.arange(300))
        return from_datasets(None, data, data).digest

    assert digest(1e5) == digest(1e5) != digest(2e5)


def test_an_image_that_changed_and_kept_its_size_is_other_data():
    def digest(shade):
        for name in ("cat", "dog"):
            Path("photos", name).mkdir(parents=True, exist_ok=True)
            for index in range(4):
                Image.fromarray(np.full((8, 8), shade, np.uint8)).save(f"photos/{name}/{index}.bmp")
        return image_folder.load(None, "photos", None).digest

    assert digest(1) == digest(1) != digest(2)
