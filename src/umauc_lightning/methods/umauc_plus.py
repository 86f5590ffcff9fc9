"""Beyond the paper: learn the priors along with the score, and from each sample's nearest neighbours."""

import math
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import LBFGS

from umauc_lightning.core.bags import Bags, Batch
from umauc_lightning.core.propagation import has_neighbours, propagate_ranks
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.methods.base import Task
from umauc_lightning.methods.um_ssc import bag_log_likelihood
from umauc_lightning.networks.scorer import HeadedNetwork

_SMALLEST_PRIOR = 1e-4
_GAP_VARIANCE = 4.0  # Of a normal prior that holds the gaps even where the neighbours say little.
_CLEAR_AGREEMENT = 4.0  # Standard errors of v's correlation with the order. Priors fitted to noise mislead.


@checked("method.")
class UmAUCPlus(CosineAdamW):
    """Maximum likelihood of each row's bag, under priors that are learnt and monotone by construction.

    With π = 1 − cumsum(softmax(gaps)) and π̄ = Σρ_j·π_j, a row of bag j whose logit is t adds::

        log[σ(t)·π_j/π̄ + σ(−t)·(1 − π_j)/(1 − π̄)]

    For a table, t is the network's logit z. For images and embeddings, t = a·z + b·v + c blends z with v,
    the bag rank that label propagation gives the sample. The likelihood then trains the gaps, a, b and c, and z
    learns the row's posterior σ(t + logit π_j − logit π̄) by cross-entropy.

    Args:
        prior_lr: the learning rate of the gaps and the blend.
        neighbours: how many nearest neighbours each sample is joined to. With 0, nothing is propagated.
    """

    needs_copies = True  # Or a sample's own bags would come back to it through its copies.
    max_heads = 8  # The surrogate labels serve only the logged risk.
    shares: Tensor
    propagated: Tensor | None
    blend: nn.Parameter | None

    def __init__(
        self,
        lr: Positive = 3e-3,
        weight_decay: NonNegative = 0.05,
        prior_lr: Positive = 0.01,
        neighbours: Annotated[int, 0] = 10,
    ) -> None:
        super().__init__()
        self.lr, self.weight_decay, self.prior_lr, self.neighbours = lr, weight_decay, prior_lr, neighbours

    def prepare(self, task: Task) -> int:
        self.gaps = nn.Parameter(torch.zeros(len(task.sizes) + 1))
        self.register_buffer("shares", task.sizes / task.sizes.sum())
        self.register_buffer("propagated", None, persistent=False)
        self.register_parameter("blend", None)
        if self.neighbours and task.bags is not None and has_neighbours(task.bags.features):
            self._propagate(task.bags)
        return 1

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        if f"{prefix}blend" in state_dict and self.blend is None:  # Loaded to score, without the samples.
            self.blend = nn.Parameter(self.gaps.new_zeros(3))
        elif f"{prefix}blend" not in state_dict:  # It was trained without propagation, and goes on so.
            self.blend = None
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _propagate(self, bags: Bags) -> None:
        ranks = propagate_ranks(bags.features, bags.unit, bags.bag, self.neighbours)
        ranks[bags.source] = ranks[bags.unit]
        agreement = -torch.corrcoef(torch.stack([ranks[bags.source], bags.bag]))[0, 1]
        if agreement * math.sqrt(len(bags.unit.unique())) > _CLEAR_AGREEMENT:
            slope, intercept = self._calibrate(ranks[bags.source], bags.bag)
            self.propagated = slope * ranks + intercept
            self.blend = nn.Parameter(torch.tensor([0.0, 1.0, 0.0]))  # An untrained network has no say.

    def _calibrate(self, ranks: Tensor, bag: Tensor) -> Tensor:
        """Fit the gaps, and return the line that turns a propagated rank into a logit.

        By small steps from even gaps, the network would bend to the wrong priors before they were put right.
        """
        line = torch.tensor([1.0, 0.0], requires_grad=True)
        optimizer = LBFGS([self.gaps, line], max_iter=60, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            likelihood = bag_log_likelihood(line[0] * ranks + line[1], *self._log_ratios(bag)).sum()
            loss = self.gaps.square().sum() / (2 * _GAP_VARIANCE) - likelihood
            loss.backward()
            return loss

        optimizer.step(objective)
        optimizer.zero_grad()
        return line.detach()

    def priors(self) -> Tensor:
        return (1 - self.gaps.softmax(0).cumsum(0)[:-1]).clamp(_SMALLEST_PRIOR, 1 - _SMALLEST_PRIOR)

    def _log_ratios(self, bag: Tensor) -> tuple[Tensor, Tensor]:
        """How much likelier each row's bag is for a positive, and for a negative, than for any row."""
        priors = self.priors()
        mean, own = (self.shares * priors).sum(), priors.index_select(0, bag)
        return (own / mean).log(), ((1 - own) / (1 - mean)).log()

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits = scorer.logits(batch.features)[:, 0]
        if_positive, if_negative = self._log_ratios(batch.bag)
        if self.propagated is None or self.blend is None or batch.source is None:
            return -bag_log_likelihood(logits, if_positive, if_negative).mean()
        a, b, c = self.blend
        blended = a * logits.detach() + b * self.propagated.index_select(0, batch.source) + c
        posterior = (blended + if_positive - if_negative).detach().sigmoid()
        likelihood = bag_log_likelihood(blended, if_positive, if_negative).mean()
        return functional.binary_cross_entropy_with_logits(logits, posterior) - likelihood

    def own_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "lr": self.prior_lr, "weight_decay": 0.0}]

    def diagnostics(self) -> dict[str, float]:
        priors = self.estimated_priors().tolist()
        figures = {"highest_prior": priors[0], "lowest_prior": priors[-1]}
        if self.propagated is not None and self.blend is not None:
            figures["network_weight"], figures["vote_weight"], _ = self.blend.tolist()
        return figures

    def estimated_priors(self) -> Tensor:
        return self.priors().detach()
