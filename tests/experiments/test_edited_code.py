"""A run is of the user's code as it was then."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch

from helpers import assert_refused, interrupt_after, records, run_folders, train, umauc
from umauc_lightning.experiments.configs import plain_config
from umauc_lightning.runs.identity import settings_hash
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


@pytest.mark.parametrize(
    "target",
    [
        "backbone._target_=lab.method.Mine",
        "prior._target_=lab.method.Mine",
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

    def digest(scale):
        data = Noisy(scale * torch.ones(10, 2), torch.arange(10))
        return from_datasets(None, data, data).digest

    assert digest(1) == digest(1) != digest(2)
