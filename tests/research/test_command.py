import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from helpers import SMALL, assert_refused, process, records, run_folders, train, weights
from umauc_lightning import InputError, load
from umauc_lightning.research.adapter.learners import LEARNERS
from umauc_lightning.research.configs import CONF_DIR


def options(*groups):
    """Those that suit the digits as they are. test_sources.py has the others."""
    paths = [path for group in groups for path in sorted((CONF_DIR / group).glob("*.yaml"))]
    return [f"{path.parent.name}={path.stem}" for path in paths if path.stem not in (*LEARNERS, "the_learners", "timm")]


def test_a_run_leaves_its_record_metrics_and_a_model_that_scores(images):
    result = train("epochs=10", "m=4")
    (folder,), (record,) = run_folders(), records()
    assert f"Test AUC {record['test_auc']:.4f}" in result.text
    assert (record["format_version"], record["status"], record["config"]["m"]) == (1, "finished", 4)
    assert record["bags"]["priors"] == sorted(record["bags"]["priors"], reverse=True)
    assert record["bags"]["sizes"] == [337] * 4
    assert record["train_seconds"] > 0
    assert len((folder / "metrics.csv").read_text().splitlines()) == 11
    scores = load(folder / "model").decision_function(images.x_test[..., 0])
    assert roc_auc_score(images.y_test % 2, scores) == pytest.approx(record["test_auc"])
    assert record["test_auc"] > 0.9
    assert [path.name for path in Path().iterdir()] == ["runs"]


@pytest.mark.release
def test_every_method_learns_from_the_same_bags():
    for method in options("method"):
        faster = ["method.lr=3e-3"] * ("ssc" in method or "vat" in method or "easy" in method)
        assert train(method, "epochs=12", "backbone.width=64", "backbone.depth=2", *faster).code == 0
    assert len({record["bags"]["digest"] for record in records()}) == 1
    assert {record["config"]["method"]["name"] for record in records() if record["test_auc"] < 0.9} == set()
    assert [record["config"]["method"]["name"] for record in records() if record["oracle"]] == ["supervised"]
    assert [len(record["estimated_priors"]) for record in records() if "estimated_priors" in record] == [10]


@pytest.mark.release
def test_every_config_trains():
    """Each run takes another choice from every group."""
    groups = [options(group) for group in ("prior", "imbalance", "backbone", "augment", "selection")]
    for turn, more in enumerate(["m=2", "m=10", "average=1", "m=300", "swaps=3", "m=20", "m=5"]):
        choices = [group[turn % len(group)] for group in groups]
        method = "method=counts" if "selection=held_out_bags" in choices else "method=umauc"
        result = train(*choices, method, more, "n=300", "epochs=1")
        assert result.code == 0, result.text
    assert turn + 1 >= max(map(len, groups))


@pytest.mark.parametrize("method", ["umauc", "umauc_plus"])
def test_shuffled_test_labels_change_no_weight(method, images, npz):
    shuffled = npz("shuffled.npz", y_test=np.random.default_rng(0).permutation(images.y_test))
    for name, file in (("true", npz()), ("shuffled", shuffled)):
        assert train(f"method={method}", "epochs=4", *SMALL, f"dataset.file={file}", f"output_dir=by_{name}").code == 0
    assert weights("by_true") == weights("by_shuffled")
    assert records("by_true")[0]["test_auc"] != records("by_shuffled")[0]["test_auc"]


def test_a_finished_run_is_skipped_and_other_settings_or_data_make_another(npz, images):
    Path("elsewhere").mkdir()
    command = ["epochs=1", *SMALL, f"dataset.file={npz()}"]
    train(*command)
    assert "skipped" in train(*command, "threads=1", "progress=false", "method.margin=4.0").text
    assert "skipped" in train("epochs=1", *SMALL, f"dataset.file={npz('elsewhere/digits.npz')}").text
    train(*command, "method.lr=0.2")
    npz(x_train=images.x_train[::-1])
    train(*command)
    assert len(run_folders()) == 3


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("m=1", "m must be a whole number, at least 2"),
        ("m=2.5", "m must be"),
        ("m=2000", "more bags than the 1347"),
        ("imbalance=size_reduction imbalance.tau=0", "tau must be a number in (0, 1]"),
        ("imbalance=size_reduction imbalance.tau=1.5", "tau"),
        ("m=2 prior.values=[0.5,0.5]", "priors are equal"),
        ("prior.values=[0.9,0.1]", "m = 10 priors"),
        ("epochs=0", "epochs"),
        ("devices=0", "devices must be a whole number"),
        ("threads=0", "threads must be a whole number"),
        ("selection=held_out selection.share=0", "selection.share must be a number in (0, 0.5]"),
        ("augment=affine augment.flip=no", "augment.flip must be true or false"),
        ("progress=no", "progress must be true or false"),
        ("seed=-1", "seed"),
        ("swaps=46", "45 pairs"),
        ("method.lr=-1", "method.lr"),
        ("method.stages=0.5", "as in [0.5]"),
        ("output_dir=null", "must name a folder"),
        ("+method.speed=1", "'speed'. Its keys are lr, gamma"),
        ("method._target_=nowhere.Method", "nowhere"),
        ("backbone.width=0", "backbone.width"),
        ("dataset.positives=[77]", "positives and negatives"),
        ("dataset.file=absent.npz", "absent.npz"),
        ("dataset.file=cut.npz", "truncated"),
        ("output_dir=cut.npz/runs", "Cannot write"),
    ],
)
def test_bad_input_gets_a_short_message_and_no_run(arguments, phrase, npz):
    Path("cut.npz").write_bytes(npz().read_bytes()[:5000])
    result = train(*arguments.split())
    assert_refused(result, phrase)
    assert len(result.text) < 300
    assert not run_folders()


