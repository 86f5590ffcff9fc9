import pytest
import torch

from umauc_lightning.core import auc, propagation
from umauc_lightning.core.bags import Bags
from umauc_lightning.core.propagation import fit_to_counts, propagate_ranks
from umauc_lightning.core.stores import as_store
from umauc_lightning.methods.base import Task
from umauc_lightning.methods.counts import Counts
from umauc_lightning.methods.umauc_plus import UmAUCPlus


def two_kinds(count, shape=(6, 6, 1)):
    """Noisy copies of two pictures, and two bags that hold the first in 70% and 30% of their rows."""
    generator = torch.Generator().manual_seed(0)
    bag = torch.arange(count) * 2 // count
    kind = torch.rand(count, generator=generator) < 0.7 - 0.4 * bag
    pictures = torch.randint(200, (2, *shape), generator=generator)
    return (pictures[kind.long()] + torch.randint(56, (count, *shape), generator=generator)).byte(), bag, kind


@pytest.mark.parametrize(("shape", "block"), [((6, 6, 1), 2**16), ((35, 3, 3), 2**16), ((6, 6, 1), 250)])
def test_neighbours_tell_the_kinds_apart_better_than_the_bags_do(monkeypatch, shape, block):
    monkeypatch.setattr(propagation, "_BLOCK", block)
    images, bag, kind = two_kinds(600, shape)
    ranks = propagate_ranks(as_store(images), torch.arange(600), bag, 10)
    assert auc(ranks, kind) > 0.97 > 0.8 > auc(-bag.float(), kind)


@pytest.mark.parametrize("make", [Counts, UmAUCPlus])
def test_floats_with_their_channels_first_have_neighbours_too(make):
    images, bag, kind = two_kinds(600, (20, 20, 3))
    bags, method = Bags.of_samples(images.permute(0, 3, 1, 2) / 255, bag), make()
    method.prepare(Task(bags.sizes, torch.tensor([1]), kind.float().view(2, -1).mean(1), bags))
    assert auc(method.targets[:, 0] if make is Counts else method.propagated, kind) > 0.97


def test_weights_that_were_trained_without_neighbours_go_on_without():
    images, bag, _ = two_kinds(600)
    bags, earlier, method = Bags.of_samples(images, bag), UmAUCPlus(neighbours=0), UmAUCPlus()
    for one in (earlier, method):
        one.prepare(Task(bags.sizes, torch.tensor([1]), bags=bags))
    assert "vote_weight" in method.diagnostics()
    method.load_state_dict(earlier.state_dict())
    assert method.diagnostics() == earlier.diagnostics()


def test_doubles_are_fitted_to_counts_of_floats():
    fitted = fit_to_counts(torch.ones(2, 2, dtype=torch.float64), torch.tensor([0, 0]), torch.tensor([[1.5, 0.5]]), 5)
    assert fitted.sum(0).tolist() == pytest.approx([1.5, 0.5])


def test_an_image_does_not_hear_its_own_bag():
    images, _, _ = two_kinds(2000)
    bag = torch.randint(2, (1000,), generator=torch.Generator().manual_seed(1)).repeat(2)
    source = torch.arange(1000).repeat(2)  # Each image twice in its bag, which an echo would make the most of.
    assert auc(propagate_ranks(as_store(images), source, bag, 3)[source], bag == 0) == pytest.approx(0.5, abs=0.05)


def test_images_outside_the_rows_take_no_part():
    images, bag, _ = two_kinds(300)
    source = torch.arange(0, 300, 2)
    before = propagate_ranks(as_store(images), source, bag[source], 10)
    images[1::2] = 0
    assert torch.equal(propagate_ranks(as_store(images), source, bag[source], 10), before)


@pytest.mark.parametrize("source", [[0, 0], [0, 1], [0, 1, 2, 3]])
def test_too_few_or_blank_images_give_finite_ranks(source):
    blank, bag = torch.zeros(4, 1, 1, 1, dtype=torch.uint8), torch.arange(len(source)) % 2
    assert propagate_ranks(as_store(blank), torch.tensor(source), bag, 10).isfinite().all()
