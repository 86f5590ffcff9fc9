"""Rules that choose an epoch, and when to stop, without labels."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import torch
from torch import Tensor

from umauc_lightning.core.settings import Count, NonNegative, checked

_CLEAR_GAP = 2.0  # standard errors
_CENTRES = torch.linspace(0.05, 0.95, 19, dtype=torch.float64)
_WIDTHS = (0.02, 0.06, 0.2, 1.0)


class Scored(NamedTuple):
    """Some rows' (N,) or (N, C) scores and (N,) bags, with the bags' ``ranks`` and ``priors`` as a `Task` has them."""

    scores: Tensor
    bag: Tensor
    ranks: Tensor | None = None
    priors: Tensor | None = None

    def orders(self) -> list[tuple[Tensor, Tensor]]:
        """The (N,) scores and ranks of each class in which these rows' bags differ."""
        pairs = (
            [(self.scores, self.bag)] if self.ranks is None else zip(self.scores.T, self.ranks[self.bag].T, strict=True)
        )
        return [(scores, rank) for scores, rank in pairs if rank.min() < rank.max()]

    def explained(self) -> Tensor:
        """(N,) `explained_order`, as the mean over the classes."""
        return torch.stack([explained_order(*pair) for pair in self.orders()]).mean(0)

    def proportion_errors(self) -> Tensor:
        """For each of these bags, the total variation distance between its mean probabilities and its priors."""
        assert self.priors is not None
        bags, place, sizes = self.bag.unique(return_inverse=True, return_counts=True)
        surplus = (self.scores.sigmoid().double() - self.priors[self.bag]).view(len(place), -1)
        by_bag = surplus.new_zeros(len(bags), surplus.shape[1]).index_add_(0, place, surplus)
        return by_bag.abs().sum(1) / sizes / (1 if self.ranks is None else 2)


@dataclass(frozen=True)
class Decision:
    """Whether this epoch's model replaces the one kept so far, and whether training ends here."""

    keep: bool
    stop: bool = False


@checked("selection.")
@dataclass(frozen=True)
class FinalEpoch:
    """The paper's rule: train on all rows, and keep the last model. Tuning holds a ``share`` out, to measure."""

    share: Annotated[float, "[0, 1)"] = 0.0

    def decide(self, held_out: Scored, trained: Scored, memory: dict[str, Any]) -> Decision:
        return Decision(keep=True)


@checked("selection.")
@dataclass(frozen=True)
class HeldOut:
    """Keep the latest model that is not clearly worse, on held-out rows, than the best so far.

    Models are compared row by row, through `explained_order`, so noise that they share cancels.
    A model that fits its training rows clearly better than the held-out ones is overfitting, and
    gets no benefit of the doubt: on small data, hardly any decline is clear.

    Attributes:
        share: the share of the samples to hold out.
        tolerance: how many standard errors below the best count as clearly worse.
        patience: stop after this many epochs in a row that overfit and are worse.
    """

    share: Annotated[float, "(0, 0.5]"] = 0.1
    tolerance: NonNegative = 1.5
    patience: Count = 5

    def decide(self, held_out: Scored, trained: Scored, memory: dict[str, Any]) -> Decision:
        """Judge an epoch by the held-out rows and a sample of the training rows. ``memory`` is checkpointed."""
        explained, fitted = held_out.explained(), trained.explained()
        gain = explained - memory.setdefault("best", explained)
        if gain.mean() > 0:
            memory["best"] = explained
        noise = math.hypot(standard_error(fitted), standard_error(explained))
        overfitting = bool(fitted.mean() - explained.mean() > _CLEAR_GAP * noise)
        worse = bool(gain.mean() < (0 if overfitting else -self.tolerance * standard_error(gain)))
        memory["strikes"] = memory.get("strikes", 0) + 1 if overfitting and worse else 0
        return Decision(keep=not worse, stop=memory["strikes"] >= self.patience)


@checked("selection.")
@dataclass(frozen=True)
class HeldOutBags(HeldOut):
    """The same by whole bags, for a method that is given priors: how well a model predicts those of unseen bags.

    It stops after ``patience`` epochs in a row that are clearly worse.
    """

    def decide(self, held_out: Scored, trained: Scored, memory: dict[str, Any]) -> Decision:
        errors = held_out.proportion_errors()
        gain = memory.setdefault("best", errors) - errors
        if gain.mean() > 0:
            memory["best"] = errors
        worse = bool(gain.mean() < -self.tolerance * standard_error(gain))
        memory["strikes"] = memory.get("strikes", 0) + 1 if worse else 0
        return Decision(keep=not worse, stop=memory["strikes"] >= self.patience)


Rule = FinalEpoch | HeldOut


def explained_order(scores: Tensor, bag: Tensor) -> Tensor:
    """Each row's part in the R² of its bag's rank on a calibrated score: (N,), (N,) → (N,).

    A row's expected bag rank u is affine in its probability of being positive. So regress u on
    sigmoid((rank − c)/w), for the best centre c and width w, and return u² − residual², with u
    standardised. Where the classes separate, the sigmoid flattens the order within each class,
    which is noise to AUC but most of the variance of a rank statistic.
    """
    bag_rank = _standardized(_midranks(-bag.double()))
    ranks = _midranks(scores)
    best_slope, prediction = 0.0, torch.zeros_like(bag_rank)
    for width in _WIDTHS:
        candidates = _standardized(torch.sigmoid((ranks - _CENTRES.unsqueeze(1)) / width))
        slope, index = (candidates @ bag_rank / len(bag_rank)).max(0)
        if slope > best_slope:
            best_slope, prediction = float(slope), slope * candidates[index]
    return bag_rank.square() - (bag_rank - prediction).square()


def standard_error(values: Tensor) -> float:
    """Of the mean of (N,) independent values."""
    return float(values.std()) / math.sqrt(len(values))


def _standardized(values: Tensor) -> Tensor:
    return (values - values.mean(-1, keepdim=True)) / values.std(-1, correction=0, keepdim=True).clamp(min=1e-9)


def _midranks(scores: Tensor) -> Tensor:
    """(N,) float64 ranks scaled into (0, 1), tied scores sharing their mean rank."""
    _, position, counts = scores.unique(return_inverse=True, return_counts=True)
    return ((counts.cumsum(0) - counts.double() / 2) / len(scores))[position]
