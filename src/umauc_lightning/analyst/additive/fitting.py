"""From the evidence to the posterior, and to all that follows from it.

The log odds of a row x in group g are b + φ(x)·w + u_g. The `Basis` φ has a curve for each number and an effect for
each level. One Gaussian holds the belief about w, and each kind of evidence updates it in turn:

1. the order or the rates (`learn_from_groups`);
2. labels and breakdowns, which reach what groups cannot show (`learn_from_individuals`);
3. known directions (`learn_from_direction`);
4. what a row reveals of its group's u (`with_context`). The rest of u is that group's offset.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from umauc_lightning.analyst.additive.basis import Basis
from umauc_lightning.analyst.additive.context import with_context
from umauc_lightning.analyst.additive.evidence import Breakdown, Direction, Evidence
from umauc_lightning.analyst.additive.gaussian import Gaussian
from umauc_lightning.analyst.additive.groups import Taught, learn_from_groups
from umauc_lightning.analyst.additive.individuals import (
    SIZE_DOUBT,
    Labelled,
    Published,
    learn_from_direction,
    learn_from_individuals,
)
from umauc_lightning.analyst.additive.means import GroupMeans
from umauc_lightning.analyst.additive.offsets import Offsets, group_offsets, intercept
from umauc_lightning.analyst.additive.priors import Priors
from umauc_lightning.analyst.additive.reading import CLEAR, Advice, advise, clear_columns
from umauc_lightning.analyst.additive.verdict import HeldOut, Verdict, judge
from umauc_lightning.model.additive import Additive, Layout, Posterior
from umauc_lightning.stats import auc

FEWEST_OF_A_CLASS, FOLDS = 10, 5  # With fewer labels of either class, cross-validation says too little to judge by.
_MOST_FACTORS = 256
_UNSEEN_WITHOUT_GROUPS = 0.4


class Fit:
    """An additive model of the log odds, given all the evidence. What it offers is worked out when first read.

    Args:
        rows: (N, width) encoded, as the ``layout`` describes.
        unseen: (N,) for a network's score, the rows that it was not trained on. Only those can test it.

    Attributes:
        taught: what the groups alone say.
        belief: the posterior of the coefficients of the ``basis``. Without labels, it takes their size as known, so
            that no direction can be met by turning the whole score round. `posterior` has that doubt too.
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
        self.evidence, self.priors, self._seed, self._unseen = evidence, priors or Priors(), seed, unseen
        self.basis = basis = Basis(np.asarray(rows, np.float32), layout, evidence.row_weights, self.priors)
        self._groups = GroupMeans.of(basis, evidence)
        self._labelled = Labelled.of(basis, evidence, seed)
        self._published = [Published(breakdown, basis, evidence) for breakdown in evidence.breakdowns]
        self._directions = [one.sign * basis.slopes_on(one.values) for one in evidence.directions]
        self.taught = learn_from_groups(self._groups, self.priors)
        self._undirected, self.belief = self._update(self.taught, self._groups, self._labelled)

    def _update(self, taught: Taught, groups: GroupMeans, labelled: Labelled) -> tuple[Gaussian, Gaussian]:
        """The posterior before the directions, and after all."""
        belief = undirected = learn_from_individuals(taught.belief, labelled, self._published, self.basis, self.priors)
        for along in self._directions:
            belief = learn_from_direction(belief, along, self.priors)
        weights = self.priors.context * (1 - taught.mixture * taught.traits)  # In a mixture, traits hold it already.
        mean = with_context(belief.mean, groups, taught.group_effect, taught.traits, weights)
        return undirected, replace(belief, mean=mean)

    @property
    def mixture(self) -> float:
        """The probability that the groups differ in nothing but their rates."""
        return self.taught.mixture

    @property
    def context(self) -> np.ndarray:
        """(width,) true for the inputs of the columns that mostly describe groups."""
        return np.isin(self.basis.layout.column_of_input, self.basis.column[self.taught.traits < 0.5])

    @cached_property
    def model(self) -> Additive:
        """Its log odds are those of the probabilities averaged over the posterior, by MacKay's approximation."""
        basis = self.basis
        coefficients = self._moderation * basis.axes @ self.belief.mean
        shift = self._intercept(self._moderation) - float(basis.centre @ coefficients)
        return Additive(basis.layout, coefficients, shift)

    @cached_property
    def _moderation(self) -> float:
        """Doubt about the size alone moves the probabilities as often out as in."""
        along, covariance = self.basis.covariance @ self.belief.mean, self.belief.covariance
        of_size = along @ covariance @ along / self.basis.size(self.belief.mean) ** 2
        return float((1 + np.pi / 8 * max(np.sum(covariance * self.basis.covariance) - of_size, 0)) ** -0.5)

    @cached_property
    def scores(self) -> np.ndarray:
        """(N,) of the training rows."""
        return self.model.score(self.basis.rows)

    @property
    def offsets(self) -> np.ndarray | None:
        """(G,) what each group's known rate adds to the scores of its rows."""
        return None if self.evidence.rates is None else self._offsets.values

    @cached_property
    def _offsets(self) -> Offsets:
        if self.evidence.rates is None:
            count, spread = len(self.evidence.order), self.taught.group_effect
            return Offsets(np.zeros(count), np.full(count, spread), spread)
        return group_offsets(self.scores, self.evidence.groups)

    @cached_property
    def posterior(self) -> Posterior:
        basis, root = self.basis, self._with_size_doubt.root()
        if len(root) > _MOST_FACTORS:  # A random projection keeps every variance, on average.
            root = root @ np.random.default_rng(0).standard_normal((len(root), _MOST_FACTORS)) / _MOST_FACTORS**0.5
        return Posterior(
            layout=basis.layout,
            centre=basis.centre,
            mean=basis.axes @ self.belief.mean,
            factor=basis.axes @ root,
            intercept=self._intercept(1.0),
            group_spread=self._offsets.spread,
            offset_errors=self._offsets.errors,
            clear=self.clear,
        )

    @cached_property
    def _with_size_doubt(self) -> Gaussian:
        doubt = SIZE_DOUBT * self.belief.mean * (len(self._labelled.y) == 0)
        for published in self._published:
            doubt[published.axes] = 0
        return self.belief + Gaussian(0 * doubt, np.outer(doubt, doubt))

    @cached_property
    def _centred_scores(self) -> np.ndarray:
        return self.basis.scores(self.belief.mean)

    def _intercept(self, factor: float) -> float:
        """For the mean times ``factor``. Published rates outrank labels, which may not be a random sample."""
        sources = [one.levels for one in self._published] if self.evidence.rates is None else [self.evidence.groups]
        if sources:
            shifts = [intercept(factor * self._centred_scores, cells.weights, cells.overall) for cells in sources]
            return float(np.median(shifts))
        return self._labelled.intercept(factor * self.belief.mean) if len(self._labelled.y) else 0.0

    @cached_property
    def held_out(self) -> HeldOut | None:
        """A row's outcome is part of its group's rate, so each fold is left out of the groups' means too."""
        labelled, basis = self._labelled, self.basis
        if min(labelled.y.sum(), (1 - labelled.y).sum()) < FEWEST_OF_A_CLASS:
            return None
        fold = np.argsort(np.argsort(labelled.y, kind="stable")) % FOLDS
        folds = [(np.flatnonzero(fold != index), np.flatnonzero(fold == index)) for index in range(FOLDS)]
        nothing = Gaussian.centred(np.zeros(len(basis.column)))
        wide, scores = replace(self.priors, unseen=_UNSEEN_WITHOUT_GROUPS), np.empty((len(fold), 3))
        for kept, held in folds:
            groups = self._groups.without(labelled.rows[held], labelled.x[held])
            taught = learn_from_groups(groups, self.priors)
            model = self._update(taught, groups, labelled[kept])[1]
            labels_alone = learn_from_individuals(nothing, labelled[kept], [], basis, wide)
            scores[held] = labelled.x[held] @ np.column_stack([model.mean, taught.belief.mean, labels_alone.mean])
        return HeldOut(labelled.rows, folds, *scores.T)

    @cached_property
    def verdict(self) -> Verdict:
        basis, evidence, traits = self.basis, self.evidence, self.taught.traits
        groups: GroupMeans | None = self._groups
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
        found: list[Direction | Breakdown] = []
        for direction, along in zip(evidence.directions, self._directions, strict=True):
            if self._undirected.standing(along) < -CLEAR:
                found.append(direction)
        groups_alone = learn_from_individuals(self.taught.belief, self._labelled[:0], [], basis, self.priors)
        for breakdown, published in zip(evidence.breakdowns, self._published, strict=True):
            rates = np.where(breakdown.of_row >= 0, breakdown.rates[breakdown.of_row], published.levels.overall)
            if groups_alone.standing(basis.slopes_on(rates)) < -CLEAR:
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
        return clear_columns(self.belief, self.basis)

    @cached_property
    def advice(self) -> list[Advice]:
        return advise(self._with_size_doubt, self.basis, self.evidence, self.taught)
