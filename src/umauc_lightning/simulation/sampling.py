"""Drawing bags from a labelled set (eq. 6), or taking its natural groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.core.bags import Bags, ReservedBags
from umauc_lightning.core.losses import class_ranks
from umauc_lightning.core.propagation import embed
from umauc_lightning.core.stores import Selection, Store
from umauc_lightning.errors import InputError, listing, require_integer
from umauc_lightning.simulation.datasets import SampleSet, binary_labels, class_numbers, digest, text_bytes
from umauc_lightning.simulation.priors import Clustered

VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Simulation:
    """Bags, and the truth behind them. A method gets only what it is `told`.

    Attributes:
        true_priors: (m,) in the order given to the method. With ``classes``, (m, C), by the share of the first.
        labels: (S,) the label of each source sample. With ``classes``, (S, C), true for its own.
        test_labels: (T,) with ``classes``, places among them.
        digest: identifies the samples and their bags.
        groups: (S,) each source sample's natural group, where the bags are those.
        priors_are_realised: they were counted in the bags, and not drawn.
        classes: their ids or names, if all of them are learnt.
    """

    drawn: Bags
    true_priors: np.ndarray
    labels: Tensor
    test_samples: Store
    test_labels: Tensor
    digest: str
    groups: np.ndarray | None = None
    priors_are_realised: bool = False
    classes: list | None = None

    def priors(self) -> Tensor:
        return self.proportions() if self.priors_are_realised else torch.tensor(self.true_priors, dtype=torch.float32)

    def proportions(self) -> Tensor:
        """The shares that each bag has, which are its priors only on average.

        Reserved rows count only in a bag that is held out whole.
        """
        bags = self.drawn
        counts = ~bags.reserved if isinstance(bags, ReservedBags) else torch.ones(len(bags), dtype=torch.bool)
        counts |= ~torch.isin(bags.bag, bags.bag[counts])
        bag, labels = bags.bag[counts], self.labels[bags.source[counts]].float()
        totals = torch.zeros(self.true_priors.shape).index_add_(0, bag, labels)
        return (totals.t() / bag.bincount()).t()

    def reserving(self, share: float, seed: int, whole_bags: bool = False) -> "Simulation":
        """With the rows to hold out chosen so that no training bag's proportion counts their labels."""
        bags = self.drawn
        if whole_bags:
            return replace(self, drawn=bags.reserving_whole_bags(share, seed))
        group = bags.bag if self.groups is None else torch.as_tensor(self.groups)[bags.source]
        held = bags.rows_to_hold_out(share, seed, group)
        return replace(self, drawn=ReservedBags(bags.features, bags.source, bags.bag, bags.unit, held))

    def told(self, needs: str) -> tuple[Bags, Tensor | None]:
        """The bags and their priors, with no more of the truth than a method ``needs``."""
        if needs == "labels":  # The positives are bag 0 and the negatives bag 1, or each class is a bag.
            labels = self.labels[self.drawn.source].long()
            if self.classes and (absent := list(compress(self.classes, ~labels.any(0).bool()))):
                raise InputError(f"No bag has drawn a row of the classes {listing(absent)}. Raise n.")
            return replace(self.drawn, bag=labels.argmax(1) if self.classes else 1 - labels), None
        return self.drawn, None if needs == "order" else self.priors() if needs == "priors" else self.proportions()

    def order(self, needs: str) -> Tensor | None:
        """(m, C) for the bags that are `told`, where several classes come with no priors. Ranks show no gaps."""
        if self.classes is None or needs in ("priors", "proportions"):
            return None
        return torch.eye(len(self.classes)) if needs == "labels" else -class_ranks(torch.tensor(self.true_priors))


def simulate(
    samples: SampleSet,
    positives: str | Sequence[int] | None,
    m: int,
    draw_priors: Any,
    draw_sizes: Callable[[int, int, np.random.Generator], np.ndarray],
    seed: int,
    swaps: int = 0,
    score_on: str = "test",
    n: int | None = None,
    bag_size: int | None = None,
    as_input: Callable[[Store], Store] = lambda store: store,
    merge_ties: bool = True,
) -> Simulation:
    """Draw m bags, unless the samples have natural groups. The result depends on these arguments alone.

    Args:
        positives: None keeps every class.
        swaps: how many pairs of bags end up in the wrong order, by swapping neighbours.
        score_on: ``"validation"`` keeps a fixed tenth of the training samples out of the bags, and
            scores on them in place of the test samples.
        n: rows over all the bags; by default, as many as there are samples.
        bag_size: rows in each bag, in place of ``m``.
        as_input: brings the samples to the form that the network takes.
        merge_ties: natural groups of equal rate share a bag, as an order has nothing to tell them apart by.
    """
    require_integer("swaps", swaps, 0)
    training, test = map(as_input, samples.stores())
    pool, held = _split(len(samples.y_train), score_on)
    if held is not None:
        test = Selection(training, torch.from_numpy(held))
    test_classes = samples.y_test if held is None else samples.y_train[held]
    if positives is None:
        ids = np.unique(samples.y_train[pool])
        labels, test_labels = samples.y_train[:, None] == ids, class_numbers(test_classes, ids, score_on)
        classes = [samples.class_names[one] for one in ids] if samples.class_names else ids.tolist()
    else:
        labels = binary_labels(samples.y_train, positives, "training", samples.class_names)
        classes, test_labels = None, binary_labels(test_classes, positives, score_on, samples.class_names)
    # A stream for each choice, so that changing one setting leaves the other draws as they were.
    prior_rng, size_rng, row_rng, swap_rng = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(4))
    nominal = None
    if samples.groups is not None and classes:
        members, priors = _by_proportion(_parts(pool, samples.groups[pool]), labels)
    elif samples.groups is not None:
        members, priors = _natural_bags(pool, samples.groups[pool], labels[pool], merge_ties, prior_rng)
    else:
        n, m = _rows_and_bags(len(pool) if n is None else n, m, bag_size)
        nominal = draw_priors.of_classes(m, len(classes), prior_rng) if classes else draw_priors(m, prior_rng)
        sizes = draw_sizes(n, m, size_rng)
        if nominal is None:
            rows = row_rng.permutation(_draw_rows(pool, sizes.sum(), row_rng))
            if isinstance(draw_priors, Clustered):
                rows = rows[_clustered(embed(training, torch.from_numpy(rows)).numpy(), sizes, row_rng)]
            members, priors = _by_proportion(np.split(rows, sizes.cumsum()[:-1]), labels)
        else:
            members, priors = _drawn_bags(pool, labels, nominal, sizes, row_rng)
    if (priors == priors[0]).all():
        shown = np.round(priors[0], 6)
        raise InputError(f"All {len(priors)} priors are equal ({shown}), so the order of the bags says nothing.")
    order = _swap_neighbours(len(priors), swaps, swap_rng)
    source = np.concatenate([members[index] for index in order])
    bag = np.repeat(np.arange(len(order)), [len(members[index]) for index in order])
    return Simulation(
        drawn=Bags.of_samples(training, torch.from_numpy(bag), torch.from_numpy(source)),
        true_priors=priors[order],
        labels=torch.from_numpy(labels),
        test_samples=test,
        test_labels=torch.from_numpy(test_labels),
        digest=digest(text_bytes(samples.train_digest), source, bag),
        groups=samples.groups,
        priors_are_realised=nominal is None,
        classes=classes,
    )


