"""Label-free checks of how bags differ in their mean features."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_MOST_BLOCKS = 30
_CLEAR = 10.0  # Deviations. Nearer to the noise, the direction is too uncertain to judge by.


class BagMeans:
    """Each bag's centred feature sums, from two halves of its rows, whose noise is independent.

    Args:
        chunks: (n, D) standardised features of successive rows.
        bag: (N,) the bag of each of those rows.

    Attributes:
        block: (N,) each row's block. Neighbouring bags are pooled in one, so that each mean rests on enough rows.
    """

    def __init__(self, chunks: Iterable[Tensor], bag: Tensor) -> None:
        bag_count = int(bag.max()) + 1
        self.count = min(bag_count, _MOST_BLOCKS)
        self.block = bag * self.count // bag_count
        half = torch.randperm(len(bag), generator=torch.Generator().manual_seed(0)) % 2
        cell, start, sums = half * self.count + self.block, 0, None
        for chunk in chunks:
            sums = chunk.new_zeros(2 * self.count, chunk.shape[1], dtype=torch.float64) if sums is None else sums
            sums.index_add_(0, cell[start : start + len(chunk)], chunk.double())
            start += len(chunk)
        assert sums is not None
        sums, sizes = sums.view(2, self.count, -1), torch.bincount(cell, minlength=2 * self.count).view(2, -1, 1)
        centred = sums - sizes * sums.sum(1, keepdim=True) / sizes.sum(1, keepdim=True).clamp(min=1)
        self.halves = centred / sizes.clamp(min=1).sqrt()

    def one_direction_share(self) -> float | None:
        """The share of the differences between bags that lies along a single direction.

        If bags differ only in their share of positives, their means lie on a line, and this is 1.
        None with two bags, whose means always do, or where no difference stands out from the noise.
        """
        first, second = self.halves
        products = first * second
        if self.count < 3 or products.sum() <= _CLEAR * self._noise():
            return None
        along = 0.0
        for one, other in ((first, second), (second, first)):
            direction = torch.linalg.svd(one, full_matrices=False).U[:, 0]
            along += float((direction @ one) @ (direction @ other)) / 2
        return min(1.0, along / float(products.sum()))

    def direction(self) -> Tensor:
        """(D,) along which the blocks differ most."""
        return torch.linalg.svd(self.halves.sum(0), full_matrices=False).Vh[0]

    def _noise(self) -> float:
        """The deviation of the halves' inner product if the bags were alike: √(bags · tr Σ²)."""
        noise = (self.halves[0] - self.halves[1]) / math.sqrt(2)
        gram = noise @ noise.T
        if_uncorrelated = gram.diagonal().mean().square() / noise.shape[1]
        measured = gram.triu(1).square().sum() / math.comb(self.count, 2)
        return math.sqrt(self.count * float(torch.maximum(measured, if_uncorrelated)))

    def order_p_value(self, permutations: int = 999) -> float:
        """How often a shuffled order of whole bags lines up with their means as well as the given one."""
        means, standing = self.halves.sum(0), torch.linspace(1, -1, self.count, dtype=torch.float64)
        shuffles = torch.rand(permutations, self.count, generator=torch.Generator().manual_seed(0)).argsort(1)
        alignment = (torch.cat([standing[None], standing[shuffles]]) @ means).square().sum(1)
        return float((alignment >= alignment[0] * (1 - 1e-9)).double().mean())
