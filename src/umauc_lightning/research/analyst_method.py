"""The learners of `umauc fit`, as choices of ``method`` for the researcher's command."""

from umauc_lightning.errors import InputError
from umauc_lightning.methods.base import Method

LEARNERS = ("auto", "additive", "group_regression")


class AnalystLearner(Method):
    """Names a learner, which has its own network and needs no ``loss``.

    Args:
        learner: Um-AUC's ``additive`` model in closed form; the ``group_regression``; or ``auto``, which chooses
            among those and a network.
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
