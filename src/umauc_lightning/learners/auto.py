"""Choosing a learner for users' data, with no labels."""

import logging
from dataclasses import dataclass

from torch import Tensor

from umauc_lightning.bags import Bags
from umauc_lightning.core.heldout import explained_order, standard_error
from umauc_lightning.core.mixture import BagMeans
from umauc_lightning.diagnostics.cautions import ONE_DIRECTION
from umauc_lightning.learners.additive import AdditiveLearner
from umauc_lightning.learners.base import Learner, Settings, Trial
from umauc_lightning.learners.cnn import CNNLearner
from umauc_lightning.learners.splits import split_for_selection
from umauc_lightning.learners.two_layer import TwoLayerLearner
from umauc_lightning.networks.table import TableNetwork

log = logging.getLogger(__name__)
_CLEARLY_BETTER = 2.0  # standard errors
# A flexible network always tells natural groups apart a little better, and ranks their members worse.
_FAR_BETTER = 1.5
_ROWS_PER_CHUNK = 4096


@dataclass(frozen=True)
class Choice:
    """The chosen learner and its trial.

    Attributes:
        candidates: each learner's held-out R² of the order; empty if too few rows could be held out.
        means: the bags' mean features; None for images.
    """

    learner: Learner
    trial: Trial
    candidates: dict[str, float]
    means: BagMeans | None


def choose(bags: Bags, method: str, settings: Settings) -> Choice:
    """Try the learners from the most cautious on, and move to a later one only on strong evidence."""
    means = _means(bags, settings) if bags.features.kind == "table" else None
    is_mixture = means is None or (means.one_direction_share() or 0) >= ONE_DIRECTION
    learners = _learners(bags, settings)
    if method != "auto":
        learners = [learner for learner in learners if learner.method_name == method]
    elif not is_mixture:  # The likelihood leans on the assumption far harder than Um-AUC does.
        learners = [learner for learner in learners if learner.method_name != "umauc_plus"]
    split = split_for_selection(bags, settings.seed)
    if split is None:
        return Choice(learner=learners[0], trial=learners[0].train(bags, None), candidates={}, means=means)
    trials, explained = [], []
    for learner in learners:
        log.info("Training %s.", learner.name)
        trials.append(learner.train(bags, split))
        scores = trials[-1].fitted.scorer.score(bags.features, split.held_out.source)
        explained.append(explained_order(scores, split.held_out.bag))
    best = 0
    for challenger in range(1, len(learners)):
        if _beats(explained[challenger], explained[best], factor=1.0 if is_mixture else _FAR_BETTER):
            best = challenger
    candidates = {learner.name: float(rows.mean()) for learner, rows in zip(learners, explained, strict=True)}
    return Choice(learner=learners[best], trial=trials[best], candidates=candidates, means=means)


def _learners(bags: Bags, settings: Settings) -> list[Learner]:
    if bags.features.kind == "images":
        return [CNNLearner("umauc_plus", settings), CNNLearner("umauc", settings)]
    return [
        AdditiveLearner("umauc", settings),
        TwoLayerLearner("umauc", settings),
        TwoLayerLearner("umauc_plus", settings),
    ]


def _means(bags: Bags, settings: Settings) -> BagMeans:
    expand = TableNetwork(bags.features.row_shape, settings.level_shares).expand
    return BagMeans((expand(bags.features.take(rows)) for rows in bags.source.split(_ROWS_PER_CHUNK)), bags.bag)


def _beats(explained: Tensor, incumbent: Tensor, factor: float) -> bool:
    gain = explained - incumbent
    is_clear = gain.mean() > _CLEARLY_BETTER * standard_error(gain)
    return bool(is_clear and explained.mean() > factor * incumbent.mean())
