"""``multiclass=true``, clustered bags and selection by whole bags, through the commands."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from helpers import assert_refused, interrupt_after, metrics, records, run_folders, train, umauc, weights
from umauc_lightning import load
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run
from umauc_lightning.research.records.identity import run_name

BAGS = ["multiclass=true", "prior=none", "bag_size=32"]
QUICK = ["backbone=linear", "augment=none", "epochs=3", "batch_size=64", "method.lr=0.03"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    result = train("-m", *BAGS, "method=counts,dllp", *QUICK, f"output_dir={folder}")
    assert result.code == 0, result.text
    return folder


def simulation(*settings):
    return plan_run(plain_config(settings)).simulation


def compared(*arguments):
    result = umauc("compare", *arguments)
    assert result.code == 0, result.text
    return pd.read_csv("comparison/comparison.csv").set_index("method")


def test_the_record_is_of_the_saved_models_classes(runs, images):
    record, model = records(runs)[0], load(run_folders(runs)[0] / "model")
    probabilities = model.predict_proba(images.x_test)
    assert record["test_accuracy"] == (model.predict(images.x_test) == images.y_test).mean() > 0.85
    assert record["test_auc"] == pytest.approx(roc_auc_score(images.y_test, probabilities, multi_class="ovr"))
    assert float(metrics(runs)[-1]["test_accuracy"]) == record["test_accuracy"]


def test_predict_writes_the_class_and_the_commands_for_one_outcome_refuse(runs, images):
    model = run_folders(runs)[0] / "model"
    np.savez("new.npz", x=images.x_test, y=images.y_test % 2)
    assert umauc("predict", model, "new.npz", "--probability").code == 0
    written = pd.read_csv("scores.csv")
    assert (written["class"] == load(model).predict(images.x_test)).all()
    np.testing.assert_allclose(written.probability, load(model).predict_proba(images.x_test).max(1), rtol=1e-5)
    assert_refused(umauc("evaluate", model, "new.npz", "--label=y", "--positive=1"), "has 10 classes")


def test_the_oracle_names_the_classes_that_no_bag_drew():
    assert_refused(train("multiclass=true", "method=supervised", "n=6", "m=2"), "No bag has drawn", "Raise n")


def test_accuracy_is_compared_from_folders_and_from_their_ledger(runs):
    assert umauc("report", runs).code == 0
    for source in (runs, "report/runs.csv"):
        means = compared(source, "--metric=test_accuracy")["mean"]
        assert means[["counts", "dllp"]].tolist() == pytest.approx(
            [one["test_accuracy"] for one in records(runs)], 1e-4
        )


def test_any_logged_metric_is_compared_once_its_better_end_is_named(runs):
    assert_refused(umauc("compare", runs, "--metric=loss"), "--best lowest")
    assert_refused(umauc("compare", runs, "--metric=lost"), "target_confidence")
    cells = compared(runs, "--metric=loss", "--best=lowest")
    assert cells["mean"]["counts"] == pytest.approx(float(metrics(runs)[-1]["loss"]), abs=1e-4)
    assert cells.best.tolist() == (cells["mean"] == cells["mean"].min()).tolist()
    assert compared(runs, "--metric=target_confidence", "--best=highest").index.tolist() == ["counts"]


def test_the_report_sets_no_binary_figure_of_the_paper_beside_ten_classes():
    header = "dataset,prior,m,imbalance,method,backbone,epochs,seed,test_auc,variant"
    Path("runs.csv").write_text(f"{header}\nkmnist,uniform,50,none,umauc,mlp,150,0,0.99,multiclass=true")
    assert umauc("report", "runs.csv").code == 0
    with Path("report/table1.csv").open(encoding="utf-8-sig") as file:
        assert [(row["mean_auc"], row["paper_auc"]) for row in csv.DictReader(file)] == [("0.99", "")]


def test_class_ids_need_not_count_from_zero(npz, images):
    file = npz(y_train=images.y_train % 3 * 5 + 1, y_test=images.y_test % 3 * 5 + 1)
    assert (
        train("multiclass=true", f"dataset.file={file}", "method=supervised", "backbone=linear", "epochs=2").code == 0
    )
    predicted = load(run_folders()[0] / "model").predict(images.x_test)
    assert set(predicted) == {1, 6, 11}
    assert records()[0]["test_accuracy"] == (predicted == images.y_test % 3 * 5 + 1).mean()


def test_false_is_the_default_run():
    names = [run_name(plain_config(one), "") for one in ([], ["multiclass=false"], ["multiclass=true"])]
    assert names[0] == names[1] != names[2]


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ("method=um_ssc", "method=um_ssc cannot learn several classes"),
        ("method=llp_vat_star", "method=llp_vat_star cannot"),
        ("m=2 prior.values=[0.2,0.8]", "lists of 10 proportions"),
        (f"m=2 prior.values={json.dumps([[0.1] * 10, [0.2] * 10], separators=(',', ':'))}", "must sum to 1"),
        ("prior=evenly_spread", "prior=evenly_spread"),
        ("dataset.positives=[1]", "every class"),
        ("swaps=1", "swaps"),
        ("method=dllp selection=held_out_bags m=3", "at least 4 bags"),
        ("multiclass=no", "true or false"),
        ("selection=held_out_bags", "method=umauc is given no proportions"),
    ],
)
def test_what_cannot_apply_is_refused_up_front(settings, phrase):
    assert_refused(train("multiclass=true", *settings.split()), phrase)
    assert not Path("runs").exists()


def test_bags_follow_their_priors_and_an_order_shows_only_ranks(images):
    simulated = simulation("multiclass=true", "m=5", "n=5000")
    counted = np.eye(10)[images.y_train[simulated.drawn.source]].reshape(5, -1, 10).mean(1)
    np.testing.assert_allclose(simulated.proportions(), counted, atol=1e-6)
    np.testing.assert_allclose(simulated.true_priors, counted, atol=0.05)
    assert simulated.told("order")[1] is None
    assert (simulated.order("order") == simulated.true_priors.argsort(0).argsort(0) - 4).all()


def test_clustered_bags_part_the_samples_by_their_features_and_not_their_labels(npz, images):
    clustered, random = (simulation(*BAGS, f"prior={prior}") for prior in ("clustered", "none"))
    assert clustered.drawn.sizes.tolist() == [32] * 42
    assert len(clustered.drawn.source.unique()) == 32 * 42
    assert clustered.proportions().amax(1).mean() > 2 * random.proportions().amax(1).mean()
    relabelled = simulation(*BAGS, "prior=clustered", f"dataset.file={npz(y_train=np.roll(images.y_train, 1))}")
    assert sorted(relabelled.drawn.source.view(-1, 32).tolist()) == sorted(clustered.drawn.source.view(-1, 32).tolist())


@pytest.mark.parametrize(
    "settings",
    [
        "selection=held_out_bags prior=none m=10",
        "selection=held_out_bags prior=biased m=50",
        "selection=held_out prior=none m=10 multiclass=true",
    ],
)
def test_held_out_bags_keep_all_their_rows_and_so_their_proportions(settings):
    simulated = simulation("method=counts", *settings.split())
    bags, proportions = simulated.told("proportions")
    held = bags.split(bags.reserved).held_out
    for bag in held.bag.unique():
        assert (held.bag == bag).sum() == bags.sizes[bag]
        torch.testing.assert_close(simulated.labels[held.source[held.bag == bag]].float().mean(0), proportions[bag])


def test_a_run_resumes_with_its_targets_and_its_choice_by_held_out_bags():
    settings = [*BAGS, *QUICK, "method=counts", "selection=held_out_bags"]
    interrupt_after(2, settings)
    assert train(*settings).code == train(*settings, "output_dir=unbroken").code == 0
    assert weights() == weights("unbroken")
    errors = [float(row["held_out_proportion_error"]) for row in metrics()]
    assert 0 < errors[-1] < errors[0] < 0.5
    targets = torch.load(run_folders()[0] / "last.ckpt")["state_dict"]["method.targets"]
    assert targets.shape == (38 * 32, 10)


@pytest.mark.cuda
@pytest.mark.parametrize("method", ["counts", "dllp", "llp_vat", "umauc", "supervised"])
def test_ten_classes_are_learnt_on_a_gpu(method):
    result = train("multiclass=true", f"method={method}", "bag_size=16", "epochs=30", "selection=held_out")
    assert result.code == 0, result.text
    assert records()[0]["device"] != "cpu"
    assert records()[0]["test_accuracy"] > 0.5
