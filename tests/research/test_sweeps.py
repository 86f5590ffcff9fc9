import os
import shutil
import sys
from pathlib import Path

import pytest
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher

from helpers import SMALL, TRAIN, assert_refused, process, records, run_folders, train, umauc
from umauc_lightning.research.configs import CONF_DIR, compose_config, grid
from umauc_lightning.research.records import folder as record_module


@pytest.mark.parametrize(
    ("preset", "narrowing", "count"),
    [
        ("table1", "", 360),
        ("table2", "", 90),
        ("table1", "dataset=kmnist method=umauc", 24),
        ("table2", "dataset=kmnist m=10 imbalance.tau=0.2", 6),
        ("table2", "imbalance=random", 18),
    ],
)
def test_presets_have_the_papers_cells_and_any_axis_narrows(preset, narrowing, count):
    assert len(grid(compose_config([f"experiment={preset}"]), narrowing.split())) == count


@pytest.mark.release
@pytest.mark.parametrize("preset", sorted(path.stem for path in (CONF_DIR / "experiment").iterdir()))
def test_each_axis_of_a_preset_can_be_narrowed_to_one_value(preset):
    choice = f"experiment={preset}"
    cell = grid(compose_config([choice]), [])[0]
    nested = [override for override in cell if "." in override.partition("=")[0]]  # Such a key is of one choice.
    assert cell in grid(compose_config([choice, *nested]), nested)


@pytest.mark.release
def test_a_preset_runs_and_a_repeat_launches_only_what_is_missing():
    narrowing = ["dataset=digits", "method=umauc", "prior=uniform", "m=10", "seed=0", "epochs=1", "backbone=linear"]
    narrowing.append("imbalance.tau=0.2")
    command = ["experiment=table2", "--multirun", *narrowing]
    assert train(*command).code == 0
    assert [record["status"] for record in records()] == ["finished"] * 2
    shutil.rmtree(run_folders()[0])
    only = [f"--only={override}" for override in narrowing]
    assert "lacks 1 of 2" in umauc("status", "runs", "--experiment=table2", *only).text
    assert "1 finished, 0 running elsewhere, 1 to launch" in train(*command).text
    assert "0 to launch" in train(*command).text
    assert "lacks 0 of 2" in umauc("status", "runs", "--experiment=table2", *only).text


def test_failed_cells_keep_their_tracebacks_and_the_others_go_on():
    targets = "method._target_=plugins.Crashing,plugins.Watched"
    result = train("-m", targets, "m=1,3", "epochs=2", *SMALL)
    assert result.code == 1
    assert "3 of 4 runs failed" in result.text
    assert sorted(record["status"] for record in records()) == ["failed"] * 3 + ["finished"]
    assert sum("raise ZeroDivisionError" in record.get("traceback", "") for record in records()) == 1
    status = umauc("status", "runs").text
    assert "failed: 3" in status
    assert "a bug in the method" in status


@pytest.mark.release
def test_the_parallel_launcher_shares_out_the_threads():
    Path("counting.py").write_text(
        "import os, torch\nfrom plugins import RankRegression\n\n"
        "def method():\n"
        "    open(f'threads-{os.getpid()}', 'w').write(str(torch.get_num_threads()))\n"
        "    return RankRegression()\n"
    )
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/counting.yaml").write_text("_target_: counting.method\n")
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path.cwd()), *sys.path])
    sweep = ["launcher=parallel", "hydra.launcher.n_jobs=2", "method=counting", "epochs=1", *SMALL]
    result = process(*TRAIN, "--config-dir", "mine", "-m", *sweep, env=environment)
    assert result.code == 0, result.text
    assert [record["status"] for record in records()] == ["finished"]
    assert 1 <= max(int(path.read_text()) for path in Path().glob("threads-*")) <= max(1, os.cpu_count() // 2)


@pytest.mark.release
def test_a_cell_that_a_twin_sweep_has_taken_is_no_failure(monkeypatch):
    sweep = ["-m", "epochs=1", "backbone=linear"]
    train(*sweep)
    (folder,) = run_folders()
    (folder / "result.json").unlink()  # The twin has the lock, and has yet to write.
    monkeypatch.setattr(record_module, "_LOCK_WAIT_SECONDS", 0)
    with record_module.RunFolder(folder).claim():
        result = train(*sweep)
    assert (result.code, "Another process" in result.text, "failed" in result.text) == (0, True, False)


@pytest.mark.release
def test_a_sweep_larger_than_slurms_arrays_goes_in_parts(monkeypatch, tmp_path):
    (tmp_path / "scontrol").write_text("#!/bin/sh\necho 'MaxArraySize            = 2'\n")
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    parts = []
    (launcher,) = (one for one in Plugins.instance().discover(Launcher) if one.__name__ == "SlurmLauncher")
    monkeypatch.setattr(launcher, "launch", lambda self, cells, initial_job_idx: parts.append(len(cells)) or [])
    assert train("launcher=slurm", "seed=0,1,2,3,4").code == 0
    assert parts == [2, 2, 1]


def sweep_with_a_table_of_its_run(bags):
    settings = ["epochs=1", "backbone=linear", bags]
    train(*settings, "output_dir=earlier")
    umauc("report", "earlier", "--csv", "kept.csv")
    return ["-m", *settings, "skip_runs_in=kept.csv"]


@pytest.mark.release
def test_a_sweep_skips_what_a_table_has_of_the_same_settings_and_data(npz, images):
    sweep = sweep_with_a_table_of_its_run("m=3")
    assert "1 finished, 0 running elsewhere, 3 to launch" in train(*sweep, "seed=0,1", "method.lr=0.1,0.2").text
    assert "1 to launch" in train(*sweep, f"dataset.file={npz(x_train=images.x_train[::-1])}").text
    assert_refused(train(*sweep[1:]), "Add --multirun")
    assert_refused(train("-m", "skip_runs_in=absent.csv"), "absent.csv is no file")


@pytest.mark.release
def test_a_table_knows_a_run_whose_m_follows_from_its_bag_size():
    sweep = sweep_with_a_table_of_its_run("bag_size=400")
    assert "1 finished, 0 running elsewhere, 1 to launch" in train(*sweep, "bag_size=400,300").text
