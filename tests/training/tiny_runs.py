"""The engine's `fit` on a few simulated bags, without the command around it."""

from functools import cache

from helpers import SMALL
from umauc_lightning.methods.catalogue import build_method
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run
from umauc_lightning.training.fit import fit
from umauc_lightning.training.options import Recipe


@cache
def tiny_plan(*settings):
    return plan_run(plain_config(["m=3", "n=384", "accelerator=cpu", *SMALL, *settings]))


def tiny_fit(method, simulation=None, **recipe):
    """Three steps or so, on a GPU if there is one."""
    plan, method, settings = tiny_plan(), build_method(method), {"epochs": 1, "batch_size": 100} | recipe
    simulation = simulation or plan.simulation
    (bags, priors), order = simulation.told(method.needs), simulation.order(method.needs)
    return fit(bags, method, plan.architecture, Recipe(**settings), priors=priors, order=order)
