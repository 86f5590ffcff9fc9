"""Beyond the paper: learn the priors along with the score."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer

from umauc_lightning.bags import Batch
from umauc_lightning.errors import require_number
from umauc_lightning.methods.adam import adamw, cosine_decay
from umauc_lightning.methods.base import Method, Step, Task
from umauc_lightning.methods.um_ssc import bag_log_likelihood
from umauc_lightning.networks.scorer import Scorer

_RAMP = 0.3
_SMALLEST_PRIOR = 1e-4


class UmAUCPlus(Method):
    """Maximum likelihood of each row's bag, under priors that are learnt and monotone by construction.

    With π = 1 − cumsum(softmax(gaps)), π̄ = Σρ_j·π_j and one logit z, a row of bag j adds::

        log[σ(z)·π_j/π̄ + σ(−z)·(1 − π_j)/(1 − π̄)]

    Where averaging is on, the averaged network's logit on the clean row, plus the bag's log-odds
    offset, sharpened, is also a target for the augmented row.

    Args:
        prior_lr: the step size of the gaps.
        consistency: the weight of that target, ramped up over the first 30% of training.
        sharpen: multiplies the target's logit.
    """

    max_heads = 8  # The surrogate labels serve only the logged risk.
    shares: Tensor
    ramped_weight: Tensor

    def __init__(
        self,
        lr: float = 3e-3,
        weight_decay: float = 0.05,
        prior_lr: float = 0.01,
        consistency: float = 1.0,
        sharpen: float = 1.5,
    ) -> None:
        super().__init__()
        for name, value in {"lr": lr, "prior_lr": prior_lr, "sharpen": sharpen}.items():
            require_number(f"method.{name}", value, "(0, inf)")
        for name, value in {"weight_decay": weight_decay, "consistency": consistency}.items():
            require_number(f"method.{name}", value, "[0, inf)")
        self.lr, self.weight_decay, self.prior_lr = lr, weight_decay, prior_lr
        self.consistency, self.sharpen = consistency, sharpen

    def prepare(self, task: Task) -> int:
        self.gaps = nn.Parameter(torch.zeros(len(task.sizes) + 1))
        self.register_buffer("shares", task.sizes / task.sizes.sum())
        self.register_buffer("ramped_weight", torch.zeros(()))
        return 1

    def priors(self) -> Tensor:
        return (1 - self.gaps.softmax(0).cumsum(0)[:-1]).clamp(_SMALLEST_PRIOR, 1 - _SMALLEST_PRIOR)

    def loss(self, scorer: Scorer, batch: Batch, teacher: Scorer | None) -> Tensor:
        logits = scorer.logits(batch.features)[:, 0]
        priors = self.priors()
        mean, own = (self.shares * priors).sum(), priors.index_select(0, batch.bag)
        if_positive, if_negative = (own / mean).log(), ((1 - own) / (1 - mean)).log()
        loss = -bag_log_likelihood(logits, if_positive, if_negative).mean()
        if teacher is None or not self.consistency:
            return loss
        with torch.no_grad():
            target = (self.sharpen * (teacher.logits(batch.clean)[:, 0] + if_positive - if_negative)).sigmoid()
        return loss + self.ramped_weight * functional.binary_cross_entropy_with_logits(logits, target)

    def optimizer(self, scorer: Scorer) -> Optimizer:
        gaps = {"params": [self.gaps], "lr": self.prior_lr, "weight_decay": 0.0}
        return adamw(scorer, self.lr, self.weight_decay, gaps)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        cosine_decay(optimizer, step.progress)
        self.ramped_weight.fill_(self.consistency * min(1.0, step.progress / _RAMP))

    def diagnostics(self) -> dict[str, float]:
        priors = self.estimated_priors()
        return {"highest_prior": float(priors[0]), "lowest_prior": float(priors[-1])}

    def estimated_priors(self) -> Tensor:
        return self.priors().detach()
