"""Whether estimated priors deserve belief."""

from collections.abc import Sequence

from torch import Tensor

_SURE = 3.0  # The logit of 0.95.
_FEWEST_SURE = 0.02
_NARROWEST_RANGE = 0.05


def doubt_about_priors(logits: Tensor, priors: Sequence[float], called: str = "priors") -> str | None:
    """A warning, if the (N,) logits of the training rows leave the priors unidentified.

    Priors are identifiable only where each class has a region of its own. Without one, purer
    classes and closer priors explain the bags as well as the reverse. ``called`` is the reader's word for them.
    """
    if max(priors) - min(priors) < _NARROWEST_RANGE:
        return f"The estimated {called} hardly differ, so they and the probabilities say little."
    if min((logits > _SURE).float().mean(), (logits < -_SURE).float().mean()) < _FEWEST_SURE:
        return (
            f"The estimated {called} look unidentifiable: almost no rows are clearly positive, or almost none clearly "
            f"negative. Use the ranking, not the {called} or the probabilities."
        )
    return None
