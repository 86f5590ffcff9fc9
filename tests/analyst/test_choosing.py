"""What `--method auto` picks."""

import pytest
import torch

from umauc_lightning.analyst.learners.auto import choose
from umauc_lightning.analyst.learners.base import Settings
from umauc_lightning.core.bags import Bags


def mixture(rows=6_000):
    """The positives of each bag are shifted along one column, and spread out along another."""
    torch.manual_seed(0)
    bag = torch.randint(6, (rows,))
    positive = torch.rand(rows) < torch.linspace(0.9, 0.1, 6)[bag]
    x = torch.randn(rows, 4)
    x[:, 0] += 2 * positive
    x[:, 1] *= 0.4 + 1.6 * positive
    return x, bag


def test_a_true_mixture_that_is_not_additive_gets_a_network():
    choice = choose(Bags.of_rows(*mixture()), "auto", Settings(seed=0))
    assert choice.learner.network == "a two-layer network"
    assert len(choice.candidates) == 3


def test_groups_that_differ_in_other_ways_keep_the_additive_model_though_a_network_fits_them_better():
    x, bag = mixture()
    x[:, 2] += torch.tensor([0.0, 0.8, 0, 0.8, 0, 0.8])[bag]
    choice = choose(Bags.of_rows(x, bag), "auto", Settings(seed=0))
    additive, network = choice.candidates.values()
    assert network > 1.1 * additive
    assert choice.learner.network == "an additive model"


@pytest.mark.parametrize(("scatter", "is_mixture", "method"), [(0, True, "umauc"), (1, False, "group_regression")])
def test_many_groups_on_one_line_are_a_mixture_only_if_they_lie_in_their_order(scatter, is_mixture, method):
    generator = torch.Generator().manual_seed(0)
    bag = torch.arange(12_000) % 300
    positive = torch.rand(len(bag), generator=generator) < torch.linspace(0.9, 0.1, 300)[bag]
    x = torch.randn(len(bag), 3, generator=generator)
    x[:, 0] += 2 * positive + scatter * torch.randn(300, generator=generator)[bag]
    choice = choose(Bags.of_rows(x, bag), "auto", Settings(seed=0, epochs=1))
    assert choice.means.one_direction_share() > 0.95
    assert (choice.is_mixture, choice.learner.method_name) == (is_mixture, method)
    assert len(choice.candidates) == 2  # The first network lost, so there was no second.
