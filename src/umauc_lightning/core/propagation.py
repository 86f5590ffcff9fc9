"""Label propagation: what a sample's nearest neighbours say about it, by the bags that they are in."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from umauc_lightning.core.stores import MOST_CHANNELS, Store

_THUMBNAIL_SIDE, _COMPONENTS, _WHITENING = 16, 64, 0.15
_HOPS, _FOLDS = 4, 16
_LEAST_CHANCE, _TINY = 1e-12, 1e-30
_BLOCK = 2**16  # Neighbours are sought within random blocks of this size, so the cost grows linearly.


def propagate_ranks(samples: Store, source: Tensor, bag: Tensor, neighbours: int) -> Tensor:
    """The mean rank of the bags around each sample: S images or vectors, (N,), (N,) → (S,).

    Ranks spread for a few hops over the graph of nearest neighbours. Each fold of the samples
    hears only the other folds, so a sample's own bags never come back to it. The results have mean 0
    and variance 1 over the rows, and a sample that is in no row takes no part and gets 0.
    """
    used, node = source.unique(return_inverse=True)
    nearest = nearest_neighbours(embed(samples, used), neighbours)
    rank = bag.float().mean() - bag
    own_fold = functional.one_hot(torch.arange(len(used)) % _FOLDS, _FOLDS).unsqueeze(2)
    sum_and_count = torch.zeros(len(used), 2).index_add_(0, node, torch.stack([rank, torch.ones(len(bag))], 1))
    heard = diffuse((own_fold * sum_and_count.unsqueeze(1)).flatten(1), nearest, _HOPS).view(-1, _FOLDS, 2)
    total, count = (heard * (1 - own_fold)).sum(1).unbind(1)
    propagated = total / count.clamp(min=1e-12)
    spread, mean = torch.std_mean(propagated[node])
    return torch.zeros(len(samples)).index_copy_(0, used, (propagated - mean) / spread.clamp(min=1e-6))


def has_neighbours(samples: Store) -> bool:
    """Whether `embed` takes them: vectors, or images with their channels first or last."""
    shape = samples.row_shape
    return samples.kind in ("images", "vectors") or (len(shape) == 3 and min(shape[0], shape[2]) <= MOST_CHANNELS)


def embed(samples: Store, used: Tensor) -> Tensor:
    """(n, D) unit vectors: the main components of vectors or thumbnails, with their variances evened out a little."""
    chunks = (chunk.cpu().float() for chunk in samples.stream(used.split(256)))
    points = torch.cat([_thumbnails(chunk) if chunk.ndim == 4 else chunk for chunk in chunks])
    points -= points.mean(0)
    variances, axes = torch.linalg.eigh((points.T @ points).double() / len(points))
    projection = (axes / variances.clamp(min=1) ** _WHITENING)[:, -_COMPONENTS:]
    return functional.normalize(points @ projection.float())


def _thumbnails(images: Tensor) -> Tensor:
    planes = images.permute(0, 3, 1, 2) if images.shape[3] <= MOST_CHANNELS else images
    window = [math.ceil(side / _THUMBNAIL_SIDE) for side in planes.shape[2:]]
    return functional.avg_pool2d(planes, window, ceil_mode=True).flatten(1)


def nearest_neighbours(points: Tensor, count: int) -> Tensor:
    """(n, count) the other points that are most like each; fewer where there are not so many."""
    shuffled = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))
    blocks = shuffled.tensor_split(math.ceil(len(points) / _BLOCK))
    nearest = torch.empty(len(points), min(count, len(blocks[-1]) - 1), dtype=torch.long)
    for block in blocks:
        members = points[block]
        for start in range(0, len(block), 128):
            similarity = members[start : start + 128] @ members.T
            similarity.diagonal(start).fill_(-math.inf)
            nearest[block[start : start + 128]] = block[similarity.topk(nearest.shape[1], sorted=False).indices]
    return nearest


def diffuse(values: Tensor, nearest: Tensor, hops: int = 1) -> Tensor:
    """At each hop, a point takes the mean of its neighbours and of those whose neighbour it is."""
    degree = (nearest.shape[1] + torch.bincount(nearest.flatten(), minlength=len(values))).clamp(min=1).unsqueeze(1)
    for _ in range(hops):
        total = torch.zeros_like(values)
        for neighbour in nearest.T:
            total.add_(values[neighbour]).index_add_(0, neighbour, values)
        values = total / degree
    return values


def fit_to_counts(weights: Tensor, bag: Tensor, counts: Tensor, steps: int) -> Tensor:
    """Sinkhorn's rescaling of (N, C) weights, so that each row sums to 1, and each bag's rows to its (m, C) counts.

    Example:
        >>> weights, bag = torch.tensor([[0.99, 0.01], [0.8, 0.2]]), torch.tensor([0, 0])
        >>> fit_to_counts(weights, bag, torch.tensor([[1.0, 1.0]]), steps=50).argmax(1)
        tensor([0, 1])
    """
    chances = functional.normalize(weights, p=1, eps=_TINY).clamp(min=_LEAST_CHANCE)
    for _ in range(steps):
        totals = chances.new_zeros(counts.shape).index_add_(0, bag, chances)
        chances *= (counts / totals.clamp(min=_TINY)).index_select(0, bag)
        chances /= chances.sum(1, keepdim=True)
    return chances
