"""`UmAUCRanker` as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from umauc_lightning import InputError, UmAUCRanker, load
from umauc_lightning.analyst.example import example_tables
from umauc_lightning.methods.dllp import DLLP
from umauc_lightning.methods.llp_vat import LLPVATStar
from umauc_lightning.methods.supervised import Supervised


@parametrize_with_checks([UmAUCRanker(epochs=1, random_state=0)])
@pytest.mark.filterwarnings("ignore:The column")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(0)
    rate = rng.choice([0.1, 0.4, 0.8], 3_000)
    hidden = rng.random(3_000) < rate
    return rng.normal(1.5 * hidden[:, None], 1, (3_000, 4)), rate, hidden


def test_a_data_frame_is_screened_saved_and_matched_by_name():
    tables = example_tables(3_000)
    people, audited = tables["people"], tables["audited"]
    standing = people["county"].map(tables["counties"].set_index("county")["rate"])
    with pytest.warns(UserWarning, match="left out"):
        ranker = UmAUCRanker(random_state=0).fit(people, standing)
    assert set(ranker.left_out_) == {"person", "county"}
    scores = ranker.decision_function(audited.iloc[:, ::-1])
    assert roc_auc_score(audited["outcome"] == "yes", scores) > 0.84
    ranker.save("model")
    for copy in (load("model"), pickle.loads(pickle.dumps(ranker))):
        np.testing.assert_array_equal(copy.decision_function(audited), scores)
    with pytest.raises(InputError, match="overwrite=True"):
        ranker.save("model")


def test_only_the_order_of_y_counts(mixture):
    x, rate, _ = mixture
    ranker = UmAUCRanker(random_state=0)
    np.testing.assert_array_equal(ranker.fit(x, rate).predict(x), clone(ranker).fit(x, np.exp(9 * rate)).predict(x))


def test_umauc_plus_recovers_the_priors_of_a_true_mixture(mixture):
    x, rate, hidden = mixture
    ranker = UmAUCRanker("umauc_plus", epochs=25, random_state=0).fit(x, rate)
    np.testing.assert_allclose(ranker.estimated_priors_, [0.8, 0.4, 0.1], atol=0.08)
    assert np.mean((ranker.predict_proba(x)[:, 1] > 0.5) == hidden) > 0.9


def test_in_a_pipeline_under_grid_search(mixture):
    x, rate, hidden = mixture
    pipeline = make_pipeline(StandardScaler(), UmAUCRanker(epochs=4, random_state=0))
    search = GridSearchCV(pipeline, {"umaucranker__rates": [False, True]}, cv=KFold(2)).fit(x, rate)
    assert search.best_score_ > 0.65
    assert roc_auc_score(hidden, search.decision_function(x)) > 0.95


@pytest.mark.parametrize(
    ("y", "phrase"), [(["a", "b"] * 20, "not group names"), ([1] * 40, "one value"), ([1, np.nan] * 20, "NaN")]
)
def test_a_bad_y_is_explained(y, phrase):
    with pytest.raises(InputError, match=phrase):
        UmAUCRanker().fit(np.zeros((40, 2)), y)


def test_priors_of_bags_that_do_not_differ_come_with_a_warning():
    x = np.random.default_rng(0).normal(size=(600, 3))
    with pytest.warns(UserWarning, match="estimated rates"):
        ranker = UmAUCRanker("umauc_plus", epochs=2, random_state=0).fit(x, np.arange(600) % 3)
    assert ranker.summary_["verdict"] == "no_signal"


def test_a_method_of_ones_own_is_trained_and_gets_rates_only_if_they_are_given(mixture):
    x, rate, hidden = mixture
    method = DLLP(lr=0.01)
    ranker = clone(UmAUCRanker(method, rates=True, epochs=3, random_state=0)).fit(x, rate)
    assert (ranker.method_, ranker.summary_["verdict"]) == ("DLLP", "signal")
    assert roc_auc_score(hidden, ranker.predict_proba(x)[:, 1]) > 0.95
    ranker.save("model")
    assert load("model").method == "DLLP"
    with pytest.raises(InputError, match="DLLP needs the groups' rates"):
        UmAUCRanker(method).fit(x, rate)
    with pytest.raises(InputError, match="every row's true label"):
        UmAUCRanker(Supervised(), rates=True).fit(x, rate)


def test_a_method_that_perturbs_its_input_meets_one_hot_columns_and_not_codes(mixture):
    x, rate, hidden = mixture
    table = pd.DataFrame({"level": np.where(x[:, 0] > 0.75, "high", "low"), "other": x[:, 1]})
    ranker = UmAUCRanker(LLPVATStar(lr=0.01), epochs=3, random_state=0).fit(table, rate)
    assert roc_auc_score(hidden, ranker.decision_function(table)) > 0.8
