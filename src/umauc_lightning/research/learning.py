"""A run of one of the analyst's learners, in place of a method's gradient steps."""

import logging
import time
from dataclasses import replace

import numpy as np

from umauc_lightning.analyst.inputs.knowledge import Knowledge, row_worth
from umauc_lightning.analyst.learners.auto import choose
from umauc_lightning.analyst.learners.base import Settings
from umauc_lightning.analyst.learners.closed_form import ClosedFormLearner
from umauc_lightning.analyst.learners.group_regression import GroupRegressionLearner
from umauc_lightning.core.bags import Bags
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.research.analyst_method import AnalystLearner
from umauc_lightning.research.configs import CLOSED_FORM
from umauc_lightning.research.plan import Plan
from umauc_lightning.simulation.sampling import Simulation
from umauc_lightning.training.fit import Fitted
from umauc_lightning.training.trainer import training_process

log = logging.getLogger(__name__)


def learn(plan: Plan, method: AnalystLearner, simulation: Simulation) -> Fitted:
    """Its history is one row, with all the time that it took."""
    if method.learner in CLOSED_FORM:
        log.info("%s is solved in closed form, so `epochs` has no effect, and is recorded as 1.", method.learner)
    drawn, started = simulation.bags(), time.perf_counter()
    # Learners take a sample for each row, so one that is in several bags is copied.
    rows = drawn.features.take(drawn.source)
    bags = Bags.of_rows(rows, drawn.bag, drawn.features.kind)
    group = drawn.bag.numpy() if simulation.groups is None else simulation.groups[drawn.source.numpy()]
    settings = Settings(seed=plan.recipe.seed, most_epochs=plan.recipe.epochs, group=group, hardware=plan.hardware)
    if isinstance(encoder := plan.encoder, TableEncoder):
        numbers, texts, shares = encoder.widths("number", "date"), encoder.widths("text"), encoder.level_shares(rows)
        settings = replace(settings, level_shares=shares, number_widths=numbers, vector_widths=texts)
    elif plan.pretraining is not None:
        settings = replace(settings, vector_widths=rows.shape[1:])
    knowledge = Knowledge()
    if method.needs == "proportions":
        rates = np.zeros(group.max() + 1)
        rates[group] = simulation.proportions().double()[drawn.bag]
        present = np.unique(group)
        knowledge = Knowledge(rates=rates, row_worth=row_worth(rates[present], np.bincount(group)[present]))
    with training_process(plan.hardware.device, plan.hardware.threads):
        if method.learner == "auto":
            choice = choose(bags, "auto", settings, knowledge)
            fitted = choice.learner.refit(bags, choice.trial)
        elif method.learner == "additive":
            fitted = ClosedFormLearner("umauc", settings).solve(bags)
        else:
            fitted = GroupRegressionLearner("group_regression", settings, knowledge).solve(bags)
    return replace(fitted, history=[{"epoch": fitted.epoch, "train_seconds": time.perf_counter() - started}])
