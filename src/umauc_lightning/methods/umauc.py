"""Um-AUC, the paper's method."""

from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar

from torch import Tensor
from torch.optim import Optimizer

from umauc_lightning.core import PESG, MinMaxAUCLoss, positive_shares
from umauc_lightning.core.bags import Batch
from umauc_lightning.core.settings import Count, NonNegative, Positive, checked
from umauc_lightning.errors import InputError, require_number
from umauc_lightning.methods.base import Method, Step, Task
from umauc_lightning.networks.scorer import HeadedNetwork

MEAN_EVERY = 8


@checked("method.")
class UmAUC(Method):
    """Xie, Liu and Li (2024), Algorithm 1: a head for each cut of the order, under the min-max loss and PESG.

    Beyond the paper, several classes each have one head, whose softmax answers for every cut of that class's order.

    Args:
        lr: the first stage's learning rate.
        gamma: the proximal pull. Raise it if AUC falls late in training.
        stages: the shares of training at which a new stage starts.
        stage_decay: what each new stage divides the learning rate by.
        max_heads: with more than this many cuts, heads are spread evenly over the rows.

    Example:
        >>> import torch
        >>> method = UmAUC(margin=2)
        >>> method.prepare(Task.of_sizes(torch.tensor([100, 100, 100]), method.max_heads))  # m − 1 heads
        2
        >>> method.diagnostics()
        {'a': 0.5, 'b': 0.5, 'alpha': 2.0}
    """

    multiclass: ClassVar[bool] = True
    cut_classes: Tensor

    def __init__(
        self,
        lr: Positive = 0.1,
        gamma: NonNegative = 0.04,
        weight_decay: NonNegative = 1e-5,
        margin: Positive = 4.0,
        stages: Sequence[float] = (0.8, 0.95),
        stage_decay: Annotated[float, "[1, inf)"] = 10.0,
        max_heads: Count = 64,
    ) -> None:
        super().__init__()
        if not isinstance(stages, Iterable):
            raise InputError(f"method.stages must be a list, as in [{stages}].")
        for stage in stages:
            require_number("Each of method.stages", stage, "(0, 1)")
        self.lr, self.gamma, self.weight_decay, self.margin = lr, gamma, weight_decay, margin
        self.stages, self.stage_decay, self.max_heads = tuple(stages), stage_decay, max_heads

    def prepare(self, task: Task) -> int:
        if task.ranks is None:
            self.minmax = MinMaxAUCLoss(positive_shares(task.sizes, task.cuts), self.margin)
            return len(task.cuts)
        self.minmax = MinMaxAUCLoss((task.sizes / task.sizes.sum()) @ task.surrogates(), self.margin)
        self.register_buffer("cut_classes", task.cut_classes)
        return task.outputs

    def loss(self, scorer: HeadedNetwork, batch: Batch, teacher: HeadedNetwork | None) -> Tensor:
        logits = scorer.logits(batch.features)
        if scorer.multiclass:  # The sum of the classes' losses.
            return logits.shape[1] * self.minmax(logits.softmax(1).index_select(1, self.cut_classes), batch.surrogate)
        return self.minmax(logits.sigmoid(), batch.surrogate)

    def optimizer(self, scorer: HeadedNetwork) -> Optimizer:
        cuts = len(self.minmax.a) / (scorer.heads.out_features if scorer.multiclass else 1)  # That the loss averages.
        groups: list[dict] = [
            {"params": list(scorer.backbone.parameters())},
            {"params": list(scorer.heads.parameters()), "scale": 1 if scorer.multiclass else cuts},
            # a and b track mean scores: a pull on them would only bias the estimates.
            {"params": [self.minmax.a, self.minmax.b], "scale": cuts, "gamma": 0.0, "weight_decay": 0.0},
            {"params": [self.minmax.alpha], "scale": cuts, "maximize": True},
        ]
        return PESG(groups, lr=self.lr, gamma=self.gamma, weight_decay=self.weight_decay, mean_every=MEAN_EVERY)

    def schedule(self, optimizer: Optimizer, step: Step) -> None:
        assert isinstance(optimizer, PESG)
        stage = sum(step.progress >= start for start in self.stages)
        while optimizer.param_groups[0]["stage"] < stage:
            optimizer.next_stage(self.stage_decay)
        if (ahead := optimizer.param_groups[0]["stage"] - stage) > 0:  # The run has been given more epochs.
            optimizer.next_stage(self.stage_decay**-ahead)
            for group in optimizer.param_groups:
                group["stage"] = stage

    def diagnostics(self) -> dict[str, float]:
        return {name: float(value.detach().mean()) for name, value in self.minmax.named_parameters()}
