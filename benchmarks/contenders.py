"""What our step is measured against. Each has our backbone, our batch size and our threads."""

import tempfile
from collections.abc import Callable, Iterable, Iterator

import torch
from lightning.pytorch import Callback, Trainer
from torch import Tensor
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from benchmarks.harness import BATCH_SIZE
from umauc_lightning import BagDataModule, UmAUCModule
from umauc_lightning.core import surrogate_labels
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.research.plan import Plan

Batches = Iterator[tuple[Tensor, Tensor]]


def _network(plan: Plan, device: str, head_count: int) -> Scorer:
    features = plan.simulation.drawn.features
    scorer = Scorer(plan.architecture, features.row_shape, head_count)
    scorer.fit_standardization(features)
    return scorer.to(device)


def _labels(plan: Plan) -> Tensor:
    bags = plan.simulation.drawn
    return surrogate_labels(bags.bag, torch.arange(1, len(bags.sizes)))


def bare_step(plan: Plan, device: str) -> Callable[[], None]:
    """Forward and backward on one ready batch: no data handling, no loss, no update."""
    scorer = _network(plan, device, plan.config["m"] - 1)
    batch = scorer.standardize(plan.simulation.drawn.features.take(torch.arange(BATCH_SIZE)).to(device))

    def step() -> None:
        scorer.zero_grad()
        scorer.logits(batch).sum().backward()

    return step


def public_run(plan: Plan, device: str, callbacks: list[Callback]) -> None:
    """An epoch of the public classes, under a stock Trainer with its default logger and checkpoints."""
    bags, scorer = plan.simulation.drawn, _network(plan, "cpu", 1)
    data = BagDataModule.from_data(scorer.standardize(bags.features.take(bags.source)), bags.bag, BATCH_SIZE, 0)
    with tempfile.TemporaryDirectory() as folder:
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "default_root_dir": folder}
        trainer = Trainer(accelerator=device, devices=1, max_epochs=1, callbacks=callbacks, **quiet)
        trainer.fit(UmAUCModule(scorer.backbone, scorer.backbone.width), data)


def libauc_step(plan: Plan, device: str, loader: bool) -> Callable[[], None]:
    """LibAUC's multi-label loss and PESG at their defaults, in a plain loop."""
    from libauc.losses import MultiLabelAUCMLoss
    from libauc.optimizers import PESG

    head_count = plan.config["m"] - 1
    scorer = _network(plan, device, head_count)
    loss = MultiLabelAUCMLoss(num_labels=head_count, device=torch.device(device))
    optimizer = PESG(scorer.parameters(), loss_fn=loss, verbose=False, device=torch.device(device))
    batches = _loader_batches(plan, scorer) if loader else _resident_batches(plan, scorer, device)

    def step() -> None:
        images, labels = next(batches)
        optimizer.zero_grad()
        loss(scorer.logits(images.to(device)).sigmoid(), labels.to(device)).backward()
        optimizer.step()

    return step


def _resident_batches(plan: Plan, scorer: Scorer, device: str) -> Batches:
    bags = plan.simulation.drawn
    images, labels = scorer.standardize(bags.features.take(bags.source).to(device)), _labels(plan).to(device)
    while True:
        for rows in torch.randperm(len(images), device=device).split(BATCH_SIZE)[:-1]:
            yield images[rows], labels[rows]


class _BagImages(datasets.KMNIST):
    """torchvision's own ``__getitem__`` over the bags' rows; the target is the row's number."""

    def __init__(self, images: Tensor, transform: Callable) -> None:
        self.data, self.targets = images, torch.arange(len(images))
        self.transform, self.target_transform = transform, None


def _loader_batches(plan: Plan, scorer: Scorer) -> Batches:
    bags, labels = plan.simulation.drawn, _labels(plan)
    normalize = transforms.Normalize(float(scorer.mean) / 255, float(scorer.std) / 255)
    images = _BagImages(bags.features.take(bags.source)[..., 0], transforms.Compose([transforms.ToTensor(), normalize]))
    loader: Iterable = DataLoader(images, BATCH_SIZE, shuffle=True, drop_last=True)
    while True:
        for batch, rows in loader:
            yield batch, labels[rows]


def full_pairwise_epoch(plan: Plan, device: str) -> Callable[[], None]:
    """Eq. 10 over all pairs of rows, at its cheapest: one pass through the network, and the pairs in blocks."""
    bags, scorer = plan.simulation.drawn, _network(plan, device, 1)
    images, bag = scorer.standardize(bags.features.take(bags.source).to(device)), bags.bag.to(device)

    def epoch() -> None:
        scorer.zero_grad()
        scores = torch.cat([scorer.logits(batch)[:, 0].sigmoid() for batch in images.split(BATCH_SIZE)])
        leaf = scores.detach().requires_grad_()
        for start in range(0, len(bag), 64):  # Rows are in bag order, so a row's partners all come after it.
            block = slice(start, start + 64)
            shortfall = 1 - leaf[block, None] + leaf[start:]
            ((bag[block, None] < bag[start:]) * shortfall.square()).sum().backward()
        scores.backward(leaf.grad)

    return epoch
