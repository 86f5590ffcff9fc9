"""When `auto` takes a network, and how one is checked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from umauc_lightning import UmAUCRanker, load

pytestmark = pytest.mark.filterwarnings("ignore:The column")


def crossed(groups, rows=3_000):
    """Positives are the rows whose two columns have the same sign, which no additive model can tell."""
    rng = np.random.default_rng(0)
    group = rng.integers(groups, size=rows)
    positive, (a, b) = rng.random(rows) < (group + 0.5) / groups, rng.normal(size=(2, rows))
    return pd.DataFrame({"a": a, "b": np.abs(b) * np.sign(a) * np.where(positive, 1, -1)}), group, positive


@pytest.mark.parametrize(("groups", "test"), [(4, "rows"), (16, "groups")])
def test_a_signal_that_only_a_network_finds_is_learnt_tested_and_saved(groups, test):
    x, group, positive = crossed(groups)
    ranker = UmAUCRanker(epochs=10, random_state=0).fit(x, group)
    summary = ranker.summary_
    assert (summary["network"], summary["verdict"], summary["test"]) == ("a two-layer network", "signal", test)
    ranker.save("model")
    assert roc_auc_score(positive, load("model").decision_function(x)) > 0.95


def test_a_network_is_not_shown_a_column_that_describes_groups():
    x, group, positive = crossed(16)
    ranker = UmAUCRanker(epochs=10, random_state=0).fit(x.assign(figure=group), group)
    assert (ranker.summary_["network"], ranker.left_out_) == ("a two-layer network", {})
    scores = [ranker.model_.inputs(ranker.model_.encode(x.assign(figure=figure)))[:, 0] for figure in (3, 12)]
    np.testing.assert_array_equal(*scores)
    assert roc_auc_score(positive, scores[0]) > 0.95
    assert list(UmAUCRanker("umauc", epochs=1).fit(x.assign(figure=group), group).left_out_) == ["figure"]


def test_a_network_that_only_recognises_its_groups_is_no_signal():
    rng = np.random.default_rng(0)
    group = np.arange(2_000) % 20
    x = rng.normal(rng.normal(size=(20, 24))[group])
    summary = UmAUCRanker("umauc", epochs=6, random_state=0).fit(x, group).summary_
    assert summary["row_p_value"] < 0.001
    assert (summary["verdict"], summary["test"]) == ("no_signal", "groups")


def test_a_method_that_is_asked_for_keeps_its_ranking_when_rates_give_it_a_scale():
    x, group, positive = crossed(4, rows=1_000)
    rate = (group + 0.5) / 4
    ordered, rated = (UmAUCRanker("umauc", rates=one, epochs=4, random_state=0).fit(x, rate) for one in (False, True))
    assert np.corrcoef(ordered.decision_function(x), rated.decision_function(x))[0, 1] == pytest.approx(1)
    assert rated.predict_proba(x)[:, 1].mean() == pytest.approx(positive.mean(), abs=0.03)


def test_a_networks_effects_are_its_partial_dependence():
    x, group, _ = crossed(4, rows=200)
    x["side"] = np.where(x["a"] * x["b"] > 0, "same", "other")
    ranker = UmAUCRanker("umauc_plus", epochs=3, random_state=0)
    with pytest.warns(UserWarning, match="estimated rates"):
        ranker.fit(x, group)
    (same,) = (point for point in ranker.summary_["effects"]["side"] if point["value"] == "same")
    change = ranker.decision_function(x.assign(side="same")) - ranker.decision_function(x)
    assert (same["effect"], same["standard_error"]) == (pytest.approx(change.mean(), abs=2e-4), None)
