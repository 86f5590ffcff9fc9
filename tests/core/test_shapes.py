import itertools

import pytest
import torch

from umauc_lightning.core import (
    MinMaxAUCLoss,
    auc,
    bag_order_auc,
    head_cuts,
    pairwise_loss,
    positive_shares,
    surrogate_labels,
)

SCORES, LABELS = torch.tensor([0.9, 0.6, 0.7, 0.2]), torch.tensor([1, 1, 0, 0])
SIZES, CUTS = torch.tensor([2, 1, 1, 4]), torch.tensor([1, 2, 3, 3])
VECTOR_OR_COLUMN = list(itertools.product([(4,), (4, 1)], repeat=2))


@pytest.mark.parametrize(("of_scores", "of_labels"), VECTOR_OR_COLUMN)
@pytest.mark.parametrize("shares", [0.5, [0.5], [[0.5]]])
def test_one_head_takes_vectors_and_columns_alike(of_scores, of_labels, shares):
    loss, scores = MinMaxAUCLoss(torch.tensor(shares)), SCORES.clone().requires_grad_()
    value = loss(scores.view(of_scores), LABELS.view(of_labels))
    value.backward()
    # With p = a = b = ½ and α = M = 1, a row's term is ½(s − ½)² ∓ s + ¼.
    assert value.item() == pytest.approx(0.5 * 0.30 / 4 - 0.6 / 4 + 0.25)
    torch.testing.assert_close(scores.grad, torch.tensor([-0.6, -0.9, 1.2, 0.7]) / 4)
    assert [dual.grad.item() for dual in (loss.a, loss.b, loss.alpha)] == pytest.approx([-0.125, 0.025, -0.15])


@pytest.mark.parametrize(
    ("heads", "of_scores", "of_labels"),
    [
        (1, (4, 3), (4, 3)),
        (1, (4,), (1,)),
        (1, (4, 1), (1, 4)),
        (3, (3,), (3,)),
        (3, (3, 3), (3,)),
        (3, (4, 1), (4, 3)),
        (3, (4, 1), (4, 1)),
        (3, (4, 3), (1, 3)),
        (3, (4, 1, 3), (4, 1, 3)),
    ],
)
def test_the_min_max_loss_broadcasts_nothing(heads, of_scores, of_labels):
    with pytest.raises(ValueError, match="must both have shape") as refusal:
        MinMaxAUCLoss(torch.full((heads,), 0.5))(torch.ones(of_scores), torch.ones(of_labels))
    assert f"got {of_scores} and {of_labels}" in str(refusal.value)


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [
        *((function, SCORES, LABELS) for function in (auc, bag_order_auc, pairwise_loss)),
        (positive_shares, SIZES, CUTS),
        (surrogate_labels, LABELS, CUTS),
    ],
)
def test_a_column_is_a_vector_and_a_matrix_is_refused(function, first, second):
    for of_first, of_second in VECTOR_OR_COLUMN:
        torch.testing.assert_close(function(first.view(of_first), second.view(of_second)), function(first, second))
    for arguments in ((first.view(2, 2), second), (first, second.view(1, 4))):
        with pytest.raises(ValueError, match=r"must have shape \(N,\) or \(N, 1\)"):
            function(*arguments)


@pytest.mark.parametrize("function", [auc, bag_order_auc, pairwise_loss])
def test_lengths_must_agree(function):
    with pytest.raises(ValueError, match="same length; got 4 and 1"):
        function(SCORES, LABELS[:1])


def test_sizes_may_be_a_column():
    assert head_cuts(SIZES.view(4, 1), 1).tolist() == [3]
    with pytest.raises(ValueError, match="sizes must have shape"):
        head_cuts(SIZES.view(2, 2))
