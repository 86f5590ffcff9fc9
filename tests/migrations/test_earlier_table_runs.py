"""A run on a table that an earlier release began. Its ages of 999 and its rare job are encoded otherwise today."""

import shutil

import pytest
import torch
from safetensors.torch import load, load_file

from helpers import ROOT, assert_refused, interrupt_after, records, run_folders, train, weights

SAMPLE = ROOT / "tests/samples/v2/interrupted_table"
TABLE = ["dataset=table", "dataset.file=people.csv", "dataset.label=ill", "dataset.positive=1"]
RUN = [*TABLE, "backbone=linear", "m=3", "epochs=3", "batch_size=32"]


@pytest.fixture(autouse=True)
def interrupted_run():
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)


def test_it_ends_at_the_weights_that_its_release_reached_even_after_another_stop():
    interrupt_after(2, RUN)
    assert "Resuming" in train(*RUN).text
    torch.testing.assert_close(load(weights()), load_file("weights.safetensors"))


def test_another_run_goes_on_from_its_checkpoint():
    result = train(*RUN, "epochs=2", f"ckpt_path={run_folders()[0] / 'last.ckpt'}", "output_dir=further")
    assert result.code == 0, result.text
    assert records("further")[0]["table_encoding"] == 1


def test_weights_for_other_columns_are_refused_and_kept():
    path = run_folders()[0] / "last.ckpt"
    checkpoint = torch.load(path)
    checkpoint["state_dict"]["scorer.heads.weight"] = torch.zeros(2, 40)
    torch.save(checkpoint, path)
    assert_refused(train(*RUN), "other columns", "Move it away")
    assert path.exists()
