"""The committed project, installed outside the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from helpers import ROOT, process, records

pytestmark = pytest.mark.release
ANALYST = (
    "example",
    "fit example/people.csv --group county --order example/counties.csv --of 1 --id person",
    "predict model example/new.csv",
    "evaluate model example/audited.csv --label outcome --positive yes",
)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_commands_run_when_installed(origin, monkeypatch, files_of_the_docs):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":  # Built from the sdist, which tests that too.
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True)
        (source,) = Path("dist").glob("*.whl")
    venv.create("elsewhere", symlinks=True)
    python = Path("elsewhere/bin/python").absolute()
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", source], check=True)
    # Borrow the dependencies. A folder added so has its own .pth files ignored, the checkout's among them.
    (packages,) = Path("elsewhere").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert "elsewhere" in process(python, "-c", "import umauc_lightning as u; print(u.__file__)").text
    result = process(python, "-m", "umauc_lightning.train", "--multirun", "epochs=5")
    assert result.code == 0, result.text
    assert records()[0]["test_auc"] > 0.9
    assert (records()[0]["versions"]["commit"] is not None) == (origin == "git")
    for command in ("report runs", *ANALYST):
        result = process(python.with_name("umauc"), *command.split())
        assert result.code == 0, result.text
    assert json.loads(Path("evaluation/evaluation.json").read_text())["auc"] > 0.85
    if origin == "wheel":
        result = process(python, "-c", "from own_trainer import tested; assert tested['test_auc'] > 0.9")
        assert result.code == 0, result.text
