"""Choosing a method, a network and a stopping point for users' data, with no labels."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from torch import Tensor

from umauc_lightning.bags import Bags
from umauc_lightning.core.heldout import explained_order
from umauc_lightning.core.mixture import BagMeans
from umauc_lightning.data.augmentation import RandomAffine
from umauc_lightning.errors import InputError, require_integer
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.umauc_adamw import UmAUCAdamW
from umauc_lightning.methods.umauc_plus import UmAUCPlus
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.small_cnn import SmallCNN
from umauc_lightning.networks.table import TableNetwork
from umauc_lightning.training.datamodule import MOST_HELD_OUT
from umauc_lightning.training.fit import Fitted, fit
from umauc_lightning.training.options import Recipe
from umauc_lightning.training.selection import FinalEpoch, HeldOut

log = logging.getLogger(__name__)
METHODS = ("auto", "umauc", "umauc_plus")
ONE_DIRECTION = 0.85  # From this share on, the bags look like mixtures of the same two classes.
_RULE = HeldOut(share=0.15)
_FEWEST_HELD_OUT = 12
_CLEARLY_BETTER = 2.0  # standard errors
# A flexible network always tells natural groups apart a little better, and ranks their members worse.
_FAR_BETTER = 1.5


@dataclass(frozen=True)
class Candidate:
    """``self_limiting``: its regularisation, not its stopping point, keeps it from memorising."""

    method_name: str
    network: str
    method: Callable[[], Method]
    architecture: Architecture
    recipe: Recipe
    self_limiting: bool = False


@dataclass(frozen=True)
class Choice:
    """``trials`` gives each candidate's held-out R² of the order; ``means`` is None for images."""

    candidate: Candidate
    fitted: Fitted
    trials: dict[str, float]
    means: BagMeans | None

    def final(self, bags: Bags) -> Fitted:
        """The model to hand over. One that needs no held-out rows is trained again, on all of ``bags``."""
        if not (self.candidate.self_limiting and self.trials):
            return self.fitted
        return _fit(bags, self.candidate, epochs=self.fitted.epoch, selection=FinalEpoch())


def choose(bags: Bags, level_shares: Sequence[Sequence[float]], method: str, seed: int, epochs: int | None) -> Choice:
    """Try the candidates from the most cautious on, and move to a later one only on strong evidence."""
    check_request(method, seed, epochs)
    means = None
    if bags.features.kind == "table":
        expand = TableNetwork(bags.features.row_shape, level_shares).expand
        means = BagMeans((expand(bags.features.take(rows)) for rows in bags.source.split(4096)), bags.bag)
    mixed = means is None or (means.one_direction_share() or 0) >= ONE_DIRECTION
    candidates = _table_candidates(bags, level_shares, seed) if means else _image_candidates(bags, seed)
    if method == "auto":  # The likelihood leans on the assumption far harder than Um-AUC does.
        candidates = [candidate for candidate in candidates if mixed or candidate.method_name != "umauc_plus"]
    else:
        candidates = [candidate for candidate in candidates if candidate.method_name == method]
    if epochs is not None:
        candidates = [replace(one, recipe=replace(one.recipe, epochs=epochs)) for one in candidates]
    _, held_out = bags.hold_out(_RULE.share, seed, MOST_HELD_OUT)  # The rows that `fit` will set aside.
    if len(held_out.bag) < _FEWEST_HELD_OUT or len(held_out.bag.unique()) < 2:
        return Choice(candidates[0], _fit(bags, candidates[0], selection=FinalEpoch()), {}, means)
    trials: dict[str, float] = {}
    best: tuple[Candidate, Fitted, Tensor] | None = None
    for candidate in candidates:
        log.info("Training %s with %s.", candidate.method_name, candidate.network)
        fitted = _fit(bags, candidate)
        explained = explained_order(fitted.scorer.score(bags.features, held_out.source), held_out.bag)
        trials[f"{candidate.method_name} with {candidate.network}"] = float(explained.mean())
        if best is None or _beats(explained, best[2], 1.0 if mixed else _FAR_BETTER):
            best = candidate, fitted, explained
    assert best is not None
    return Choice(best[0], best[1], trials, means)


def check_request(method: str, seed: int, epochs: int | None) -> None:
    if method not in METHODS:
        raise InputError(f"The method must be one of {', '.join(METHODS)}, which need only the order; got {method!r}.")
    require_integer("seed", seed, 0)
    if epochs is not None:
        require_integer("epochs", epochs, 1)


def _beats(explained: Tensor, incumbent: Tensor, factor: float) -> bool:
    gain = explained - incumbent
    is_clear = gain.mean() > _CLEARLY_BETTER * gain.std() / math.sqrt(len(gain))
    return bool(is_clear and explained.mean() > factor * incumbent.mean())


def _fit(bags: Bags, candidate: Candidate, **changes: object) -> Fitted:
    recipe = replace(candidate.recipe, **changes)  # type: ignore[arg-type]
    return fit(bags, candidate.method(), candidate.architecture, recipe, progress=log.isEnabledFor(logging.INFO))


def _recipe(bags: Bags, seed: int, largest_batch: int, steps: int, epoch_range: tuple[int, int]) -> Recipe:
    """Enough epochs for about ``steps`` steps, and batches small enough to give an epoch several."""
    batch_size = min(largest_batch, max(32, len(bags) // 8))
    epochs = min(max(math.ceil(steps * batch_size / len(bags)), epoch_range[0]), epoch_range[1])
    return Recipe(epochs, batch_size, seed, selection=_RULE)


def _table_candidates(bags: Bags, level_shares: Sequence[Sequence[float]], seed: int) -> list[Candidate]:
    additive = Architecture(TableNetwork, {"level_shares": level_shares, "depth": 0})
    flexible = Architecture(TableNetwork, {"level_shares": level_shares, "depth": 2})
    short, long = (_recipe(bags, seed, 512, steps, (3, 60)) for steps in (300, 600))
    averaged = replace(long, average=1.0)
    return [
        Candidate("umauc", "an additive model", partial(UmAUCAdamW, 0.01, 3.0), additive, short, self_limiting=True),
        Candidate("umauc", "a two-layer network", partial(UmAUCAdamW, 5e-3, 0.3), flexible, averaged),
        Candidate("umauc_plus", "a two-layer network", partial(UmAUCPlus, 5e-3, 3.0), flexible, averaged),
    ]


def _image_candidates(bags: Bags, seed: int) -> list[Candidate]:
    recipe = replace(_recipe(bags, seed, 128, 1000, (10, 60)), augment=RandomAffine(), average=1.0)
    network = Architecture(SmallCNN, {"pools": 3, "whiten": True})
    return [
        Candidate("umauc_plus", "a small CNN", UmAUCPlus, network, recipe),
        Candidate("umauc", "a small CNN", UmAUCAdamW, network, recipe),
    ]
