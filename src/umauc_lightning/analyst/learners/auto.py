"""Choosing a learner for users' data, with no labels."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.analyst.diagnostics.cautions import ONE_DIRECTION
from umauc_lightning.analyst.diagnostics.group_tests import (
    FEWEST_GROUPS,
    FEWEST_UNSEEN_GROUPS,
    can_shuffle,
    unseen_groups_p_value,
)
from umauc_lightning.analyst.diagnostics.verdict import GROUP_LEVEL
from umauc_lightning.analyst.inputs.knowledge import Knowledge
from umauc_lightning.analyst.inputs.screening import between_share
from umauc_lightning.analyst.learners.additive import AdditiveLearner
from umauc_lightning.analyst.learners.base import Learner, Settings, Trial
from umauc_lightning.analyst.learners.closed_form import ClosedFormLearner
from umauc_lightning.analyst.learners.cnn import CNNLearner
from umauc_lightning.analyst.learners.group_regression import GroupRegressionLearner
from umauc_lightning.analyst.learners.own_method import OwnMethodOnImages, OwnMethodOnRows
from umauc_lightning.analyst.learners.splits import split_for_selection
from umauc_lightning.analyst.learners.two_layer import TwoLayerLearner
from umauc_lightning.core.bags import Bags
from umauc_lightning.core.heldout import explained_order, standard_error
from umauc_lightning.core.mixture import BagMeans
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.table import TableNetwork

log = logging.getLogger(__name__)
_CLEARLY_BETTER = 2.0  # standard errors
# A flexible network always tells natural groups apart a little better, and ranks their members worse.
_FAR_BETTER = 1.5
_SET_BY_THE_ORDER = 0.6  # The least share of how the groups differ along their line, in a mixture.
_FAR_BEYOND_THE_RATES = 2.0
_MOST_TRIAL_ROWS = 100_000  # Enough to show which learner suits a table. The chosen one is then given all the rows.
_CELLS_PER_CHUNK = 2**21


@dataclass(frozen=True)
class Choice:
    """The chosen learner and its trial.

    Attributes:
        candidates: the held-out R² of the rows' order, for each learner that was compared by it.
        means: the bags' mean features; None for images.
        is_mixture: whether the groups seem to differ in nothing but their rates.
        unseen_groups_p_value: for a network, the test of it on groups that it was not trained on, if they are enough.
    """

    learner: Learner
    trial: Trial
    candidates: dict[str, float]
    means: BagMeans | None
    is_mixture: bool
    unseen_groups_p_value: float | None


def choose(bags: Bags, method: str | Method, settings: Settings, knowledge: Knowledge | None = None) -> Choice:
    """An additive model, unless a network fits held-out rows clearly better and carries over to unseen groups.

    The additive model is Um-AUC's for mixtures and for a few groups, and otherwise the regression over groups. Held-out
    rows cannot decide that: the better a model recognises their groups, the better it fits their order.
    """
    is_table, knowledge = bags.features.kind != "images", knowledge or Knowledge()
    compared = _at_most(bags, _MOST_TRIAL_ROWS, settings.seed) if is_table and method == "auto" else bags
    means = BagMeans(_expanded(compared, settings), compared.bag) if is_table else None
    is_mixture = means is None or _is_mixture(means, compared, settings, knowledge.rates)
    if isinstance(method, Method):
        own = OwnMethodOnRows if is_table else OwnMethodOnImages
        learners: list[Learner] = [own(type(method).__name__, settings, method, knowledge.rates)]
    else:
        learners = _learners(bags, method, settings, is_mixture)
    trials, best, candidates = _compare(learners, compared, factor=1.0 if is_mixture else _FAR_BETTER)
    p_value = None if learners[best].is_additive else _test_on_unseen_groups(learners[best], compared)
    if method == "auto" and not is_mixture and p_value is not None and p_value > GROUP_LEVEL:
        best, p_value = 0, None  # The network only recognises the groups.
    learner, trial = learners[best], trials[best]
    has_many_groups = len(settings.members(bags).present) >= FEWEST_GROUPS
    if isinstance(learner, ClosedFormLearner) and has_many_groups and not is_mixture:
        learner = GroupRegressionLearner("group_regression", settings, knowledge)
        log.info("Training %s.", learner.name)
        trial = learner.train(bags, None)
    return Choice(
        learner=learner,
        trial=trial,
        candidates=candidates,
        means=means,
        is_mixture=is_mixture,
        unseen_groups_p_value=p_value,
    )


def _learners(bags: Bags, method: str, settings: Settings, is_mixture: bool) -> list[Learner]:
    """The most cautious first."""
    learners: list[Learner] = [CNNLearner("umauc_plus", settings), CNNLearner("umauc", settings)]
    if bags.features.kind != "images":
        additive = ClosedFormLearner("umauc", settings) if method == "auto" else AdditiveLearner("umauc", settings)
        learners = [additive, TwoLayerLearner("umauc", settings), TwoLayerLearner("umauc_plus", settings)]
    if method != "auto":
        return [learner for learner in learners if learner.method_name == method]
    if sum(map(len, settings.level_shares)) > len(bags):  # More levels than rows leave none to learn interactions from.
        return learners[:1]
    # The likelihood leans on the assumption far harder than Um-AUC does.
    return [learner for learner in learners if is_mixture or learner.method_name != "umauc_plus"]


def _compare(learners: list[Learner], bags: Bags, factor: float) -> tuple[list[Trial], int, dict[str, float]]:
    """The trials, the index of the best, and their figures. A later learner wins only on strong evidence."""
    split = split_for_selection(bags, learners[0].settings.seed)
    if split is None:
        return [learners[0].train(bags, None)], 0, {}
    trials, explained, best = [], [], 0
    for index, learner in enumerate(learners):
        log.info("Training %s.", learner.name)
        trials.append(learner.train(bags, split))
        scores = trials[-1].fitted.scorer.score(bags.features, split.held_out.source)
        explained.append(explained_order(scores, split.held_out.bag))
        if _beats(explained[index], explained[best], factor=factor):
            best = index
        elif index:
            break  # Where one network finds nothing more, the same under another loss is not worth its time.
    return trials, best, {learner.name: float(rows.mean()) for learner, rows in zip(learners, explained, strict=False)}


def _test_on_unseen_groups(learner: Learner, bags: Bags) -> float | None:
    """Train on half of the groups at most, and see whether the scores put the others in their order."""
    settings = learner.settings
    members = settings.members(bags)
    z, count = members.normal_scores(bags.bag.numpy()), len(members.present)
    if count < FEWEST_GROUPS:
        return None
    is_unseen = np.ones(count, dtype=bool)
    is_unseen[np.linspace(0, count - 1, min(count // 2, count - FEWEST_UNSEEN_GROUPS)).round().astype(int)] = False
    if not (can_shuffle(z[is_unseen], FEWEST_UNSEEN_GROUPS) and np.ptp(z[~is_unseen])):
        return None
    log.info("Training %s on some of the groups, to test it on the others.", learner.name)
    seen, unseen = (bags.subset(torch.from_numpy(side[members.group])) for side in (~is_unseen, is_unseen))
    scorer = learner.train(seen, split_for_selection(seen, settings.seed)).fitted.scorer
    scores = scorer.score(bags.features, unseen.source).numpy()
    return unseen_groups_p_value(scores, settings.members(unseen), z[is_unseen], settings.seed)


def _at_most(bags: Bags, rows: int, seed: int) -> Bags:
    return bags if len(bags) <= rows else bags.hold_out(1 - rows / len(bags), seed, most=len(bags)).training


def _expanded(bags: Bags, settings: Settings) -> Iterator[Tensor]:
    """The rows in chunks, with their categories as one-hot columns."""
    network = TableNetwork(bags.features.row_shape, settings.level_shares)
    chunks = bags.source.split(1 + _CELLS_PER_CHUNK // network.width)
    return (network.expand(bags.features.take(rows)) for rows in chunks)


def _is_mixture(means: BagMeans, bags: Bags, settings: Settings, rates: np.ndarray | None) -> bool:
    """Whether the groups lie along one line, in their order, and no further apart than their ``rates`` could put them.

    Many groups are pooled to find the line, which averages out whatever else sets them apart.
    """
    if (means.one_direction_share() or 0) < ONE_DIRECTION:
        return False
    direction = means.direction().float()
    along = torch.cat([chunk @ direction for chunk in _expanded(bags, settings)]).numpy()
    members = settings.members(bags)
    by_order, by_group = between_share(along, means.block.numpy()), between_share(along, members.group)
    if rates is not None:  # In a mixture, nothing differs between groups more than the outcome itself does.
        rate = rates[members.present][members.group]
        if by_group * rate.mean() * (1 - rate.mean()) > _FAR_BEYOND_THE_RATES * rate.var():
            return False
    return by_order >= _SET_BY_THE_ORDER * by_group


def _beats(explained: Tensor, incumbent: Tensor, factor: float) -> bool:
    gain = explained - incumbent
    is_clear = gain.mean() > _CLEARLY_BETTER * standard_error(gain)
    return bool(is_clear and explained.mean() > factor * incumbent.mean())
