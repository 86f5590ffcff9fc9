import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from umauc_lightning.core import MinMaxAUCLoss, head_cuts, pairwise_loss, positive_shares, surrogate_labels
from umauc_lightning.core.losses import pairwise_risk

bag_sizes = st.lists(st.integers(1, 7), min_size=2, max_size=6).map(torch.tensor)


def problem(sizes, **options):
    cuts = head_cuts(sizes)
    labels = surrogate_labels(torch.arange(len(sizes)).repeat_interleave(sizes), cuts).double()
    loss = MinMaxAUCLoss(positive_shares(sizes, cuts), **options).double()
    loss.shares = labels.mean(0)
    scores = torch.rand(labels.shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return loss, scores.requires_grad_(), labels


def brute_force(scores, labels, margin=1.0):
    heads = zip(scores.T, labels.T.bool(), strict=True)
    return torch.stack([(margin - s[y, None] + s[~y]).square().mean() for s, y in heads])


@given(bag_sizes, st.sampled_from([1.0, 4.0]))
def test_saddle_point_has_the_value_and_gradient_of_the_pairwise_loss(sizes, margin):
    loss, scores, labels = problem(sizes, margin=margin)
    with torch.no_grad():
        loss.a.copy_((scores * labels).sum(0) / labels.sum(0))
        loss.b.copy_((scores * (1 - labels)).sum(0) / (1 - labels).sum(0))
        loss.alpha.copy_(margin - loss.a + loss.b)
    expected = (loss.shares * (1 - loss.shares) * brute_force(scores, labels, margin)).mean()
    value = loss(scores, labels)
    to_scores, *to_duals = torch.autograd.grad(value, [scores, *loss.parameters()])
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(to_scores, torch.autograd.grad(expected, scores)[0])
    assert torch.stack(to_duals).abs().max() < 1e-12


@given(bag_sizes, st.booleans())
def test_away_from_the_saddle_it_is_the_formula_written_out(sizes, balanced):
    loss, s, y = problem(sizes, margin=0.7, balanced=balanced)
    with torch.no_grad():
        for index, parameter in enumerate(loss.parameters()):
            parameter.copy_(s[index % len(s)])
    p, a, b, alpha = loss.shares, loss.a, loss.b, loss.alpha
    rows = (1 - p) * (s - a) ** 2 * y + p * (s - b) ** 2 * (1 - y) - p * (1 - p) * alpha**2
    rows = rows + 2 * alpha * (p * (1 - p) * 0.7 + p * s * (1 - y) - (1 - p) * s * y)
    expected = (rows * ((p * (1 - p)).mean() / (p * (1 - p)) if balanced else 1)).mean()
    variables, close = [s, a, b, alpha], {"atol": 1e-6, "rtol": 1e-5}
    torch.testing.assert_close(loss(s, y), expected, **close)
    torch.testing.assert_close(
        torch.autograd.grad(3 * loss(s, y), variables), torch.autograd.grad(3 * expected, variables), **close
    )


@pytest.mark.parametrize("bag", [0, 2])
@pytest.mark.parametrize("logit", [-1e4, 0.0, 1e4])
def test_one_sided_batches_and_saturated_scores_give_finite_gradients(bag, logit):
    loss, bags = MinMaxAUCLoss(torch.tensor([0.3, 0.6])), torch.full((4,), bag)
    logits = torch.full((4, 2), logit, requires_grad=True)
    value = loss(logits.sigmoid(), surrogate_labels(bags, torch.tensor([1, 2]))) + pairwise_loss(
        logits[:, 0].sigmoid(), bags
    )
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(value, [logits, *loss.parameters()]))


def test_pairwise_loss_is_the_mean_over_ordered_pairs():
    scores, bag = torch.tensor([0.9, 0.2, 0.4, 0.1]), torch.tensor([0, 1, 1, 2])
    pairs = [(1 - scores[i] + scores[j]) ** 2 for i, j in itertools.product(range(4), repeat=2) if bag[i] < bag[j]]
    torch.testing.assert_close(pairwise_loss(scores, bag), sum(pairs) / 5)


@given(bag_sizes)
def test_logged_risk_is_the_pairwise_loss(sizes):
    _, scores, labels = problem(sizes)
    torch.testing.assert_close(pairwise_risk(scores, labels), brute_force(scores, labels).mean())


def test_surrogate_labels_are_eq_11():
    assert surrogate_labels(torch.arange(4), head_cuts(torch.ones(4))).tolist() == [
        [1, 1, 1],
        [0, 1, 1],
        [0, 0, 1],
        [0, 0, 0],
    ]


def test_above_the_cap_cuts_are_spread_over_rows_not_bags():
    sizes = torch.tensor([9] * 1000 + [1] * 9000)
    shares = positive_shares(sizes, head_cuts(sizes, 9))
    torch.testing.assert_close(shares, torch.arange(1, 10) / 10, atol=1e-3, rtol=0)
    assert head_cuts(torch.tensor([1000, 1, 1, 1, 1]), 2).tolist() == [1]
    assert len(head_cuts(torch.ones(65), 64)) == 64
