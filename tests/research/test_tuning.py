"""Tuning, through the real command."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf

from helpers import ROOT, assert_refused, compile_latex, records, run_folders, train, umauc
from umauc_lightning.methods.catalogue import BUILT_IN, build_method
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run
from umauc_lightning.research.records.identity import dotted
from umauc_lightning.research.tune import draw_trials

QUICK = ["backbone=linear", "epochs=2", "seed=0"]
ONLY_LR = ["search.method.gamma=null", "search.method.margin=null"]


def searching(values):
    return [f"search.method.lr='{values}'", *ONLY_LR]


def trials(method=None):
    return [one for one in records("runs/trials") if method in (None, one["config"]["method"]["name"])]


@pytest.mark.release
def test_a_new_method_goes_from_its_file_to_a_tuned_latex_table(files_of_the_docs):
    command = ["--config-dir=my_conf", "tune=label_free", "method=rank_regression,umauc", *QUICK, "seed=0,1"]
    result = train(*command, "tune.trials=2")
    assert result.code == 0, result.text
    for method in ("rank_regression", "umauc"):
        assert [(one["config"]["seed"], one["test_auc"]) for one in trials(method)] == [(100, None)] * 2
        best = max(trials(method), key=lambda one: one["held_out_bag_order_auc"])["config"]["method"]
        finals = [one for one in records() if one["config"]["method"] == best]
        assert [one["config"]["seed"] for one in finals] == [0, 1]
        assert "held_out_bag_order_auc" not in finals[0]  # They train on all the rows.
        assert f"{(finals[0]['test_auc'] + finals[1]['test_auc']) / 2:.4f} ± " in result.text
    assert umauc("compare", "runs", "--name=rank_regression=Ours").code == 0
    latex = Path("comparison/comparison.tex").read_text()
    assert r"U$^m$-AUC\textsuperscript{a} & Ours\textsuperscript{b}" in latex
    assert "tuned.rule=label\\_free, tuned.trials=2" in latex
    assert latex.count(r"\textbf") == 1
    compile_latex(latex)
    umauc("report", "runs")
    assert "of 2 " in umauc("compare", "report/runs.csv").text  # The rows alone still pair up.
    one = [*command, "method=rank_regression", "seed=0"]
    assert train(*one, "tune.trials=2").text.count(" 0 to launch") == 2
    assert "2 finished, 0 running elsewhere, 1 to launch" in train(*one, "tune.trials=3").text


def test_only_the_oracles_rule_hears_the_validation_labels(monkeypatch):
    def with_reversed_validation_labels(config, gpu):
        plan = plan_run(config, gpu)
        return replace(plan, simulation=replace(plan.simulation, test_labels=~plan.simulation.test_labels))

    monkeypatch.setattr("umauc_lightning.research.run.plan_run", with_reversed_validation_labels)
    command = [*QUICK, *searching("choice(1e-6, 1)"), "tune.trials=4"]
    assert train("tune=label_free", *command).code == 0
    assert "2 finished, 0 running elsewhere, 0 to launch" in train("tune=validation_labels", *command).text
    chosen = {one["config"]["tuned"]["rule"]: one["config"]["method"]["lr"] for one in records()}
    assert chosen == {"label_free": 1, "validation_labels": 1e-6}
    assert "Um-AUC (oracle tuning)" in umauc("compare", "runs").text


@pytest.mark.release
def test_a_diverged_trial_ends_nothing_and_is_not_run_again():
    command = ["tune=label_free", *QUICK, *searching("choice(0.1, 1e30)"), "tune.trials=4"]
    result = train(*command)
    assert result.code == 0, result.text
    assert sorted(one["status"] for one in trials()) == ["failed", "finished"]
    assert records()[0]["config"]["method"]["lr"] == 0.1
    assert train(*command).text.count(" 0 to launch") == 2
    assert "failed" not in umauc("compare", "runs").text


@pytest.mark.release
@pytest.mark.parametrize(("values", "cause"), [("choice(1e30)", "trials diverged"), ("choice(0.1, -1)", "-1")])
def test_a_method_without_its_whole_budget_gets_no_result_and_the_others_do(values, cause):
    Path("my_conf/search").mkdir(parents=True)
    Path("my_conf/method").mkdir()
    Path("my_conf/method/mine.yaml").write_text("_target_: umauc_lightning.methods.umauc.UmAUC\nlr: 0.1")
    Path("my_conf/search/mine.yaml").write_text(json.dumps({"method": {"lr": values}}))
    result = train("--config-dir=my_conf", "tune=label_free", "method=mine,dllp", *QUICK, "tune.trials=2")
    assert result.code == 1
    assert cause in result.text.partition("no result yet")[2]
    assert ("See runs/trials/digits-" in result.text) == (cause == "-1")
    assert [one["config"]["method"]["name"] for one in records()] == ["dllp"]


@pytest.mark.release
def test_a_setting_on_the_command_line_is_not_searched_and_any_launcher_will_do():
    parallel = ["launcher=parallel", "hydra.launcher.n_jobs=1", "output_dir='my runs'"]
    assert train("tune=label_free", *QUICK, "method.lr=0.3", "tune.trials=2", *parallel).code == 0
    tried = [one["config"]["method"] for one in records("my runs/trials")]
    assert ({one["lr"] for one in tried}, len({one["gamma"] for one in tried})) == ({0.3}, 2)
    assert len(run_folders("my runs")) == 1


@pytest.mark.release
@pytest.mark.parametrize("method", BUILT_IN)
def test_each_method_takes_what_its_space_gives(method):
    drawn = draw_trials(dotted(plain_config([f"method={method}"])["search"]), 20)
    assert len(drawn) == 20
    for trial in drawn:
        assert isinstance(build_method({"name": method, **OmegaConf.from_dotlist(list(trial)).method}), torch.nn.Module)


def test_trials_cover_a_space_evenly():
    space = {"a": "tag(log, interval(1e-4, 1))", "b": "int(interval(0, 10))", "c": "range(1, 4)"}
    a, b, c = zip(*([float(part[2:]) for part in trial] for trial in draw_trials(space, 32)), strict=True)
    assert sum(value < 0.01 for value in a) == 16
    assert (set(b), set(c)) == (set(range(11)), {1, 2, 3})


@pytest.mark.release
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tune.trials=0"], "tune.trials"),
        (["+tune.trails=3"], "tune.trails: Extra"),
        (["tune.rule=test"], "tune.rule: Input should be 'label_free'"),
        (["seed=0,100"], "fresh ones"),
        (["score_on=validation"], "Leave out score_on"),
        (["method=umauc,auto"], "has no search space"),
        (["method.lr=1", *ONLY_LR], "nothing is left to tune"),
        (searching("between(0, 1)"), "search.method.lr must be"),
        (searching("tag(log, interval(0, 1))"), "above 0"),
    ],
)
def test_tuning_that_cannot_work_is_refused_before_any_trial(arguments, cause):
    assert_refused(train("tune=label_free", "seed=0", *arguments), cause)
    assert not trials()


def test_a_search_space_without_tuning_is_refused():
    assert_refused(train(*ONLY_LR), "Add tune=label_free")


@pytest.mark.release
def test_the_optuna_command_in_the_docs_outlives_a_diverged_trial():
    command = re.search(
        r"train (--multirun hydra/sweeper=optuna.*?)\n```", (ROOT / "docs/researcher.md").read_text(), re.S
    )[1]
    arguments = [part for part in command.split() if part != "\\" and "method.lr" not in part]
    result = train(*arguments, *QUICK[:2], "method.lr=choice(1e30,1e-6,1)", "hydra.sweeper.n_trials=8")
    assert result.code == 0, result.text
    assert sorted(one["status"] for one in records()) == ["failed", "finished", "finished"]
    (found,) = Path("runs/.sweeps").glob("*/optimization_results.yaml")
    assert OmegaConf.load(found).best_value == max(one.get("validation_auc", 0) for one in records())


@pytest.mark.release
def test_a_second_optuna_sweep_adds_to_the_stored_study():
    import optuna

    storage = "sqlite:///study.db"
    sweeper = ["hydra/sweeper=optuna", f"hydra.sweeper.storage={storage}", "hydra.sweeper.study_name=lr"]
    for _ in range(2):
        result = train(
            "-m", *sweeper, "hydra.sweeper.n_trials=1", "method.lr=choice(0.1)", "backbone=linear", "epochs=1"
        )
        assert result.code == 0, result.text
    assert [trial.state.name for trial in optuna.load_study("lr", storage).trials] == ["COMPLETE"] * 2