def _drawn_bags(
    pool: np.ndarray, labels: np.ndarray, priors: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each bag's rows and its prior, highest first."""
    priors = priors[np.argsort(-priors.reshape(len(priors), -1)[:, 0])]
    classes = [pool[own] for own in (labels[pool].T if labels.ndim == 2 else (labels[pool], ~labels[pool]))]
    return [_draw_bag(classes, size, prior, rng) for size, prior in zip(sizes, priors, strict=True)], priors


def _by_proportion(members: list[np.ndarray], labels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The same, of bags whose rows are given."""
    members = sorted(members, key=lambda rows: -labels[rows].mean(0).flat[0])
    return members, np.array([labels[rows].mean(0) for rows in members])


def _clustered(points: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of the points whose runs of ``sizes`` are the leaves of a random projection tree."""
    if len(sizes) == 1:
        return rng.permutation(len(points))
    one, other = points[rng.choice(len(points), 2, replace=False)]
    halves = np.array_split(sizes, 2)
    sides = np.split(np.argsort(points @ (one - other), kind="stable"), [halves[0].sum()])
    return np.concatenate([side[_clustered(points[side], own, rng)] for side, own in zip(sides, halves, strict=True)])


def _natural_bags(
    pool: np.ndarray, groups: np.ndarray, labels: np.ndarray, merge_ties: bool, rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """The same, with a bag for each group, or for each rate that a group has."""
    rate = np.bincount(groups, labels)[groups] / np.bincount(groups)[groups]
    tie_break = np.zeros(len(groups)) if merge_ties else rng.permutation(groups.max() + 1)[groups]
    keys, bag = np.unique(np.column_stack([-rate, tie_break]), axis=0, return_inverse=True)
    return _parts(pool, bag.ravel()), -keys[:, 0]


def _parts(pool: np.ndarray, part: np.ndarray) -> list[np.ndarray]:
    return np.split(pool[np.argsort(part, kind="stable")], np.unique(part, return_counts=True)[1].cumsum()[:-1])


def _rows_and_bags(n: int, m: int, bag_size: int | None) -> tuple[int, int]:
    require_integer("n", n, 2)
    if bag_size is not None:
        require_integer("bag_size", bag_size, 1)
        if 2 * bag_size > n:
            raise InputError(f"bag_size = {bag_size} leaves fewer than two bags in the {n} training rows.")
        return n - n % bag_size, n // bag_size
    require_integer("m", m, 2)
    if m > n:
        raise InputError(f"m = {m} is more bags than the {n} training rows.")
    return n, m


def _split(count: int, score_on: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The training samples that may go into bags, and those for validation."""
    if score_on == "test":
        return np.arange(count), None
    if score_on != "validation":
        raise InputError(f"score_on must be `test` or `validation`; got {score_on!r}.")
    held, pool = np.split(np.random.default_rng(0).permutation(count), [round(VALIDATION_SHARE * count)])
    return np.sort(pool), held


def _draw_bag(classes: list[np.ndarray], size: int, prior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    counts = rng.multinomial(size, prior if prior.ndim else [prior, 1 - prior])
    parts = [_draw_rows(own, count, rng) for own, count in zip(classes, counts, strict=True)]
    return rng.permutation(np.concatenate(parts))


def _draw_rows(pool: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """No sample repeats until the whole pool is used up."""
    whole_pools, rest = divmod(count, len(pool))
    return np.concatenate([np.tile(pool, whole_pools), rng.choice(pool, rest, replace=False)])


def _swap_neighbours(m: int, swaps: int, rng: np.random.Generator) -> np.ndarray:
    if swaps > m * (m - 1) // 2:
        raise InputError(f"swaps = {swaps} is more than the {m * (m - 1) // 2} pairs that {m} bags make.")
    order = np.arange(m)
    for _ in range(swaps):
        left = rng.choice(np.flatnonzero(np.diff(order) > 0))  # Never undo a swap.
        order[[left, left + 1]] = order[[left + 1, left]]
    return order
