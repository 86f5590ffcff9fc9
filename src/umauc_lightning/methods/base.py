"""What the trainer asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.core import head_cuts, surrogate_labels
from umauc_lightning.core.bags import Bags, Batch
from umauc_lightning.core.losses import class_ranks
from umauc_lightning.networks.scorer import HeadedNetwork

Needs = Literal["order", "priors", "proportions", "labels"]


@dataclass(frozen=True)
class Task:
    """What a method is told about the training bags.

    Attributes:
        sizes: (m,) rows in each bag, in the given order.
        cuts: (K,) surrogate label k is 1 for the first ``cuts[k]`` bags.
        priors: (m,) the true priors or the realised proportions, only where the method ``needs`` them. With several
            classes, (m, C).
        bags: the training rows themselves, on the CPU, without those that are held out: each one's ``bag``, and its
            ``source``, an index for ``features.take(indices)``. ``features.kind`` is ``"images"``, ``"vectors"``,
            ``"table"`` or ``"other"``. None with a plain DataLoader.
        batch_size: rows in a step, over all devices. None with a plain DataLoader.
        augment: the run's augmentation, if it has one. Each call on ``batch.clean`` gives another view.
        ranks: (m, C) each bag's rank in each of several classes, from 0 for the most of it. None for one outcome.
        cut_classes: (K,) with ``ranks``, the class whose order each cut is of.
    """

    sizes: Tensor
    cuts: Tensor
    priors: Tensor | None = None
    bags: Bags | None = None
    batch_size: int | None = None
    augment: Callable[[Tensor], Tensor] | None = None
    ranks: Tensor | None = None
    cut_classes: Tensor | None = None

    @classmethod
    def of_sizes(
        cls, sizes: Tensor, max_heads: int, priors: Tensor | None = None, order: Tensor | None = None
    ) -> "Task":
        """With an (m, C) ``order``, each class has up to ``max_heads`` cuts, and none parts tied bags."""
        if order is None:
            return cls(sizes=sizes, cuts=head_cuts(sizes, max_heads), priors=priors)
        ranks = class_ranks(order)
        cuts = [head_cuts(rank.bincount(sizes), max_heads) if rank.any() else rank[:0] for rank in ranks.T]
        cut_classes = torch.repeat_interleave(torch.tensor([len(own) for own in cuts]))
        return cls(sizes=sizes, cuts=torch.cat(cuts), priors=priors, ranks=ranks, cut_classes=cut_classes)

    @property
    def outputs(self) -> int:
        """How many scores a row gets: one for each of several classes, and else 1."""
        return 1 if self.ranks is None else self.ranks.shape[1]

    def surrogates(self) -> Tensor:
        """(m, K) each bag's surrogate labels."""
        if self.ranks is None:
            return surrogate_labels(torch.arange(len(self.sizes)), self.cuts)
        return (self.ranks[:, self.cut_classes] < self.cuts).float()

    def priors_or_even(self) -> Tensor:
        """(m,) the true priors if they were handed over, else the paper's stand-in: even steps from 1 to 0."""
        return torch.linspace(1, 0, len(self.sizes)) if self.priors is None else self.priors


@dataclass(frozen=True)
class Step:
    """Where training stands.

    Attributes:
        index: steps taken so far.
        total: steps in the whole run.
    """

    index: int
    total: int

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        return min(1.0, self.index / self.total)


class Outputs(NamedTuple):
    """The (N, K) logits of the rows of ``task.bags``, in their order, and the (N, D) features under the heads."""

    logits: Tensor
    features: Tensor


class Method(nn.Module):
    """A loss and its optimiser. The constructor takes hyperparameters; `prepare` meets the data.

    Parameters and buffers of a method are checkpointed, and kept in step across devices. Raise
    `umauc_lightning.InputError` to refuse a setting.

    Attributes:
        needs: ``"order"``; ``"priors"`` or ``"proportions"``, to get the nominal or the realised shares of
            positives as ``task.priors``; or ``"labels"``, which makes the method an oracle: its rows
            come regrouped, positives as bag 0 and negatives as bag 1, or class c as bag c.
        multiclass: it can also learn several classes, with a head for each under a softmax.
        max_heads: the most surrogate labels that a batch carries.
        bags_per_step: draw each batch in equal parts from this many bags, not from all rows. `prepare` may
            change the number. Where a part holds the largest bag, every bag comes whole, and smaller ones repeat rows.
        needs_float32: refuse mixed precision, and turn TF32 off.
        needs_copies: make ``source`` a sample's own index, which its copies share, and not a shuffled number for
            each row. The index and the number of copies can both tell labels, so the method must learn from neither.

    Example:
        >>> class RankRegression(Method):
        ...     def loss(self, scorer, batch, teacher):
        ...         return (scorer.logits(batch.features)[:, 0] - batch.surrogate.mean(1)).square().mean()
        ...
        ...     def optimizer(self, scorer):
        ...         return torch.optim.Adam(scorer.parameters(), 1e-3)
        >>> from umauc_lightning import UmAUCModule
        >>> UmAUCModule(nn.Linear(5, 8), 8, RankRegression(), bag_sizes=[50, 50])(torch.randn(3, 5)).shape
        torch.Size([3])
    """

    needs: ClassVar[Needs] = "order"
    multiclass: ClassVar[bool] = False
    needs_float32: ClassVar[bool] = False
    needs_copies: ClassVar[bool] = False
    max_heads: int = 64
    bags_per_step: int | None = None

    def prepare(self, task: Task) -> int:
        """Build the parameters and buffers that depend on the bags, and return the number of heads for the scorer."""
        return task.outputs

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        """The scalar to differentiate. It should not read values back from the device.

        ``scorer.logits(x)`` gives the (N, K) outputs of the heads, whose mean is the score, and ``scorer.backbone(x)``
        the features under them. ``teacher`` is the averaged network, in evaluation mode; None with ``average=0``.
        """
        raise NotImplementedError

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        """One optimiser, over the scorer's parameters and the method's own."""
        raise NotImplementedError

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        """Set learning rates and ramps before each step, from ``step`` alone so that a resumed run matches."""

    def end_epoch(self, outputs: Callable[[], Outputs], step: Step) -> None:
        """Called before each epoch's figures and checkpoint, to update what is kept in buffers.

        Calling ``outputs`` passes all the training rows through the network that scores, without augmentation. Every
        process gets all of them, on its device.
        """

    def diagnostics(self) -> dict[str, float]:
        """Figures for ``metrics.csv`` and the loggers, after each epoch: numbers, or tensors of one."""
        return {}

    def estimated_priors(self) -> Tensor | None:
        """(m,) estimates, under which sigmoid(score) is a probability. They give the model ``predict_proba``."""
        return None
