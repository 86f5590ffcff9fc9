import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from umauc_lightning.core.bags import Bags
from umauc_lightning.simulation.priors import BetaPriors
from umauc_lightning.simulation.sampling import simulate
from umauc_lightning.simulation.sizes import EqualSizes, RandomSizes, ReducedSizes


def draw(images, m=10, priors=None, sizes=None, seed=0, **options):
    return simulate(images, "odd", m, priors or BetaPriors(1, 1), sizes or EqualSizes(), seed, **options)


def test_bags_hold_their_priors_in_shuffled_rows_with_no_repeats(images):
    simulation = draw(images, 4, BetaPriors(1, 1, [0.1, 0.9, 0.4, 0.6]))
    bags = simulation.drawn
    assert simulation.true_priors.tolist() == [0.9, 0.6, 0.4, 0.1]
    assert bags.sizes.tolist() == [337] * 4
    for index, prior in enumerate(simulation.true_priors):
        source = bags.source[bags.bag == index]
        labels = simulation.labels[source].float()
        assert len(source.unique()) == len(source)
        assert [float(half.mean()) for half in labels.chunk(2)] == pytest.approx([prior] * 2, abs=0.12)


def test_images_are_stored_once_as_bytes_and_bags_have_no_labels(images):
    bags = draw(images, priors=BetaPriors(5, 1)).drawn
    assert len(bags.source.unique()) < len(bags)
    assert bags.features.tensor.dtype == torch.uint8
    assert np.shares_memory(bags.features.tensor.numpy(), images.x_train)
    assert {field.name for field in dataclasses.fields(Bags)} == {"features", "source", "bag", "unit"}


def test_the_seed_decides_the_bags(images):
    assert draw(images).digest == draw(images).digest != draw(images, seed=1).digest


def test_size_reduction_shrinks_half_of_the_bags():
    assert sorted(ReducedSizes(0.7)(500, 5, np.random.default_rng(0))) == [70, 70, 70, 100, 100]


@given(st.integers(2, 50), st.integers(0, 99))
def test_random_sizes_use_every_row_and_leave_no_bag_empty(m, seed):
    sizes = RandomSizes()(50, m, np.random.default_rng(seed))
    assert (len(sizes), sizes.sum()) == (m, 50)
    assert sizes.min() >= 1


@pytest.mark.parametrize("swaps", [1, 7, 45])
def test_swaps_misorder_exactly_that_many_pairs_of_the_same_bags(images, swaps):
    swapped = draw(images, swaps=swaps)
    priors = swapped.true_priors
    assert np.triu(priors[:, None] < priors).sum() == swaps
    assert torch.equal(swapped.drawn.source.sort().values, draw(images).drawn.source.sort().values)


def test_validation_images_are_in_no_bag(images):
    simulation = draw(images, score_on="validation")
    in_bags = {image.tobytes() for image in images.x_train[simulation.drawn.source]}
    assert len(simulation.test_samples) == 135
    assert not in_bags & {image.tobytes() for image in simulation.test_samples.take(torch.arange(135)).numpy()}


@pytest.mark.parametrize("m", [2, 10, 600])
def test_holding_out_splits_by_source_image_and_empties_no_bag(images, m):
    bags = draw(images, m, BetaPriors(5, 1)).drawn
    training, held = bags.hold_out(0.2, seed=0, most=10_000)
    assert not set(training.source.tolist()) & set(held.source.tolist())
    assert len(training) + len(held.bag) == len(bags)
    assert len(training.sizes) == m
    assert len(held.bag) / len(bags) == pytest.approx(0.2, abs=0.04)
