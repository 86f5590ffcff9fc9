"""The LightningModule: the network, the method's own variables, and the step."""

import copy
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from umauc_lightning.bags import Batch
from umauc_lightning.methods.base import Method, Step
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.training.batching import Batches, Burst, derived_seed
from umauc_lightning.training.options import Recipe


class UmModule(LightningModule):
    """Steps by manual optimisation. For Um-AUC, ``method`` holds a, b and α.

    One optimiser and one ``manual_backward`` serve the primal and the dual variables alike, so
    under DDP all their gradients are averaged and the ranks cannot drift apart.
    """

    def __init__(self, scorer: Scorer, method: Method, recipe: Recipe, compile_step: bool = False) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.scorer, self.method, self.recipe, self.compile_step = scorer, method, recipe, compile_step
        self.averaged = copy.deepcopy(scorer).requires_grad_(False).eval() if recipe.average else None

    @property
    def current_scorer(self) -> Scorer:
        """The network that stands for the run just now."""
        return self.averaged or self.scorer

    def configure_optimizers(self) -> Optimizer:
        return self.method.optimizer(self.scorer)

    def on_train_start(self) -> None:
        assert self.trainer.train_dataloader is not None
        self.start(self.optimizers(), self.trainer.train_dataloader)

    def start(self, optimizer: Any, batches: Batches) -> None:
        """Look up once what every step needs."""
        self._optimizer, self._batches = optimizer, batches
        self.steps_per_epoch = self._batches.steps
        self._parameters_to_clear = list(self.parameters())
        self._loss = self.loss
        if self.compile_step:
            mode = "reduce-overhead" if self.device.type == "cuda" else None  # CUDA graphs.
            self._loss = torch.compile(self.loss, mode=mode, dynamic=False)
        if self.averaged is not None:
            self._averaged_tensors, self._live_tensors = _float_state(self.averaged), _float_state(self.scorer)

    def on_train_epoch_start(self) -> None:
        # Shuffling, dropout and augmentation follow from the epoch, so a resumed run repeats an unbroken one.
        self._batches.epoch = self.current_epoch
        torch.manual_seed(derived_seed(self.recipe.seed, self.current_epoch, self.global_rank))
        self.loss_sum = torch.zeros((), device=self.device)

    def loss(self, raw: Tensor, bag: Tensor, surrogate: Tensor, source: Tensor) -> Tensor:
        clean = self.scorer.standardize(raw)
        features = self.recipe.augment(clean) if self.recipe.augment else clean
        return self.method.loss(self.scorer, Batch(features, clean, bag, surrogate, source), self.averaged)

    def training_step(self, burst: Burst) -> None:
        steps = self.steps_per_epoch
        batches = zip(burst.features, burst.bag, burst.surrogate, burst.source, strict=True)
        for index, batch in enumerate(batches, self.current_epoch * steps + burst.first):
            self._take_step(batch, Step(index, self.recipe.epochs * steps))

    def _take_step(self, batch: tuple[Tensor, ...], step: Step) -> None:
        self.method.schedule(self._optimizer.optimizer, step)
        if self.compile_step:
            torch.compiler.cudagraph_mark_step_begin()
        loss = self._loss(*batch)
        self.manual_backward(loss)
        self._optimizer.step()
        torch.clear_autocast_cache()  # Its bf16 copies of the weights are now stale.
        for parameter in self._parameters_to_clear:  # zero_grad(), less its bookkeeping.
            parameter.grad = None
        self.loss_sum.add_(loss.detach())  # Read once an epoch: reading it here would stall a GPU.
        if self.averaged is not None:
            # A window that grows with the run forgets the untrained start.
            window = min(self.recipe.average * self.steps_per_epoch, step.index / 4)
            torch._foreach_lerp_(self._averaged_tensors, self._live_tensors, 1 / (1 + window))

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # It was gathered there.


def _float_state(scorer: Scorer) -> list[Tensor]:
    return [tensor for tensor in scorer.state_dict().values() if tensor.is_floating_point()]
