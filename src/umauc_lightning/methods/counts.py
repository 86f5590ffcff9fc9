"""Beyond the paper: a target for each row, from its bag's counts and from its nearest neighbours."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor

from umauc_lightning.core.bags import Batch
from umauc_lightning.core.propagation import diffuse, embed, fit_to_counts, has_neighbours, nearest_neighbours
from umauc_lightning.core.settings import NonNegative, Positive, checked
from umauc_lightning.errors import InputError
from umauc_lightning.methods.adam import CosineAdamW
from umauc_lightning.methods.base import Outputs, Step, Task
from umauc_lightning.methods.proportions import class_shares, log_chances
from umauc_lightning.networks.scorer import HeadedNetwork

_ROUNDS, _GENTLE_POWER = 80, 1.1  # So gentle that the targets stay unsure where neighbours say little.
_NEIGHBOURS_SAY = 0.3  # Against 1 for the network's own prediction.
_RESCALINGS = 300  # Each moves a bag's odds by only one row in its count, and a confident mistake needs many.


@checked("method.")
class Counts(CosineAdamW):
    """Cross-entropy on targets that always add up to each bag's counts.

    They start at the bag's proportions, and are then averaged over each row's neighbours, sharpened and rescaled to
    the counts, round after round. After each epoch the network's predictions take their place, treated alike.

    Args:
        neighbours: how many nearest neighbours each image or vector of floats is joined to. Other samples have none.
        sharpening: the power that the predictions are raised to.
    """

    needs = "proportions"
    multiclass = True
    max_heads = 8  # The surrogate labels serve only the logged risk.
    targets: Tensor

    def __init__(
        self,
        lr: Positive = 3e-3,
        weight_decay: NonNegative = 0.05,
        neighbours: Annotated[int, 0] = 5,
        sharpening: Annotated[float, "[1, 10]"] = 2.0,
    ) -> None:
        super().__init__()
        self.lr, self.weight_decay, self.neighbours, self.sharpening = lr, weight_decay, neighbours, sharpening

    def prepare(self, task: Task) -> int:
        if task.bags is None or task.priors is None:
            raise InputError("Counts keeps a target for each row, so it needs a BagDataModule in place of bag_sizes.")
        bags, shares = task.bags, class_shares(task.priors)
        self.bag, self.counts, targets = bags.bag, shares * task.sizes[:, None], shares[bags.bag]
        self.nearest: Tensor | None = None
        if self.neighbours and has_neighbours(bags.features):
            self.nearest = nearest_neighbours(embed(bags.features, bags.source), self.neighbours)
            for _ in range(_ROUNDS):
                targets = fit_to_counts(diffuse(targets, self.nearest) ** _GENTLE_POWER, self.bag, self.counts, 2)
        self.register_buffer("targets", fit_to_counts(targets, self.bag, self.counts, _RESCALINGS))
        return task.outputs

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        assert batch.source is not None
        return -(self.targets.index_select(0, batch.source) * log_chances(scorer.logits(batch.features))).sum(1).mean()

    def end_epoch(self, outputs: Callable[[], Outputs], step: Step) -> None:
        chances = log_chances(outputs().logits).exp().to("cpu", torch.float32)
        if self.nearest is not None:
            chances = chances + _NEIGHBOURS_SAY * diffuse(chances, self.nearest)
        self.targets.copy_(fit_to_counts(chances**self.sharpening, self.bag, self.counts, _RESCALINGS))

    def diagnostics(self) -> dict[str, float]:
        return {"target_confidence": float(self.targets.amax(1).mean())}
