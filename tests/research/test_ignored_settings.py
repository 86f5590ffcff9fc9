"""A setting is applied or refused."""

from pathlib import Path

import pytest

from helpers import assert_refused, records, train

QUICK = ["backbone=linear", "epochs=1"]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("dataset.positives=[3,55]", "55"),
        ("dataset.positives=[3,five]", "five"),
        ("+epoch=3", "Did you mean epochs?"),
        ("-m seed=0,1 +note=mine", "`note`"),
        ("+augment.rotate=5", "`augment.rotate`"),
        ("+logger.project=x", "`logger.project`"),
        ("+slurm.partition=gpu", "`slurm`"),
        ("launcher=slurm +slurm.qos=long", "`slurm.qos`"),
        ("dataset=gaussians dataset.file=mine.npz dataset.distance=3", "those of dataset.file"),
        ("dataset=natural method=counts method.neighbours=3", "no neighbours"),
        ("m=2 prior.values=[0.8,0.3] prior.a=3", "prior.values gives"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(arguments, phrase):
    assert_refused(train(*arguments.split()), phrase)
    assert not records()


@pytest.mark.release
@pytest.mark.parametrize("spelling", ["${rate}", "${oc.select:'rate',1}"])
def test_a_key_that_an_interpolation_reads_is_in_use(spelling):
    assert train(*QUICK, "+rate=0.2", f'method.lr="{spelling}"', "launcher=parallel").code == 0
    assert records()[0]["config"]["method"]["lr"] == 0.2


@pytest.mark.release
@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("method/umauc.yaml", ""),
        ("method/umauc.yaml", "-m method=umauc_pairwise"),
        ("prior/biased.yaml", "prior=biased"),
        ("search/umauc.yaml", "tune=label_free tune.trials=1"),
        ("config.yaml", ""),
    ],
)
def test_a_users_file_that_a_built_in_one_hides_is_refused(file, arguments):
    Path("mine", file).parent.mkdir(parents=True)
    Path("mine", file).write_text("lr: 0.5")
    assert_refused(train("--config-dir=mine", *arguments.split(), *QUICK), f"mine/{file}", "same name")


@pytest.mark.release
def test_a_hidden_file_stops_no_run_that_does_not_choose_it():
    for file in ("method/dllp.yaml", "search/umauc.yaml"):
        Path("mine", file).parent.mkdir(parents=True)
        Path("mine", file).write_text("lr: 0.5")
    assert train("--config-dir=mine", *QUICK).code == 0
