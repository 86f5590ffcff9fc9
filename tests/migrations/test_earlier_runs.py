"""Run folders and tables of runs that earlier releases wrote. Never regenerate them."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, run_folders, train, umauc
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.records.identity import run_name, settings_hash

FIRST, SECOND = (ROOT / "tests/samples" / name for name in ("v1", "v2"))
SETTINGS = ["backbone=linear", "epochs=2", "m=3"]


def renamed(samples):
    names = json.loads((samples / "run_names.json").read_text())
    read = {"+note=mine": ["output_dir=${note}"]}  # A key that nothing reads is refused.
    configs = {overrides: plain_config([*overrides.split(), *read.get(overrides, ())]) for overrides in names}
    found = {
        key: {"folder": run_name(one, "0123456789abcdef"), "settings": settings_hash(one)}
        for key, one in configs.items()
    }
    return {overrides: found[overrides] for overrides in names if found[overrides] != names[overrides]}


@pytest.mark.release
def test_a_run_of_the_first_release_keeps_its_folder_and_its_pool():
    assert renamed(FIRST) == {}


def test_one_of_the_second_does_too_unless_its_learner_has_been_replaced():
    methods = [overrides.split()[0] for overrides in renamed(SECOND)]
    assert methods == ["method=auto", "method=additive", "method=group_regression"]


def test_finished_runs_are_not_redone_though_one_on_a_file_was_named_after_the_digits(npz, images):
    shutil.copytree(SECOND / "runs", "runs")
    on_file = f"dataset.file={npz('mine.npz', x_train=images.x_train[:200], y_train=images.y_train[:200])}"
    assert "Already finished, so skipped. Test AUC 0.8938" in train(*SETTINGS).text
    assert "Already finished, so skipped. Test AUC 0.6152" in train(*SETTINGS, on_file).text
    assert (
        "0 to launch" in train("-m", *SETTINGS, on_file, f"skip_runs_in={SECOND / 'runs.csv'}", "output_dir=new").text
    )


@pytest.mark.parametrize("sources", [["runs"], ["runs.csv"], ["runs", "runs.csv"]])
def test_they_pool_by_what_took_effect(sources):
    """Seed 1 had a key that nothing read. One run is on other data, and one of another method."""
    assert umauc("compare", *(SECOND / name for name in sources)).code == 0
    cells = csv.DictReader(Path("comparison/comparison.csv").read_text().splitlines())
    assert [(cell["data"][:4], cell["method"], cell["seeds"]) for cell in cells] == [
        *[("57fd", "umauc", "2"), ("57fd", "dllp", "1"), ("dfb7", "umauc", "1")]
    ]


def test_a_run_on_bags_that_have_since_been_mended_is_neither_reused_nor_pooled():
    assert train(*SETTINGS, "method=dllp", "selection=held_out", "seed=1").code == 0
    assert umauc("compare", "runs", SECOND / "runs.csv", "--where=method=dllp").code == 0
    cells = csv.DictReader(Path("comparison/comparison.csv").read_text().splitlines())
    assert sorted(("revision=2" in cell["other_settings"], cell["seeds"]) for cell in cells) == [
        (False, "1"),
        (True, "1"),
    ]


@pytest.mark.parametrize(
    ("settings", "is_revised"),
    [
        ("method=umauc_plus prior=none", True),
        ("method=llp_vat dataset=natural", True),
        ("method=llp_vat selection=held_out", False),
        ("method=supervised prior=none selection=held_out", False),
    ],
)
def test_only_bags_that_counted_labels_or_merged_ties_were_mended(settings, is_revised):
    assert ("revision" in plain_config(settings.split())) == is_revised


def test_a_run_whose_trainer_setting_was_ignored_neither_passes_for_it_nor_is_captioned_with_it():
    shutil.copytree(FIRST / "ignored_setting", "runs")
    assert umauc("compare", "runs").code == 0
    assert "gradient_clip_val" not in Path("comparison/comparison.csv").read_text()
    assert "Starting" in train("backbone=linear", "epochs=1", "+trainer.gradient_clip_val=0.01").text
    assert len(run_folders()) == 2
