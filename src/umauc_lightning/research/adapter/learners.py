"""The learners of `umauc fit`, as choices of ``method`` for the researcher's command."""

import time
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from umauc_lightning.core.stores import Store
from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Method
from umauc_lightning.model.additive import Additive, Layout
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.simulation.sampling import Simulation
from umauc_lightning.training.options import Hardware, Recipe

if TYPE_CHECKING:
    from umauc_lightning.training.fit import Fitted

LEARNERS = ("auto", "additive", "group_regression")


class AnalystLearner(Method):
    """Names a learner, which has its own model and needs no ``loss``.

    Args:
        learner: ``auto`` is `umauc fit`. Its posterior weighs the other two, which are Um-AUC's ``additive`` model in
            closed form and the ``group_regression``.
        rates: learn from each bag's realised share of positives, and not only from the order.
    """

    def __init__(self, learner: str = "auto", rates: bool = False) -> None:
        super().__init__()
        if learner not in LEARNERS:
            raise InputError(f"method.learner must be one of {', '.join(LEARNERS)}; got {learner!r}.")
        if not isinstance(rates, bool) or (rates and learner == "additive"):
            raise InputError(f"method.rates must be true or false, and false for `additive`; got {rates!r}.")
        self.learner = learner
        self.needs = "proportions" if rates else "order"  # type: ignore[misc]

    def learn(
        self, simulation: Simulation, encoder: object, are_embedded: bool, recipe: Recipe, hardware: Hardware
    ) -> "Fitted":
        """Its history is one row, with all the time that it took."""
        from umauc_lightning.analyst.additive import Evidence, Fit, Priors
        from umauc_lightning.analyst.learning import learn
        from umauc_lightning.training.fit import Fitted

        bags, started = simulation.drawn, time.perf_counter()
        rows, bag = bags.features.take(bags.source).numpy(), bags.bag.numpy()
        layout = Layout(vector_widths=rows.shape[1:]) if are_embedded else Layout([1] * rows.shape[1])
        layout = encoder.layout() if isinstance(encoder, TableEncoder) else layout
        named = bag if simulation.groups is None else simulation.groups[bags.source.numpy()]
        _, first_row, group = np.unique(named, return_index=True, return_inverse=True)
        rates = simulation.proportions().double().numpy()[bag[first_row]] if self.needs == "proportions" else None
        evidence = Evidence(group, -bag[first_row], rates)
        if self.learner == "auto":
            learnt = learn(
                rows,
                layout,
                evidence,
                seed=recipe.seed,
                most_epochs=recipe.epochs,
                hardware=hardware,
                are_embedded=are_embedded,
            )
            network, additive = learnt.network, learnt.additive
        else:
            priors = Priors(mixture=float(self.learner == "additive"))
            network, additive = None, Fit(rows, layout, evidence, priors, recipe.seed).model
        epoch = network.epochs if network else 0
        return Fitted(
            scorer=LearntScorer(network and network.scorer, additive),  # type: ignore[arg-type]
            history=[{"epoch": epoch, "train_seconds": time.perf_counter() - started}],
            epoch=epoch,
            estimated_priors=None,
            device="cpu",
        )


class LearntScorer(nn.Module):
    """A learner's ``network`` and ``additive`` model, which score as a `Scorer` does. Either may be None."""

    def __init__(self, network: Scorer | None, additive: Additive | None) -> None:
        super().__init__()
        self.network, self.additive = network, additive
        self.place = nn.Parameter(torch.empty(0))  # A module is on the device of its parameters, so it needs one.

    def score(self, samples: Store, which: Tensor | None = None) -> Tensor:
        rows = samples.take(torch.arange(len(samples)) if which is None else which)
        if self.network is not None:
            scores = self.network.score(rows)
            if self.additive is None:
                return scores
            rows = torch.from_numpy(self.additive.layout.after_network(scores.numpy(), rows.numpy()))
        assert self.additive is not None
        return torch.from_numpy(self.additive.score(rows.numpy())).float()
