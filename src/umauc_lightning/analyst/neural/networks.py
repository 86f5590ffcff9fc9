"""Three recipes for a network, and how one is trained and chosen."""

import copy
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.analyst.additive import Evidence
from umauc_lightning.core.bags import Bags, Split
from umauc_lightning.core.identifiability import doubt_about_order, doubt_about_priors
from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.methods.umauc_plus import UmAUCPlus
from umauc_lightning.model.additive import Layout
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.devices import default_device, on_device
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.networks.small_cnn import SmallCNN
from umauc_lightning.networks.table import TableNetwork
from umauc_lightning.training.augmentation import RandomAffine
from umauc_lightning.training.options import Hardware, Recipe
from umauc_lightning.training.selection import HeldOut, explained_order, standard_error

log = logging.getLogger(__name__)
_SMALLEST_BATCH, _FEWEST_STEPS_PER_EPOCH = 32, 8
_SELECTION_SHARE, _FEWEST_SELECTION_ROWS, _MOST_SELECTION_ROWS = 0.15, 12, 50_000
_CLEARLY_BETTER = 2.0  # Standard errors.


@dataclass(frozen=True)
class NetworkRecipe:
    """A network, and how to train it for about so many ``steps``. ``methods`` has each method's own settings."""

    name: str
    backbone: type
    options: dict[str, Any]
    methods: dict[str, Callable[[], Method]]
    steps: int
    largest_batch: int
    fewest_epochs: int


LINEAR = NetworkRecipe(
    "a linear model",
    TableNetwork,
    {"depth": 0},
    {"umauc": lambda: UmAUCAdamW(lr=0.01, weight_decay=3.0)},
    steps=300,
    largest_batch=512,
    fewest_epochs=3,
)
TWO_LAYERS = NetworkRecipe(
    "a two-layer network",
    TableNetwork,
    {"depth": 2},
    {
        "umauc": lambda: UmAUCAdamW(lr=5e-3, weight_decay=0.3),
        "umauc_plus": lambda: UmAUCPlus(lr=5e-3, weight_decay=3.0),
    },
    steps=600,
    largest_batch=512,
    fewest_epochs=3,
)
SMALL_CNN = NetworkRecipe(
    "a small CNN",
    SmallCNN,
    {"pools": 3, "whiten": True},
    {"umauc_plus": UmAUCPlus, "umauc": UmAUCAdamW},
    steps=1000,
    largest_batch=128,
    fewest_epochs=10,
)


@dataclass(frozen=True)
class Network:
    """A trained network. ``estimated_priors`` has a rate for each rank, highest first, where the method learns them."""

    scorer: Scorer
    recipe: NetworkRecipe
    method: str | Method
    epochs: int
    estimated_priors: list[float] | None

    @property
    def method_name(self) -> str:
        return _name(self.method)

    def score(self, rows: np.ndarray) -> np.ndarray:
        with on_device(self.scorer, default_device() if self.recipe is SMALL_CNN else torch.device("cpu")):
            return self.scorer.score(torch.from_numpy(rows)).double().numpy()

    def doubt_about_rates(self, scores: np.ndarray, rank: np.ndarray, names: list[str]) -> str | None:
        """From the (N,) ``scores`` and ``rank`` of the training rows, and a name for each rank."""
        if self.estimated_priors is None:
            return None
        logits = torch.from_numpy(scores)
        return doubt_about_order(logits, torch.from_numpy(rank), names, "rates") or doubt_about_priors(
            logits, self.estimated_priors, "rates"
        )


