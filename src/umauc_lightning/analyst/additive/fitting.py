"""From the evidence to the posterior, and to all that follows from it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.evidence import Breakdown, Direction, Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian
from umauc_lightning.analyst.additive.groups import GroupMeans, learn_from_groups, with_context
from umauc_lightning.analyst.additive.individuals import (
    Labelled,
    Published,
    correlations,
    learn_from_direction,
    learn_from_individuals,
    standing,
)
from umauc_lightning.analyst.additive.offsets import Offsets, group_offsets, intercept
from umauc_lightning.analyst.additive.priors import Priors
from umauc_lightning.analyst.additive.reading import CLEAR, Advice, advise, clear_columns
from umauc_lightning.analyst.additive.verdict import HeldOut, Verdict, judge
from umauc_lightning.model.additive import Additive, Layout, Posterior
from umauc_lightning.stats import auc

FEWEST_OF_A_CLASS, FOLDS = 10, 5  # With fewer labels of either class, cross-validation says too little to judge by.
_MOST_FACTORS = 256
X0 = dict(
    share=1.0,
    ssd=1.0,
    ridge=0.7,
    blend=1.0,
    sp=0.5,
    st=1.0,
    cv=1.0,
    msz=1.0,
    es=4.0,
    ex=0.02,
    hard=1.0,
    eb=0.05,
    cr=0.1,
    cg=10.0,
    sp2=1.0,
    dn=0.5,
    off=0,
    ctx=1.0,
)


class Fit:
    """An additive model of the log odds, given all the evidence. Each attribute is worked out when it is first read.

    Args:
        rows: (N, width) encoded, as the ``layout`` describes.
        unseen: (N,) for a network's score, the rows that it was not trained on. Only those can test it.
    """

    def __init__(
        self,
        rows: np.ndarray,
        layout: Layout,
        evidence: Evidence,
        priors: Priors | None = None,
        seed: int = 0,
        unseen: np.ndarray | None = None,
    ) -> None:
        priors = priors or Priors()
        priors = replace(priors, X=X0 | (priors.X or {}))
        self.evidence, self.priors, self._seed, self._unseen = evidence, priors, seed, unseen
        self.basis = Basis(np.asarray(rows, np.float32), layout, evidence.row_weights, priors)
        self._groups = GroupMeans.of(self.basis, evidence)
        self._taught = learn_from_groups(self._groups, evidence, priors)
        self._row_offsets = np.zeros(len(rows))
        if priors.X["off"] and evidence.rates is not None:
            self._row_offsets = self._offsets_given(self._taught.belief.mean).values[evidence.group]
        self._labelled = self._labelled_rows()
        self._published = [Published(one, self.basis, evidence, self._row_offsets) for one in evidence.breakdowns]
        self._directions = [correlations(direction, self.basis) for direction in evidence.directions]
        self._undirected = self._with_individuals(self._taught.belief, self._labelled)
        self._within = self._with_directions(self._undirected)

    def _with_individuals(self, taught: Gaussian, labelled: Labelled, start=None) -> Gaussian:
        return learn_from_individuals(
            taught, [labelled] * bool(len(labelled.y)) + self._published, self.basis, self.priors, start
        )

    def _with_directions(self, belief: Gaussian) -> Gaussian:
        for along in self._directions:
            belief = learn_from_direction(belief, along, self.priors)
        return belief

    def _offsets_given(self, coefficients: np.ndarray) -> Offsets:
        groups, scores = self.evidence.groups, self.basis.scores(coefficients)
        return group_offsets(scores + intercept(scores, groups.weights, groups.overall), groups)

    @cached_property
    def _belief(self) -> Gaussian:
        belief, groups = self._within, self._groups
        if self.evidence.rates is not None:
            offsets = self._offsets_given(belief.mean).values
        else:
            offsets = np.zeros(len(self.evidence.order))
            fitted = groups.means @ belief.mean
            offsets[groups.used] = (
                (groups.logits - 0.8 * fitted) * (1 - self._taught.traits.min()) * self.priors.X.get("oc", 0)
            )
        context = with_context(belief, groups, offsets, self._taught.traits, self.priors)
        return replace(belief, mean=belief.mean + self.priors.X["ctx"] * (1 - self.mixture) * context)

    @property
    def mixture(self) -> float:
        """The probability that the groups differ in nothing but their rates."""
        return self._taught.mixture

    @cached_property
    def model(self) -> Additive:
        """Its log odds are those of the probabilities averaged over the posterior, by MacKay's approximation."""
        basis, belief = self.basis, self._belief
        moderated = belief.mean / np.sqrt(1 + np.pi / 8 * np.sum(belief.covariance * basis.covariance))
        coefficients = basis.axes @ moderated
        return Additive(basis.layout, coefficients, self._intercept(moderated) - float(basis.centre @ coefficients))

    @cached_property
    def scores(self) -> np.ndarray:
        """(N,) of the training rows."""
        return self.model.score(self.basis.rows)

    @cached_property
    def _offsets(self) -> Offsets:
        if self.evidence.rates is None:
            count, spread = len(self.evidence.order), self._taught.group_effect
            return Offsets(np.zeros(count), np.full(count, spread), spread)
        return group_offsets(self.scores, self.evidence.groups)

    @property
    def offsets(self) -> np.ndarray | None:
        """(G,) what each group's known rate adds to the scores of its rows."""
        return None if self.evidence.rates is None else self._offsets.values

    @cached_property
    def posterior(self) -> Posterior:
        basis, belief = self.basis, self._belief
        root = belief.root()
        if len(root) > _MOST_FACTORS:  # A random projection keeps every variance, on average.
            root = root @ np.random.default_rng(0).standard_normal((len(root), _MOST_FACTORS)) / _MOST_FACTORS**0.5
        return Posterior(
            layout=basis.layout,
            centre=basis.centre,
            mean=basis.axes @ belief.mean,
            factor=basis.axes @ root,
            intercept=self._intercept(belief.mean),
            group_spread=self._offsets.spread,
            offset_errors=self._offsets.errors,
        )

    def _intercept(self, coefficients: np.ndarray) -> float:
        """Published rates outrank labels, which may not be a random sample."""
        evidence, labelled = self.evidence, self._labelled
        sources = [evidence.groups] if evidence.rates is not None else [one.levels for one in self._published]
        if sources:
            scores = self.basis.scores(coefficients)
            return float(np.median([intercept(scores, cells.weights, cells.overall) for cells in sources]))
        return intercept(labelled.x @ coefficients, labelled.weights, labelled.rate) if len(labelled.y) else 0.0

    def _labelled_rows(self) -> Labelled:
        """In a random order. Of very many, a sample is enough."""
        evidence = self.evidence
        labels = np.zeros(0) if evidence.labels is None else evidence.labels
        rows = np.flatnonzero(~np.isnan(labels))
        rows = rows[evidence.row_weights[rows] > 0]
        rows = np.random.default_rng(self._seed).permutation(rows)[: 2 * self.basis.most_rows]
        weights = evidence.row_weights[rows]
        weights = weights if evidence.counts else weights * weights.sum() / (weights @ weights or 1.0)
        return Labelled(rows, self.basis.at(rows), labels[rows], weights, self._row_offsets[rows])

    @cached_property
    def held_out(self) -> HeldOut | None:
        """A row's outcome is part of its group's rate, so each fold is left out of the groups' means too."""
        labelled, basis = self._labelled, self.basis
        # Copies of a row stay in one fold.
        _, first, copy_of = np.unique(
            np.c_[labelled.y, labelled.x[:, :64], self.evidence.group[labelled.rows]],
            axis=0,
            return_index=True,
            return_inverse=True,
        )
        if min(labelled.y.sum(), (1 - labelled.y).sum()) < FEWEST_OF_A_CLASS:
            return None
        fold = np.argsort(np.lexsort((first, labelled.y[first])))[copy_of] % FOLDS
        folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(fold.max() + 1)]
        scores = np.empty((len(fold), 3))
        nothing = Gaussian(np.zeros(len(basis.column)), np.zeros_like(basis.covariance))
        alone = replace(self.priors, unseen=self.priors.column_size)
        for kept, held in folds:
            groups = self._groups.without(labelled.rows[held], labelled.x[held], self.evidence)
            taught = learn_from_groups(groups, self.evidence, self.priors).belief
            model = self._with_directions(self._with_individuals(taught, labelled[kept]))
            labels_alone = learn_from_individuals(nothing, [labelled[kept]], basis, alone)
            scores[held] = labelled.x[held] @ np.column_stack([model.mean, taught.mean, labels_alone.mean])
        return HeldOut(labelled.rows, folds, *scores.T)

    @cached_property
    def verdict(self) -> Verdict:
        basis, evidence = self.basis, self.evidence
        groups, traits = self._groups, self._taught.traits
        if basis.layout.has_network and self._unseen is None:
            traits = 1 - traits
        elif basis.layout.has_network:
            weights = evidence.row_weights * self._unseen
            groups = GroupMeans.of(basis, replace(evidence, weights=weights, rates=None)) if weights.any() else None
        return judge(groups if traits.any() else None, traits, evidence, self.held_out, self._seed)

    @cached_property
    def contradicted(self) -> list[Direction | Breakdown]:
        """The directions that all the other evidence speaks against, and the breakdowns that the groups do."""
        evidence, basis = self.evidence, self.basis
        taught = learn_from_individuals(self._taught.belief, [], basis, self.priors)
        found: list[Direction | Breakdown] = [
            direction
            for direction, along in zip(evidence.directions, self._directions, strict=True)
            if standing(self._undirected, along) < -CLEAR
        ]
        for breakdown, published in zip(evidence.breakdowns, self._published, strict=True):
            rates = np.where(breakdown.of_row >= 0, breakdown.rates[breakdown.of_row], published.levels.overall)
            if standing(taught, correlations(Direction(breakdown.column, rates, 1), basis)) < -CLEAR:
                found.append(breakdown)
        return found

    @property
    def labels_disagree(self) -> bool:
        """Whether the labels show that the groups teach the reverse of the truth."""
        labelled = self._labelled
        return self.held_out is not None and auc(self.held_out.groups_alone, labelled.y, labelled.weights).high < 0.5

    @cached_property
    def clear(self) -> np.ndarray:
        """For each column, whether its effect stands out from its doubt."""
        return clear_columns(self._belief, self.basis)

    @cached_property
    def advice(self) -> list[Advice]:
        return advise(self._belief, self.basis, self.evidence, self._taught.group_effect)


fit = Fit
