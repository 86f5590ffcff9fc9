import re

import pytest
import torch
from tiny_runs import tiny_plan

from umauc_lightning.core.bags import Bags
from umauc_lightning.methods.umauc import UmAUC
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.dropout import Dropout
from umauc_lightning.networks.mlp import MLP
from umauc_lightning.networks.resnet import ResNet32
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.networks.small_cnn import SmallCNN
from umauc_lightning.training import batching
from umauc_lightning.training.augmentation import RandomAffine
from umauc_lightning.training.fit import fit
from umauc_lightning.training.options import Recipe
from umauc_lightning.training.selection import HeldOut, Scored

BAGS = Bags.of_samples(torch.arange(200.0)[:, None], torch.arange(200) // 50)


def epoch_rows(epoch=0, **options):
    batches = batching.Batches(batching.EpochSampler(BAGS, 8, 0, **options), torch.device("cpu"))
    batches.sampler.set_epoch(epoch)
    steps = list(batches)
    assert len(steps) == len(batches)
    for step in steps:
        assert step.features[:, 0].tolist() == step.source.tolist()
        assert torch.equal(step.bag, step.source // 50)
    return torch.stack([step.source for step in steps])


def test_an_epoch_visits_each_row_once_in_its_own_order():
    assert epoch_rows().flatten().sort().values.tolist() == list(range(200))
    assert torch.equal(epoch_rows(1), epoch_rows(1))
    assert not torch.equal(epoch_rows(0), epoch_rows(1))


def test_ranks_share_out_the_batch_of_one_process():
    halves = torch.cat([epoch_rows(rank=rank, world_size=2) for rank in (0, 1)], 1)
    assert torch.equal(halves.sort().values, epoch_rows().sort().values)


def test_two_bags_a_step():
    parts = epoch_rows(bags_per_step=2).view(-1, 4)
    assert (parts // 50 == parts[:, :1] // 50).all()
    assert (parts.sort().values.diff() > 0).all()
    assert len((parts // 50).unique()) == 4


@pytest.mark.parametrize(
    ("backbone", "shape", "count"),
    [(MLP, (28, 28, 1), 784 * 300 + 3 * 300 * 300 + 4 * 600), (ResNet32, (32, 32, 3), 463_504)],
)
def test_backbones_have_the_published_size_and_the_score_is_the_heads_mean(backbone, shape, count):
    scorer, raw = Scorer(Architecture(backbone), shape, 3).eval(), torch.randint(256, (2, *shape), dtype=torch.uint8)
    torch.nn.init.normal_(scorer.heads.weight)
    assert sum(parameter.numel() for parameter in scorer.backbone.parameters()) == count
    torch.testing.assert_close(scorer.score(raw), scorer.logits(scorer.standardize(raw)).mean(1))


def test_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.2)(torch.ones(20_001, 8))
    torch.testing.assert_close((dropped == 0).float().mean(0), torch.full((8,), 0.2), atol=0.01, rtol=0)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)


def test_augmentation_is_exact_at_zero_and_differs_by_image():
    torch.manual_seed(0)
    images = torch.rand(1, 3, 6, 9).expand(16, -1, -1, -1)
    torch.testing.assert_close(RandomAffine(0, 0, 0, 0)(images), images, atol=1e-5, rtol=0)
    flipped = RandomAffine(0, 0, 0, 0, flip=True)(images)
    assert 0 < sum(torch.allclose(image, images[0].flip(2), atol=1e-5) for image in flipped) < 16
    assert len(RandomAffine()(images).sum((1, 2, 3)).unique()) == 16


def decisions(separations, overfit=0, rows=6000):
    """Epochs that separate the classes by so much, and whose training rows also give their bag away."""
    generator, bag, memory = torch.Generator().manual_seed(0), torch.arange(rows) % 10, {}
    positive = torch.rand(rows, generator=generator) < 0.9 - 0.08 * bag
    noise = torch.randn(rows, generator=generator)
    scores = [positive * gap + noise + 0.1 * torch.randn(rows, generator=generator) for gap in separations]
    made = [HeldOut(patience=2).decide(Scored(one, bag), Scored(one - overfit * bag, bag), memory) for one in scores]
    return [one.keep for one in made], [one.stop for one in made]


def test_selection_stops_a_model_that_overfits_and_declines():
    assert decisions([1, 3, 1.5, 1], overfit=1) == ([True, True, False, False], [False, False, False, True])


def test_selection_waits_out_a_dip_without_overfitting():
    assert decisions([3, 1, 1, 1, 4]) == ([True, False, False, False, True], [False] * 5)


def test_selection_rides_out_noise():
    keeps, stops = decisions([3] * 10)
    assert sum(keeps) >= 7
    assert not any(stops)


def test_on_few_rows_a_slight_decline_counts_only_with_overfitting():
    assert decisions([3, 2.3], rows=150)[0] == [True, True]
    assert decisions([3, 2.3], overfit=1, rows=150)[0] == [True, False]


def test_the_small_cnn_whitens_the_patches_of_its_training_images():
    torch.manual_seed(0)
    images = (torch.rand(200, 1, 1, 3) * 128 + torch.rand(200, 12, 12, 3) * 128).byte()  # Pixels share a tint.
    scorer = Scorer(Architecture(SmallCNN, {"channels": 27, "pools": 2, "whiten": True}), (12, 12, 3), 1)
    scorer.fit_standardization(images)
    first = scorer.backbone.layers[0]
    first.weight.data.copy_(torch.eye(27).view(27, 3, 3, 3))
    patches = first(scorer.standardize(images))[..., 1:-1, 1:-1].transpose(0, 1).flatten(1)
    torch.testing.assert_close(patches.cov(), torch.eye(27), atol=0.25, rtol=0)


def test_on_a_terminal_the_bar_counts_epochs_from_one_and_shows_the_last_figures(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    plan = tiny_plan()
    fit(plan.simulation.drawn, UmAUC(), plan.architecture, Recipe(epochs=2, batch_size=128), progress=True)
    last = capsys.readouterr().out.split("\r")[-1]
    assert re.match(r"Epoch 2/2.* 3/3 .*pairwise_risk=", last), last