def test_divergence_and_collapse_are_recorded_as_failed(npz, images):
    blank = npz(x_train=np.zeros_like(images.x_train))
    for word, setting in (("diverged", "method.lr=1e12"), ("collapsed", f"dataset.file={blank}")):
        result = train(setting, "epochs=3", *SMALL, f"output_dir={word}")
        (record,) = records(word)
        assert (result.code, record["status"], record["test_auc"]) == (1, "failed", None)
        assert f"Error: Training {word}" in result.text
        assert not (run_folders(word)[0] / "model").exists()


def test_a_method_backbone_and_data_set_from_outside_the_package():
    for group, target in (("method", "RankRegression"), ("backbone", "RowMeans"), ("dataset", "stripes")):
        Path("mine", group).mkdir(parents=True)
        Path("mine", group, "own.yaml").write_text(f"_target_: plugins.{target}\n")
    result = train("--config-dir", "mine", "method=own", "backbone=own", "dataset=own", "epochs=60")
    assert result.code == 0, result.text
    (folder,) = run_folders()
    assert folder.name.startswith("own-uniform-m10-own-seed0")
    assert records()[0]["test_auc"] > 0.9
    assert load(folder / "model").decision_function(np.zeros((2, 6, 6), np.uint8)).shape == (2,)
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(sys.modules, "plugins")
        with pytest.raises(InputError, match="import plugins"):
            load(folder / "model")
        assert "plugins" not in sys.modules


@pytest.mark.release
def test_the_method_in_the_docs_works_and_can_take_a_teacher(files_of_the_docs):
    shutil.copytree(Path(__file__).with_name("mean_teacher"), Path.cwd(), dirs_exist_ok=True)
    result = train("--config-dir", "my_conf", "-m", "method=rank_regression,mean_teacher", "epochs=6", "batch_size=64")
    assert result.code == 0, result.text
    assert [record["test_auc"] > 0.9 for record in records()] == [True, True]
    teaching = ["--config-dir", "my_conf", "method=mean_teacher", "epochs=1", *SMALL]
    for weight in (0, 1):
        assert train(*teaching, f"method.weight={weight}", f"output_dir=weight{weight}").code == 0
    assert weights("weight0") != weights("weight1")
    assert_refused(train(*teaching, "augment=none"), "needs two views")
    assert_refused(train(*teaching, "average=0"), "needs a teacher")


@pytest.mark.release
def test_help_and_reports_import_no_torch(swept):
    script = f"""
import sys, umauc_lightning.train
from umauc_lightning.cli.main import app
for arguments in (["--help"], ["fit", "--help"], ["status", r"{swept}", "--experiment=smoke"], ["report", r"{swept}"]):
    app(arguments, standalone_mode=False)
assert "torch" not in sys.modules
"""
    result = process(sys.executable, "-c", script)
    assert result.code == 0, result.text
    assert "predict" in result.text


@pytest.mark.release
@pytest.mark.parametrize("swaps", [0, 8])
def test_umauc_plus_warns_of_a_wrong_order_and_names_a_pair_that_is_wrong(swaps):
    train("method=umauc_plus", "dataset=gaussians", "dataset.rows=5000", "epochs=4", "method.lr=0.03", f"swaps={swaps}")
    (record,) = records()
    named = re.search(r"disagree: bag (\d+) stands above bag (\d+)", record.get("warning", ""))
    assert bool(named) == bool(swaps)
    if named:
        higher, lower = (record["bags"]["priors"][record["bags"]["given_order"][int(n) - 1]] for n in named.groups())
        assert higher < lower
