"""Replacing a file or a folder opens it to nobody new, and clears up after a writer that was killed."""

import os
import shutil
import stat
import sys
from pathlib import Path

import pytest

from helpers import process
from umauc_lightning import InputError, load
from umauc_lightning.files import atomic_file, atomic_folder, write_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes and SIGKILL")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def kill_while(code):
    start = "import os\nfrom pathlib import Path\nfrom umauc_lightning.files import *\n"
    assert process(sys.executable, "-c", f"{start}die = lambda *_: os.kill(os.getpid(), 9)\n{code}").code == -9


def test_a_model_folder_and_its_files_keep_their_modes(example):
    shutil.copytree(example / "model", "model")
    Path("model").chmod(0o750)
    Path("model/model.json").chmod(0o600)
    load("model").save("model", overwrite=True)
    assert (mode("model"), mode("model/model.json")) == (0o750, 0o600)


def test_a_new_folder_gets_the_usual_mode():
    Path("usual").mkdir()
    with atomic_folder(Path("model")):
        pass
    assert mode("model") == mode("usual")


@pytest.mark.parametrize(("replace", "make"), [(atomic_folder, Path.mkdir), (atomic_file, Path.touch)])
def test_nothing_is_open_to_others_while_it_is_written(replace, make):
    make(Path("private"), 0o700)
    with replace(Path("private")):
        assert {mode(path) & 0o077 for path in Path().glob(".private*")} == {0}


def test_the_next_save_clears_what_a_kill_left(example):
    kill_while("with atomic_folder(Path('model')), atomic_file(Path('a[1].csv')) as file: file.touch(); die()")
    Path(".model.0123abcd.partial").mkdir()  # As earlier releases left them, with no lock.
    Path(".model.lock").touch()
    assert len(list(Path().glob(".*.partial"))) == 3
    load(example / "model").save("model")
    write_text(Path("a[1].csv"), "")
    assert sorted(os.listdir()) == [".model.lock", "a[1].csv", "model"]


def test_a_kill_between_the_two_renames_loses_no_model(example):
    shutil.copytree(example / "model", "model")
    kill_while("rename = Path.rename\nPath.rename = lambda *a: die(rename(*a))\nwith atomic_folder(Path('model')): ...")
    assert not Path("model").exists()
    with pytest.raises(InputError, match="already holds a model"):
        load(example / "model").save("model")
    assert os.listdir() == ["model"]
    assert Path("model/report.html").exists()


def test_a_live_writer_is_left_alone():
    with atomic_folder(Path("model")) as slow:
        (slow / "file").write_text("slow")
        with atomic_folder(Path("model")) as quick:
            (quick / "file").write_text("quick")
    assert Path("model/file").read_text() == "slow"
    assert os.listdir() == ["model"]
