"""`umauc evaluate`."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from towns import FRESH, ILL, OUTCOMES, RATES, fit, page_text

from helpers import assert_refused, umauc
from umauc_lightning import __version__, load

IS_ILL = (FRESH["outcome"] == "yes").to_numpy()
PAGE = "evaluation/evaluation.html"


def run(model, rows, *flags):
    rows.to_csv("checked.csv", index=False)
    return umauc("evaluate", model, "checked.csv", *OUTCOMES, *flags)


def evaluate(*arguments):
    result = run(*arguments)
    assert result.code == 0, result.text
    return json.loads(Path("evaluation/evaluation.json").read_text(encoding="utf-8"))


def test_the_groups_rates_are_judged_only_where_they_are_known():
    known = RATES.sort_values()[:-8]
    baseline = evaluate(fit(".", "--of=1", "--drop-unmatched", rates=known), FRESH)["baselines"][0]
    rates = FRESH["town"].map(known)
    assert baseline["auc"] == pytest.approx(roc_auc_score(IS_ILL[rates.notna()], rates.dropna()))


def test_a_good_score_is_set_beside_simpler_rankings_and_endorsed(rates_model):
    found, scores = (
        evaluate(rates_model, FRESH, "--group=town"),
        load(rates_model).decision_function(FRESH, FRESH["town"]),
    )
    assert found["auc"] == pytest.approx(roc_auc_score(IS_ILL, scores))
    assert found["lift"][2]["lift"] == pytest.approx(IS_ILL[np.argsort(-scores)[:300]].mean() / IS_ILL.mean(), rel=0.01)
    assert {baseline["name"]: baseline["auc"] for baseline in found["baselines"]} == {
        "the group's rate alone": pytest.approx(roc_auc_score(IS_ILL, FRESH["town"].map(RATES))),
        "the best single column, 'bmi'": pytest.approx(roc_auc_score(IS_ILL, FRESH["bmi"]), abs=0.002),
    }
    assert 0.7 < found["auc_within_groups"]["value"] < found["auc"]
    assert found["verdict"] == "use"
    assert (
        f"Outcome: asthma. From checked.csv, model. Made on {date.today()} by umauc-lightning {__version__}"
        in page_text(PAGE)
    )
    assert Path("evaluation/roc.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_that_only_ranks_is_not_judged_as_probabilities(order_model):
    found = evaluate(order_model, FRESH, "--group=town", "--by=smoker")
    assert (found["verdict"], found["baselines"][0]["name"]) == ("use", "the group's place in the order alone")
    assert "predict" not in page_text(PAGE).lower()


@pytest.mark.parametrize(
    ("cause", "verdict", "words"),
    [
        (FRESH["town"].map(RATES), "beaten", "Let the groups’ known rates count"),
        (FRESH["age"], "beaten", "a simpler ranking does better"),
        (-FRESH["age"], "reversed", "worse than chance"),
        (FRESH["person"].astype(int) % 2, "chance", "no better than chance"),
    ],
)
def test_a_score_that_a_simpler_ranking_beats_is_not_endorsed(rates_model, cause, verdict, words):
    found = evaluate(rates_model, FRESH.assign(outcome=np.where(cause > cause.mean(), "yes", "no")))
    assert found["verdict"] == verdict
    assert words in page_text(PAGE)


def test_a_lead_that_could_be_luck_is_not_endorsed(rates_model):
    found = evaluate(rates_model, FRESH[60:120])
    assert all(found["auc"] > baseline["auc"] for baseline in found["baselines"])
    assert found["interval"][0] > 0.5
    assert found["verdict"] == "no_better"


def test_the_top_of_the_list_is_judged_by_its_rate(rates_model, order_model):
    top = FRESH.iloc[np.argsort(-load(rates_model).decision_function(FRESH))[:200]]
    found = evaluate(rates_model, top)
    assert (found["verdict"], found["lift"]) == ("top_is_richer", [])
    assert found["picked"]["overall_rate"] == pytest.approx(ILL.mean())
    assert "Do not use" not in page_text(PAGE)
    assert evaluate(order_model, top)["verdict"] == "picked"
    assert evaluate(rates_model, top, "--random")["picked"] is None


def test_weights_undo_the_oversampling_of_the_top(rates_model):
    scores = load(rates_model).decision_function(FRESH)
    weights = np.where(scores > np.quantile(scores, 0.9), 1, 20 * (np.arange(len(FRESH)) % 20 == 0))
    rows = FRESH.assign(w=weights)[weights > 0]
    assert evaluate(rates_model, rows)["picked"]
    found = evaluate(rates_model, rows, "--weight=w")
    assert found["picked"] is None
    assert found["auc"] == pytest.approx(roc_auc_score(IS_ILL, scores, sample_weight=weights))
    assert found["rate"]["value"] == pytest.approx(np.average(IS_ILL, weights=weights))
    assert_refused(run(rates_model, rows.assign(w=-1), "--weight=w"), "from 0 up")


def test_each_subgroup_gets_its_own_figures_unless_it_is_tiny(rates_model):
    rows = FRESH.assign(home=["Ann Ashby's boat"] * 3 + list(FRESH["home"][3:]))
    owners, renters = evaluate(rates_model, rows, "--by=home")["subgroups"]
    scores, rents = load(rates_model).decision_function(rows), (rows["home"] == "rents").to_numpy()
    assert renters["auc"]["value"] == pytest.approx(roc_auc_score(IS_ILL[rents], scores[rents]))
    assert renters["reached"]["value"] == pytest.approx(
        (scores > np.quantile(scores, 0.8))[rents & IS_ILL].mean(), abs=0.01
    )
    assert renters["predicted"] < renters["rate"]["low"], "the model never saw that renters are ill more often"
    assert owners["subgroup"] == "owns"
    assert "Ashby" not in page_text(PAGE)


def test_words_for_unknown_are_no_negatives(rates_model):
    found = evaluate(rates_model, FRESH.assign(outcome=["Pending"] * 20 + list(FRESH["outcome"][20:])))
    assert found["rows"] == len(FRESH) - 20
    assert "'pending' are taken to mean unknown" in page_text(PAGE)


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--by=hom", "Did you mean 'home'"), ("--weight=w", "no column 'w'"), ("--positive=ill", "'no', 'yes'")],
)
def test_a_wrong_flag_is_named(rates_model, flag, words):
    assert_refused(run(rates_model, FRESH, flag), words)
    assert not Path("evaluation").exists()
