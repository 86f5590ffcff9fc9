"""From encoded rows and the evidence to a score: the posterior, and a network where one is asked for or wins."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from umauc_lightning.analyst.additive import Evidence, Fit, Verdict, network_may_help
from umauc_lightning.analyst.additive.basis import are_originals
from umauc_lightning.analyst.additive.verdict import FEWEST_GROUPS, LEVEL
from umauc_lightning.model.additive import Additive, Layout
from umauc_lightning.stats import AUC, order_auc

if TYPE_CHECKING:
    from umauc_lightning.analyst.neural.networks import Network, Networks
    from umauc_lightning.methods.base import Method

METHODS = ("auto", "umauc", "umauc_plus")
_UNCHECKED = Verdict("not_shown", "none")
FEWEST_ROWS = 40  # To check a model by.
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 20_000  # More would cost time, and add no precision that matters.
_FEWEST_TRIAL_ROWS, _TRIAL_SHARE = 50_000, 0.15  # Of a larger table, a trial learns from this share.


@dataclass(frozen=True, eq=False)
class Learnt:
    """A score: that of the ``network``, if there is one, and then of the ``additive`` model, if there is one.

    Attributes:
        fit: the posterior, with what it says of the evidence. A network's score is its first column.
        scores: (N,) of the training rows.
        held_out: the positions of some rows, and ``held_out_scores`` theirs by a trial on the other rows' groups alone.
    """

    fit: Fit
    verdict: Verdict
    additive: Additive | None
    scores: np.ndarray
    held_out: np.ndarray
    held_out_scores: np.ndarray
    network: "Network | None" = None

    @property
    def method(self) -> str:
        return self.network.method_name if self.network else "additive"

    @property
    def estimated_priors(self) -> list[float] | None:
        return self.network.estimated_priors if self.network else None

    def score(self, rows: np.ndarray) -> np.ndarray:
        if self.network is None:
            return self.fit.model.score(rows)
        scores = self.network.score(rows)
        if self.additive is None:
            return scores
        return self.additive.score(self.additive.layout.after_network(scores, rows))


def learn(
    rows: np.ndarray,
    layout: Layout | None,
    evidence: Evidence,
    method: "str | Method" = "auto",
    seed: int = 0,
    epochs: int | None = None,
    **options: Any,
) -> Learnt:
    """``rows`` are (N, D) floats in the ``layout``, or images, which have none. ``options`` are for `Networks`."""
    training, held_out = _hold_out(rows, evidence, seed)
    additive = None
    if layout is not None and method == "auto":
        found = Fit(rows, layout, evidence, seed=seed)
        trial = _additive_trial(rows, layout, evidence, training, seed) if len(held_out) else found.model
        scores = found.scores.astype(np.float32)
        verdict = found.verdict if len(rows) >= FEWEST_ROWS or evidence.counts else _UNCHECKED
        additive = Learnt(found, verdict, found.model, scores, held_out, trial.score(rows[held_out]))
        if not (len(held_out) and network_may_help(found, seed)):
            return additive
    from umauc_lightning.analyst.neural.networks import Networks

    hidden = None if additive is None else additive.fit.context
    networks = Networks(rows, layout, evidence, seed, epochs, hidden=hidden, **options)
    return _with_network(networks, method, training, held_out, additive)


def _with_network(
    networks: "Networks", method: "str | Method", training: np.ndarray, held_out: np.ndarray, rival: Learnt | None
) -> Learnt:
    """The ``rival`` stands, unless a network fits other rows clearly better, and does more than recognise groups."""
    rows, layout, evidence, seed = networks.rows, networks.layout, networks.evidence, networks.seed
    is_mixture = rival is None or rival.fit.mixture > 0.5

    def additive_scores(among: np.ndarray) -> np.ndarray:
        assert layout is not None
        return _additive_trial(networks.shown, layout, evidence, among, seed).score(networks.shown)

    if (trial := networks.best(method, training, is_mixture, additive_scores if rival else None)) is None:
        assert rival is not None
        return rival
    verdict = _test_network(networks, trial, held_out)
    if rival and verdict.finding != "signal":
        if not is_mixture:
            return rival
        verdict = rival.verdict
    network = networks.train(trial.recipe, trial.method, np.arange(len(rows))) if len(held_out) else trial
    scores = network.score(rows)
    # A method that was asked for keeps its ranking, unless more is known than the groups. A model holds no embedding.
    knows_more = evidence.labels is not None or evidence.breakdowns or evidence.directions
    has_columns = layout is not None and not networks.are_embedded and bool(rival or knows_more)
    with_network = replace(layout if layout and has_columns else Layout(), has_network=True)
    found = Fit(with_network.after_network(scores, rows), with_network, evidence, seed=seed)
    additive = found.model if has_columns or evidence.gives_probabilities else None
    is_settled = found.verdict.basis in ("labels", "breakdowns") and found.verdict.finding != "not_shown"
    return Learnt(
        fit=found,
        verdict=found.verdict if is_settled else verdict,
        additive=additive,
        scores=(found.scores if additive else scores).astype(np.float32),
        held_out=held_out,
        held_out_scores=trial.score(rows[held_out]) if len(held_out) else np.zeros(0),
        network=network,
    )


def _test_network(networks: "Networks", trial: "Network", held_out: np.ndarray) -> Verdict:
    """On groups that it was not trained on, since it can recognise the others; or with few groups, on rows."""
    evidence, rank = networks.evidence, np.argsort(networks.evidence.order, kind="stable")
    count = len(groups := rank[np.isin(rank, evidence.group)])
    seen = groups[np.linspace(0, count - 1, max(0, min(count // 2, count - FEWEST_GROUPS))).round().astype(int)]
    if not len(held_out):
        return _UNCHECKED
    if len(seen) < 2:
        p_value = follows_the_order(trial.score(networks.rows[held_out]), evidence, held_out)[1]
        return Verdict("signal" if p_value <= LEVEL else "not_shown", "rows", p_value)
    is_seen = np.isin(evidence.group, seen)
    unseen = np.flatnonzero(~is_seen)
    scores = networks.train(trial.recipe, trial.method, np.flatnonzero(is_seen)).score(networks.rows[unseen])
    alone, everyone = _groups_alone(evidence, unseen), np.ones(len(unseen), bool)
    return Fit(scores[:, None], Layout(has_network=True), alone, seed=networks.seed, unseen=everyone).verdict


def follows_the_order(scores: np.ndarray, evidence: Evidence, among: np.ndarray) -> tuple[AUC, float]:
    """The group-order AUC of the rows at the positions ``among``, and the one-sided p-value of its being above 0.5."""
    found = order_auc(scores, np.unique(-evidence.order[evidence.group[among]], return_inverse=True)[1])
    return found, float(ndtr((0.5 - found.value) / max(found.error, 1e-9)))


def _additive_trial(rows: np.ndarray, layout: Layout, evidence: Evidence, among: np.ndarray, seed: int) -> Additive:
    return Fit(rows[among], layout, _groups_alone(evidence, among), seed=seed).model


def _groups_alone(evidence: Evidence, among: np.ndarray) -> Evidence:
    weights = None if evidence.weights is None else evidence.weights[among]
    return replace(evidence, group=evidence.group[among], weights=weights, labels=None, breakdowns=(), directions=())


def _hold_out(rows: np.ndarray, evidence: Evidence, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows for a trial to learn from, and of some from each rank to test it on, if there are any.

    A row's copies are no evidence, so they go to neither.
    """
    count, rank = len(rows), np.unique(evidence.order, return_inverse=True)[1][evidence.group]
    nothing = np.arange(count), np.arange(0)
    if count < FEWEST_ROWS or evidence.counts:
        return nothing
    most = max(_FEWEST_TRIAL_ROWS, int(_TRIAL_SHARE * count)) + _MOST_HELD_OUT
    used = np.random.default_rng(seed).permutation(count)[:most]
    used = used[np.argsort(rank[used], kind="stable")]
    used = used[are_originals(rows, used, evidence.group[used])]
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(used))
    is_held = np.diff(np.floor(np.arange(len(used) + 1) * share + 0.5)) > 0
    is_held &= np.bincount(rank[used], ~is_held)[rank[used]] > 0  # Every rank keeps a row.
    if len(np.unique(rank[used[is_held]])) < 2:
        return nothing
    return np.sort(used[~is_held]), np.sort(used[is_held])
