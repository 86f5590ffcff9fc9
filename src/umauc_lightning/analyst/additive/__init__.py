"""One posterior over an additive model, which the order, rates, labels, breakdowns and directions each update.

`fitting.Fit` shows the whole of it, and `priors.Priors` all that it assumes. It needs only NumPy and SciPy.
"""

from umauc_lightning.analyst.additive.evidence import Breakdown, Direction, Evidence
from umauc_lightning.analyst.additive.fitting import Fit
from umauc_lightning.analyst.additive.interactions import network_may_help
from umauc_lightning.analyst.additive.offsets import logit_shift
from umauc_lightning.analyst.additive.priors import Priors
from umauc_lightning.analyst.additive.reading import Advice, effect
from umauc_lightning.analyst.additive.verdict import HeldOut, Verdict

__all__ = [
    "Advice",
    "Breakdown",
    "Direction",
    "Evidence",
    "Fit",
    "HeldOut",
    "Priors",
    "Verdict",
    "effect",
    "logit_shift",
    "network_may_help",
]
