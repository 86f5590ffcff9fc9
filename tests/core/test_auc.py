import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from umauc_lightning.core import auc, bag_order_auc
from umauc_lightning.core.identifiability import doubt_about_priors
from umauc_lightning.stats import roc_points


@given(st.integers(0, 99), st.sampled_from([1.0, 1e6]), st.sampled_from([0.0, 20.0, -1e4]))
def test_auc_and_roc_match_scikit_learn_with_ties_and_large_scores(seed, scale, shift):
    rng = np.random.default_rng(seed)
    labels = np.arange(60) % 3 == 0
    scores = ((rng.integers(6, size=60) + labels) * scale + shift).astype(np.float32)
    expected = pytest.approx(roc_auc_score(labels, scores), abs=1e-5)
    assert auc(torch.tensor(scores), torch.tensor(labels)) == expected
    curve = roc_points(scores, labels, most=500)
    assert np.diff(curve["fpr"]) @ np.convolve(curve["tpr"], [0.5, 0.5], "valid") == expected


@pytest.mark.parametrize(("scores", "labels"), [([1.0, 2.0], [1, 1]), ([np.nan, 2.0], [0, 1])])
def test_auc_refuses_one_class_and_nan(scores, labels):
    with pytest.raises(ValueError, match=r"both|finite"):
        auc(torch.tensor(scores), torch.tensor(labels))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 11)), max_size=30))
def test_bag_order_auc_counts_every_ordered_pair(rows):
    rows = [*rows, (1, 0), (2, 5)]
    wins = [(s > t) + (s == t) / 2 for s, i in rows for t, j in rows if i < j]
    scores, bag = torch.tensor(rows).T
    assert bag_order_auc(scores.float(), bag)[0] == pytest.approx(np.mean(wins))


def test_standard_error_matches_the_spread_over_samples():
    generator, bag = torch.Generator().manual_seed(0), torch.arange(300) % 5
    values, errors = zip(
        *(bag_order_auc(torch.randn(300, generator=generator) - 0.3 * bag, bag) for _ in range(200)), strict=True
    )
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.15)


@given(st.integers(0, 99), st.integers(1, 10), st.integers(0, 9))
def test_bag_order_risk_is_affine_in_true_risk(seed, first, second):
    """Theorem 1: R_ij = (π_i − π_j)·R_PN + (1 − π_i + π_j)/2, exactly, for bags that are exact mixtures."""
    generator = torch.Generator().manual_seed(seed)
    positives, negatives = torch.randn(8, generator=generator) + 1, torch.randn(8, generator=generator)
    bags = [torch.cat([positives.repeat(tenths), negatives.repeat(10 - tenths)]) for tenths in (first, second)]
    true_risk = 1 - auc(torch.cat([positives, negatives]), torch.arange(16) < 8)
    gap = (first - second) / 10
    assert 1 - bag_order_auc(torch.cat(bags), torch.arange(160) // 80)[0] == pytest.approx(
        gap * true_risk + (1 - gap) / 2
    )


def test_priors_are_doubted_unless_each_class_has_sure_rows():
    assert doubt_about_priors(torch.linspace(-6, 6, 100), [0.8, 0.2]) is None
    assert "unidentifiable" in doubt_about_priors(torch.linspace(-6, 1, 100), [0.8, 0.2])
    assert "hardly differ" in doubt_about_priors(torch.linspace(-6, 6, 100), [0.51, 0.5])
