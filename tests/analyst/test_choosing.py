"""What `--method auto` picks."""

import torch

from umauc_lightning.bags import Bags
from umauc_lightning.learners.auto import choose
from umauc_lightning.learners.base import Settings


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
