"""From m ordered bags to m − 1 binary problems, and the AUC losses on them."""

from typing import Any

import torch
from torch import Tensor, nn

from umauc_lightning.core.shapes import as_head_columns, as_paired_vectors, as_vector

_SMALLEST_VARIANCE = 0.01  # A head with a handful of positives is mostly noise: balance it only so far.


def head_cuts(sizes: Tensor, max_heads: int | None = None) -> Tensor:
    """Where each head splits the bags: head k calls the first ``cuts[k]`` bags positive.

    Up to ``max_heads`` these are the paper's m − 1 cuts. Above it they are the bag boundaries
    nearest to even shares of the rows, which stays consistent by the paper's Theorem 2.

    Args:
        sizes: (m,) rows in each bag, highest prior first.

    Returns:
        (K,) increasing integers in [1, m − 1].

    Example:
        >>> sizes = torch.tensor([10, 10, 10, 30])
        >>> head_cuts(sizes), head_cuts(sizes, max_heads=1)
        (tensor([1, 2, 3]), tensor([3]))
    """
    sizes = as_vector("sizes", sizes)
    bag_count = len(sizes)
    if bag_count < 2:
        raise ValueError(f"Ranking needs at least 2 bags, got {bag_count}.")
    if max_heads is None or bag_count - 1 <= max_heads:
        return torch.arange(1, bag_count)
    boundaries = sizes.cumsum(0)[:-1].double() / sizes.sum()
    wanted = torch.arange(1, max_heads + 1, dtype=torch.float64) / (max_heads + 1)
    midpoints = (boundaries[1:] + boundaries[:-1]) / 2
    return torch.searchsorted(midpoints, wanted).unique() + 1


def class_ranks(order: Tensor) -> Tensor:
    """Each bag's rank in each class, from 0 where ``order`` is highest: (m, C) → (m, C). Ties share a rank.

    Example:
        >>> class_ranks(torch.tensor([[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]])).tolist()
        [[0, 1], [1, 0], [0, 1]]
    """
    return torch.stack([(-column).unique(return_inverse=True)[1] for column in order.T], 1)


def positive_shares(sizes: Tensor, cuts: Tensor) -> Tensor:
    """p_k, the share of all rows that head k calls positive: (m,), (K,) → (K,).

    Example:
        >>> positive_shares(torch.tensor([10, 10, 20]), torch.tensor([1, 2]))
        tensor([0.2500, 0.5000])
    """
    sizes, cuts = as_vector("sizes", sizes), as_vector("cuts", cuts)
    return (sizes.cumsum(0)[cuts - 1].double() / sizes.sum()).float()


def surrogate_labels(bag: Tensor, cuts: Tensor) -> Tensor:
    """y_ik = 1 where row i's bag is before cut k, else 0: (N,), (K,) → (N, K) float32.

    Example:
        >>> surrogate_labels(torch.tensor([0, 1, 2]), torch.tensor([1, 2])).tolist()
        [[1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]
    """
    return (as_vector("bag", bag).unsqueeze(1) < as_vector("cuts", cuts)).float()


class MinMaxAUCLoss(nn.Module):
    """Eq. 18 of Xie, Liu and Li (2024), with the margin of Yuan et al. (2021).

    With s a head's score in [0, 1], y its surrogate label and p the share of positives::

        (1−p)(s−a)²·y + p(s−b)²·(1−y) + 2α[p(1−p)M + p·s·(1−y) − (1−p)·s·y] − p(1−p)α²

    averaged over rows and heads. Minimise it over the network, a and b, and maximise it over
    α ≥ 0. At the saddle point it is p(1−p) times the pairwise loss E[(M − s⁺ + s⁻)²]. Away from
    it the value can be negative and does not show progress.

    p is fixed, not counted in the batch, so a batch that misses a bag is no special case.

    Args:
        shares: (K,) p for each head, over the whole training set.
        margin: M. The larger it is, the more the gap between the two sides' mean scores counts
            against the spread within each. Gradients grow with it.
        balanced: undo the factor p(1−p), so that heads near the ends of the order count as much as
            those in the middle, as in eq. 17. The weights are scaled to leave the total as it was.

    Example:
        >>> loss = MinMaxAUCLoss(torch.tensor([0.5]))
        >>> loss(torch.tensor([0.9, 0.1]), torch.tensor([1, 0])).backward()
        >>> loss.a.grad, loss.b.grad  # Descent takes a and b towards the two sides' mean scores.
        (tensor([-0.2000]), tensor([0.2000]))
    """

    shares: Tensor
    weights: Tensor | None

    def __init__(self, shares: Tensor, margin: float = 1.0, balanced: bool = False) -> None:
        super().__init__()
        if not bool(((shares > 0) & (shares < 1)).all()):
            raise ValueError("Every head needs rows on both sides: shares must lie in (0, 1).")
        if shares.ndim > 1:
            shares = as_vector("shares", shares)
        if not margin > 0:
            raise ValueError(f"margin must be positive, got {margin}.")
        self.margin = margin
        self.register_buffer("shares", shares.float())
        variance = (self.shares * (1 - self.shares)).clamp(min=_SMALLEST_VARIANCE)
        self.register_buffer("weights", variance.mean() / variance if balanced else None)
        # The saddle point of an untrained network, whose scores are all near 1/2.
        self.a = nn.Parameter(torch.full_like(self.shares, 0.5))
        self.b = nn.Parameter(torch.full_like(self.shares, 0.5))
        self.alpha = nn.Parameter(torch.full_like(self.shares, margin))

    def forward(self, scores: Tensor, labels: Tensor) -> Tensor:
        """(N, K) scores in [0, 1] and (N, K) labels in {0, 1} → a scalar. With one head, either may be (N,)."""
        shares = self.shares
        if scores.shape != labels.shape or scores.shape[1:] != shares.shape:
            scores, labels = as_head_columns(scores, labels, shares.numel())
        return _Objective.apply(scores, labels, self.a, self.b, self.alpha, shares, self.margin, self.weights)