class Networks:
    """Trains networks on any part of the ``rows``: (N, D) floats in a ``layout``, or images, which have none.

    ``epochs`` is set from the number of rows unless it is given, and is then ``most_epochs`` at most. Rows that
    ``are_embedded`` are a frozen network's features of images. A network is not shown the (D,) ``hidden`` inputs,
    which describe groups: by those it would fit the order, and rank nobody within a group.
    """

    def __init__(
        self,
        rows: np.ndarray,
        layout: Layout | None,
        evidence: Evidence,
        seed: int,
        epochs: int | None = None,
        most_epochs: int = 60,
        hardware: Hardware | None = None,
        are_embedded: bool = False,
        hidden: np.ndarray | None = None,
    ) -> None:
        self.are_embedded = are_embedded
        self.rows, self.layout, self.evidence = rows, layout, evidence
        self.seed, self.epochs, self.most_epochs, self.hardware = seed, epochs, most_epochs, hardware
        rank = np.unique(-evidence.order[evidence.group], return_inverse=True)[1]
        is_table = layout is not None and bool(layout.level_counts or max(layout.number_widths, default=1) > 1)
        self.shown = rows if hidden is None else np.where(hidden, 0, rows)
        self.bags = Bags.of_rows(torch.from_numpy(self.shown), torch.from_numpy(rank), "table" if is_table else None)

    def best(
        self,
        method: str | Method,
        among: np.ndarray,
        is_mixture: bool = True,
        rival: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Network | None:
        """The most cautious network that no other clearly beats on a selection of the rows ``among``.

        A ``rival`` comes before them all, and None says that it won. It gives (N,) scores, from the rows to learn from.
        """
        candidates = self._candidates(method, is_mixture)
        if (split := self._split(among)) is None or not self.shown.any():
            return None if rival else self.train(*candidates[0], among)
        source, rank, _ = split.held_out
        best, to_beat = None, None
        if rival is not None:
            to_beat = explained_order(torch.from_numpy(rival(split.training.source.numpy()))[source], rank)
        for candidate in candidates:
            network = self.train(*candidate, among)
            explained = explained_order(torch.from_numpy(network.score(self.rows[source.numpy()])), rank)
            # A flexible network always tells natural groups apart a little better, and ranks their members worse.
            if to_beat is not None and not _beats(explained, to_beat, factor=1.0 if is_mixture else 1.5):
                break  # Where one network finds nothing more, the same under another loss is not worth its time.
            best, to_beat = network, explained
        return best

    def train(self, recipe: NetworkRecipe, method: str | Method, among: np.ndarray) -> Network:
        """On the rows at the positions ``among``, some of which choose the epoch if they can be spared."""
        from umauc_lightning.training.fit import fit  # Lightning takes seconds to import. Bad input need not wait.

        log.info("Training %s with %s, on %s rows.", _name(method), recipe.name, f"{len(among):,}")
        split, schedule = self._split(among), self._schedule(recipe, len(among))
        bags = self._weighted(split.training if split else self._subset(among))
        if split:
            schedule = replace(schedule, selection=HeldOut(share=_SELECTION_SHARE))
        options = recipe.options | ({"level_shares": self.layout.level_shares(self.shown)} if self.layout else {})
        fresh = recipe.methods[method]() if isinstance(method, str) else copy.deepcopy(method)
        fitted = fit(
            Split(bags, split.held_out) if split else bags,
            fresh,
            Architecture(recipe.backbone, options),
            schedule,
            self.hardware,
            priors=None if fresh.needs == "order" else self._rates(bags),
            progress=log.isEnabledFor(logging.INFO),
        )
        if self.shown is not self.rows:
            _ignore_hidden_inputs(fitted.scorer, self.shown)
        return Network(fitted.scorer, recipe, method, fitted.epoch, fitted.estimated_priors)

    def _candidates(self, method: str | Method, is_mixture: bool) -> list[tuple[NetworkRecipe, str | Method]]:
        recipe = SMALL_CNN if self.layout is None else TWO_LAYERS
        if method == "auto":  # The likelihood leans on the assumption far harder than Um-AUC does.
            return [(recipe, name) for name in recipe.methods if is_mixture or name != "umauc_plus"]
        return [(LINEAR, method), (recipe, method)] if method == "umauc" and self.layout else [(recipe, method)]

    def _schedule(self, recipe: NetworkRecipe, rows: int) -> Recipe:
        """Enough epochs for the recipe's steps, and batches small enough to give an epoch several."""
        batch_size = min(recipe.largest_batch, max(_SMALLEST_BATCH, rows // _FEWEST_STEPS_PER_EPOCH))
        epochs = min(max(math.ceil(recipe.steps * batch_size / rows), recipe.fewest_epochs), self.most_epochs)
        schedule = Recipe(epochs=self.epochs or epochs, batch_size=batch_size, seed=self.seed)
        if recipe is LINEAR:
            return schedule
        return replace(schedule, average=1.0, augment=RandomAffine() if recipe is SMALL_CNN else None)

    def _subset(self, among: np.ndarray) -> Bags:
        return self.bags.subset(torch.from_numpy(np.isin(np.arange(len(self.rows)), among)))

    def _split(self, among: np.ndarray) -> Split | None:
        split = self._subset(among).hold_out(_SELECTION_SHARE, self.seed, _MOST_SELECTION_ROWS)
        rank = split.held_out.bag
        return split if len(rank) >= _FEWEST_SELECTION_ROWS and len(rank.unique()) > 1 else None

    def _rates(self, bags: Bags) -> Tensor | None:
        if self.evidence.rates is None:
            return None
        by_bag = np.zeros(len(bags.sizes), np.float32)
        by_bag[bags.bag.numpy()] = self.evidence.rates[self.evidence.group[bags.source.numpy()]]
        return torch.from_numpy(by_bag)

    def _weighted(self, bags: Bags) -> Bags:
        """Each bag at its own size, with its rows repeated in proportion to their weights (systematic resampling)."""
        if self.evidence.weights is None:
            return bags
        order = bags.bag.argsort(stable=True)
        bag, weight = bags.bag[order], torch.from_numpy(self.evidence.weights)[bags.source[order]]
        expected = weight * (bags.sizes / torch.bincount(bag, weight))[bag]
        rows = order[torch.searchsorted(expected.cumsum(0), torch.arange(len(bag)) + 0.5)]
        return Bags(bags.features, bags.source[rows], bags.bag[rows], bags.unit[rows])


@torch.no_grad()
def _ignore_hidden_inputs(scorer: Scorer, shown: np.ndarray) -> None:
    """Their weights are still as they were drawn, and the rows to score are not masked."""
    network = scorer.backbone
    assert isinstance(network, TableNetwork)
    is_hidden = np.r_[~shown[:, : network.number_count].any(0), (network.shares % 1 == 0).numpy()]
    network.get_parameter("layers.1.weight")[:, is_hidden] = 0


def _name(method: str | Method) -> str:
    return method if isinstance(method, str) else type(method).__name__


def _beats(explained: Tensor, incumbent: Tensor, factor: float) -> bool:
    gain = explained - incumbent
    return bool(gain.mean() > _CLEARLY_BETTER * standard_error(gain) and explained.mean() > factor * incumbent.mean())


def require_method(method: object, has_rates: bool) -> None:
    """For a ``method`` that is not the name of a built-in one."""
    if not isinstance(method, Method):
        raise InputError(f"method must be auto, umauc or umauc_plus, or a Method object; got {method!r}.")
    if method.needs == "labels":
        raise InputError(f"{_name(method)} needs every row's true label. Pass the few that you have as labels.")
    if method.needs != "order" and not has_rates:
        raise InputError(f"{_name(method)} needs the groups' rates. Pass them as y, with rates=True.")
