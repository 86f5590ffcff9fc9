"""What the trainer asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.core import head_cuts
from umauc_lightning.core.bags import Bags, Batch
from umauc_lightning.networks.scorer import HeadedNetwork

Needs = Literal["order", "priors", "proportions", "labels"]


@dataclass(frozen=True)
class Task:
    """What a method is told about the training bags.

    Attributes:
        sizes: (m,) rows in each bag, in the given order.
        cuts: (K,) surrogate label k is 1 for the first ``cuts[k]`` bags.
        priors: (m,) the true priors or the realised proportions, only where the method ``needs`` them.
        bags: the training rows themselves, on the CPU, without those that are held out: each one's ``bag``, and its
            ``source``, an index for ``features.take(indices)``. ``features.kind`` is ``"images"``, ``"vectors"``,
            ``"table"`` or ``"other"``. None with a plain DataLoader.
        batch_size: rows in a step, over all devices. None with a plain DataLoader.
        augment: the run's augmentation, if it has one. Each call on ``batch.clean`` gives another view.
    """

    sizes: Tensor
    cuts: Tensor
    priors: Tensor | None = None
    bags: Bags | None = None
    batch_size: int | None = None
    augment: Callable[[Tensor], Tensor] | None = None

    @classmethod
    def of_sizes(cls, sizes: Tensor, max_heads: int, priors: Tensor | None = None) -> "Task":
        return cls(sizes=sizes, cuts=head_cuts(sizes, max_heads), priors=priors)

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


class Method(nn.Module):
    """A loss and its optimiser. The constructor takes hyperparameters; `prepare` meets the data.

    Parameters and buffers of a method are checkpointed, and kept in step across devices. Raise
    `umauc_lightning.InputError` to refuse a setting.

    Attributes:
        needs: ``"order"``; ``"priors"`` or ``"proportions"``, to get the nominal or the realised shares of
            positives as ``task.priors``; or ``"labels"``, which makes the method an oracle: its rows
            come regrouped, positives as bag 0 and negatives as bag 1.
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
    needs_float32: ClassVar[bool] = False
    needs_copies: ClassVar[bool] = False
    max_heads: int = 64
    bags_per_step: int | None = None

    def prepare(self, task: Task) -> int:
        """Build the parameters and buffers that depend on the bags, and return the number of heads for the scorer."""
        return 1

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

    def diagnostics(self) -> dict[str, float]:
        """Figures for ``metrics.csv`` and the loggers, after each epoch: numbers, or tensors of one."""
        return {}

    def estimated_priors(self) -> Tensor | None:
        """(m,) estimates, under which sigmoid(score) is a probability. They give the model ``predict_proba``."""
        return None