class _Objective(torch.autograd.Function):
    """The gradients fall out of the value's own terms, for half of the operations that autograd would run."""

    @staticmethod
    def forward(
        ctx: Any,
        scores: Tensor,
        labels: Tensor,
        a: Tensor,
        b: Tensor,
        alpha: Tensor,
        p: Tensor,
        margin: float,
        weights: Tensor | None,
    ) -> Tensor:
        labels = labels.to(p.dtype)
        signed_weight, variance = p - labels, p - p * p  # p for a negative, −(1−p) for a positive
        if weights is not None:
            signed_weight, variance = signed_weight * weights, variance * weights
        deviation = scores - torch.lerp(b, a, labels)
        pull = signed_weight.abs() * deviation
        slope = torch.addcmul((signed_weight * scores).mean(0), variance, margin - alpha)  # ½ ∂/∂α
        ctx.save_for_backward(torch.addcmul(pull, signed_weight, alpha), pull, labels, slope)
        return (pull * deviation).mean() + (alpha * torch.addcmul(2 * slope, variance, alpha)).mean()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, output: Tensor) -> tuple[Tensor | None, ...]:
        to_scores, pull, labels, slope = ctx.saved_tensors
        factor = output * (2 / pull.numel())
        on_positives = (pull * labels).sum(0)
        to_a, to_b = on_positives * -factor, (on_positives - pull.sum(0)) * factor
        return to_scores * factor, None, to_a, to_b, slope * (factor * len(pull)), None, None, None


def pairwise_loss(scores: Tensor, bag: Tensor, margin: float = 1.0) -> Tensor:
    """Eq. 10, naively: the mean of (M − s_i + s_j)² over all pairs with i in an earlier bag than j.

    Every pair counts alike, which is z_ij ∝ n_i·n_j. Time and memory are O(N²). Rows that are
    all of one bag give zero.

    Args:
        scores: (N,).
        bag: (N,), 0 for the highest prior.

    Example:
        >>> pairwise_loss(torch.tensor([1.0, 0.5, 0.0]), torch.tensor([0, 1, 1]))
        tensor(0.1250)
    """
    scores, bag = as_paired_vectors(scores, "bag", bag)
    ordered = (bag.unsqueeze(1) < bag).to(scores.dtype)
    shortfall = margin - scores.unsqueeze(1) + scores
    return (ordered * shortfall.square()).sum() / ordered.sum().clamp(min=1)


def pairwise_risk(scores: Tensor, labels: Tensor) -> Tensor:
    """Eq. 17 in O(NK): each head's E[(1 − s⁺ + s⁻)²] = Var s⁺ + Var s⁻ + (1 − E s⁺ + E s⁻)².

    Args:
        scores: (N, K), or (N, 1) for one score under every cut.
        labels: (N, K) surrogate labels.

    Returns:
        The mean over the heads that have rows on both sides.
    """
    sides = torch.stack([labels, 1 - labels])
    weights = sides / sides.sum(1, keepdim=True)
    means = (weights * scores).sum(1)
    variances = (weights * (scores - means.unsqueeze(1)).square()).sum(1)
    return (variances.sum(0) + (1 - means[0] + means[1]).square()).nanmean()
