"""The LightningModule: a backbone, the heads, the method's own variables, and the step."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.core import auc, surrogate_labels
from umauc_lightning.core.bags import Batch
from umauc_lightning.core.stores import first_part, in_default_precision
from umauc_lightning.errors import InputError, require_integer, require_number
from umauc_lightning.methods.base import Method, Task
from umauc_lightning.methods.catalogue import build_method, describe_method, plain
from umauc_lightning.networks.devices import without_tf32
from umauc_lightning.networks.scorer import HeadedNetwork, Scorer, evaluating
from umauc_lightning.training import checks
from umauc_lightning.training.batching import Burst, RowBatch
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.meter import HELD_OUT_AUC, EpochMeter, FirstBatches, gather, order_auc
from umauc_lightning.training.restoring import make_room_for
from umauc_lightning.training.reuse import excuse_early_stopping, warn_if_used_up
from umauc_lightning.training.selection import Scored
from umauc_lightning.training.stepping import Stepper, clip_gradients

_IS_LOADING = ContextVar("is_loading", default=False)


class UmAUCModule(LightningModule):
    """Learns to rank samples from the order of their bags. Bag 0 has the most positives.

    It steps by manual optimisation. One optimiser and one ``manual_backward`` serve the primal and
    the dual variables alike, so under DDP all their gradients are averaged and the ranks cannot drift apart.

    Args:
        backbone: any module that maps a batch of samples to (N, num_features).
        method: a built-in method's name; that with settings, as in ``{"name": "umauc", "lr": 0.05}``; or a `Method`.
        bag_sizes: (m,) the rows in each bag, for a plain DataLoader of (x, bag). A `BagDataModule` knows its own.
        priors: (m,) each bag's share of positives, for a method that needs them.
        augment: maps each training batch of samples to another.
        average: score with an exponential average of the weights over about this many epochs. 0 is off.
        compile_step: run the forward and backward passes under ``torch.compile``.

    Attributes:
        scorer: the backbone under its heads, m − 1 for Um-AUC.
        method: the loss and its own variables: a, b and α for Um-AUC.
    """

    def __init__(
        self,
        backbone: nn.Module,
        num_features: int,
        method: str | Mapping[str, Any] | Method = "umauc",
        *,
        bag_sizes: Sequence[int] | Tensor | np.ndarray | None = None,
        priors: Sequence[float] | Tensor | np.ndarray | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
        average: float = 0.0,
        compile_step: bool = False,
    ) -> None:
        super().__init__()
        require_integer("num_features", num_features, 1)
        require_number("average", average, "[0, inf)")
        if average:
            checks.averageable(backbone)
        self.automatic_optimization = False
        self.method, self.augment = build_method(method), augment
        # Saved as plain values, so that a checkpoint loads without running code.
        num_features, method, average = int(num_features), describe_method(self.method), float(average)
        bag_sizes, priors = checks.bag_sizes(bag_sizes), checks.priors(priors, self.method)
        self.save_hyperparameters(ignore=["backbone", "augment"])
        self.scorer = backbone if isinstance(backbone, Scorer) else HeadedNetwork(backbone, num_features)
        self.averaged = copy.deepcopy(self.scorer).requires_grad_(False).eval() if average else None
        self.register_buffer("surrogates", None, persistent=False)
        self._has_learnt = self._has_met_bags = self._awaits_rows = False
        self._stepper: Stepper | None = None
        self._first_batches: FirstBatches | None = None
        self._excused: list[EarlyStopping] = []
        self._training_priors: list[float] | None = None
        if _IS_LOADING.get():
            return  # `on_load_checkpoint` prepares it.
        if not isinstance(backbone, Scorer):  # The train command makes wrong orders on purpose.
            checks.priors_in_order(priors)
        if bag_sizes is not None:
            self._prepare(self._task_of_sizes(bag_sizes, priors))

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:
        """Lightning's. Pass it the backbone, and any ``augment`` or `Method` of your own."""
        token = _IS_LOADING.set(True)
        try:
            return super().load_from_checkpoint(*args, **kwargs)
        finally:
            _IS_LOADING.reset(token)

    @property
    def backbone(self) -> nn.Module:
        return self.scorer.backbone

    @property
    def current_scorer(self) -> HeadedNetwork:
        """The network that scores: the averaged one, where there is one."""
        return self.scorer if self.averaged is None else self.averaged

    def forward(self, x: Any) -> Tensor:
        """(N,) scores, higher for likelier positives. Always in evaluation mode."""
        return self._logits(torch.tensor(x, device=self.device) if isinstance(x, np.ndarray) else x).mean(1)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.averaged is not None:
            self.averaged.eval()
        return self

    # Meeting the data

    def configure_callbacks(self) -> list:
        """Lightning's first hook. A subclass that overrides it calls it too."""
        if self.trainer.state.fn == "fit":
            self._meet_data()  # Before any callback can copy the module.
        # Lightning is about to refuse clipping and accumulation to a module that optimises manually,
        # taking it that they would be ignored. This one applies them; `setup` switches back.
        self.automatic_optimization = True
        return []

    def setup(self, stage: str) -> None:
        self.automatic_optimization = False
        if stage == "fit" and self.surrogates is None:
            self._meet_data()

    def _meet_data(self) -> None:
        checks.precision(self.method, self.trainer.precision)
        warn_if_used_up(self.trainer)
        if (data := self._bag_data()) is None:
            checks.plain_loader(self.method, self.hparams["bag_sizes"])
            if self._awaits_rows:
                self._prepare(self._task_of_sizes(self.hparams["bag_sizes"], self.hparams["priors"]))
            return
        if not (self._has_learnt or self._has_met_bags):
            checks.same_bag_count(self.hparams["bag_sizes"], data.bag_count)
        checks.prior_count(priors := self.hparams["priors"], data.bag_count)
        self._prepare(data.task(self.method, None if priors is None else torch.tensor(priors)))
        self._has_met_bags = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        for state in checkpoint.get("optimizer_states", []):
            state["param_groups"] = [{key: plain(group[key]) for key in group} for group in state["param_groups"]]
        checkpoint["prepared"] = {
            "method": type(self.method).__qualname__,
            "parameters": [name for name, _ in self.method.named_parameters()],
            "priors": self._training_priors,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "scorer.mean" in checkpoint["state_dict"] and not isinstance(self.scorer, Scorer):
            raise InputError("This checkpoint is the train command's. Open its run's model with umauc_lightning.load.")
        if self.surrogates is None and (sizes := checkpoint.get("hyper_parameters", {}).get("bag_sizes")):
            self._prepare_as_saved(sizes, checkpoint["state_dict"], checkpoint.get("prepared", {}))
        self._has_learnt = True

    def _prepare_as_saved(self, sizes: list[int], state: Mapping[str, Tensor], saved: Mapping[str, Any]) -> None:
        """A checkpoint lacks the training rows, so what the method built from them takes its shape from ``state``."""
        task = self._task_of_sizes(sizes, saved.get("priors", self.hparams["priors"]))
        checks.task(task, self.method)
        try:
            self._prepare(task)
        except Exception:  # Any error may follow from `task.bags` being None. The next `fit` prepares it again.
            self._awaits_rows, self._training_priors = True, saved.get("priors")
        if self._awaits_rows or saved.get("method") == type(self.method).__qualname__:
            own = {name.removeprefix("method."): state[name] for name in state if name.startswith("method.")}
            make_room_for(own, self.method, saved.get("parameters", ()))
            self._size_heads(task, len(state["scorer.heads.weight"]))

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().load_state_dict(*args, **kwargs)
        except RuntimeError as error:
            if self.surrogates is None:
                error.add_note("The heads depend on the bags. Pass UmAUCModule the bag_sizes that it was trained on.")
            raise

    def _bag_data(self) -> BagDataModule | None:
        # `trainer.datamodule` would be an earlier fit's, where this one has a plain DataLoader.
        source = self.trainer.fit_loop._data_source.instance
        return source if isinstance(source, BagDataModule) else None

    def _task_of_sizes(self, sizes: list[int], priors: list[float] | None) -> Task:
        checks.prior_count(priors, len(sizes))
        return Task.of_sizes(
            torch.tensor(sizes), self.method.max_heads, None if priors is None else torch.tensor(priors)
        )

    def _prepare(self, task: Task) -> None:
        """Size the method and the heads for these bags. What was learnt is kept, where it still fits."""
        checks.task(task, self.method)
        learnt = dict(self.method.named_parameters()) if self._has_learnt else {}
        head_count = self.method.prepare(replace(task, augment=self.augment))
        for name, parameter in self.method.named_parameters():
            if name in learnt and learnt[name].shape == parameter.shape:
                parameter.data.copy_(learnt[name].data)
        require_integer(f"The number of heads that {type(self.method).__name__}.prepare returns", head_count, 1)
        self._awaits_rows, self._training_priors = False, None if task.priors is None else task.priors.tolist()
        self._size_heads(task, head_count)

    def _size_heads(self, task: Task, head_count: int) -> None:
        self.scorer.set_head_count(head_count)
        if self.averaged is not None:
            self.averaged.set_head_count(head_count)
            self.averaged.requires_grad_(False)
        self.surrogates = surrogate_labels(torch.arange(len(task.sizes)), task.cuts)
        self.hparams["bag_sizes"] = task.sizes.tolist()

    # Training

    def configure_optimizers(self) -> Optimizer:
        return self.method.optimizer(self.scorer)

    def on_train_start(self) -> None:
        self._has_learnt = True
        self._stepper = Stepper(self, self._batch_loss, self.hparams["average"], self.hparams["compile_step"])
        self._first_batches = FirstBatches() if self._bag_data() is None else None
        self._excused = excuse_early_stopping(self.trainer)
        self.meter = EpochMeter(self.device)  # A run that resumes in mid-epoch skips the next hook.

    def on_train_epoch_start(self) -> None:
        self.meter = EpochMeter(self.device)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        """Takes one optimiser step on (x, bag), or its part of one under accumulation, and returns the loss."""
        assert self._stepper is not None
        if not isinstance(batch, RowBatch | Burst):
            batch = checks.training_batch(batch, len(self.surrogates), is_first=batch_idx == 0)
        with without_tf32(self.method.needs_float32 and self.device.type == "cuda"):
            for rows in batch if isinstance(batch, Burst) else [batch]:
                loss = self._stepper.train_on(rows, batch_idx)
                self.meter.add_loss(loss)
                if self._first_batches is not None:
                    self._first_batches.offer(rows.features, rows.bag)
        return loss

    def _batch_loss(self, raw: Tensor, bag: Tensor, source: Tensor | None) -> Tensor:
        clean = self.scorer.standardize(self._as_input(raw))
        features = clean if self.augment is None else self.augment(clean)
        batch = Batch(features, clean, bag, self.surrogates.index_select(0, bag), source)
        return self.method.loss(self.scorer, batch, self.averaged)

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        clip_gradients(self.trainer, optimizer)

    def epoch_figures(self) -> dict[str, float]:
        """The figures of the epoch that has just ended. They are measured once, by all processes together."""
        meter, data = self.meter, self._bag_data()
        if meter.figures:
            return meter.figures
        meter.close(self.trainer)
        probe: Iterable = (self._first_batches or []) if data is None else data.batches_of(data.probe)
        logits, bag = self._gathered_logits(probe)
        meter.measure_probe(logits, bag, self.surrogates.cpu()[bag])
        meter.figures |= checks.diagnostics(self.method)
        was_cut_short = not self.trainer.is_last_batch  # As by max_steps, after which Lightning does not validate.
        if was_cut_short and meter.held_out is None and data is not None and data.held_out is not None:
            logits, bag = self._gathered_logits(data.batches_of(data.held_out))
            meter.held_out = Scored(logits.mean(1), bag)
        if meter.held_out is not None:
            meter.figures[HELD_OUT_AUC] = meter.validated_auc or order_auc(meter.held_out)
        return meter.figures

    @torch.no_grad()
    def _gathered_logits(self, batches: Iterable[tuple[Any, Tensor]]) -> tuple[Tensor, Tensor]:
        convert = self.trainer.precision_plugin.convert_input
        parts = [(self._logits(move_data_to_device(convert(x), self.device)), bag) for x, bag in batches]
        return gather(self.trainer, parts)

    def on_train_epoch_end(self) -> None:
        for name, value in self.epoch_figures().items():
            if name != HELD_OUT_AUC or self.meter.validated_auc is None:
                self.log(name, value, prog_bar=name == "pairwise_risk", sync_dist=True)

    def on_train_end(self) -> None:
        for stopper in self._excused:
            stopper.strict = True
        self._stepper, self._first_batches, self._excused = None, None, []  # They would hold the GPU's memory.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_stepper": None, "_first_batches": None}

    # Scoring

    def _logits(self, x: Any) -> Tensor:
        """(N, K), outside any autocast: scores of 8 bits would tie."""
        scorer = self.current_scorer
        with evaluating(scorer), torch.autocast(self.device.type, enabled=False):
            return scorer.logits(scorer.standardize(self._as_input(x)))

    def _as_input(self, x: Any) -> Any:
        return x if self.dtype == torch.float64 else in_default_precision(x)

    def on_validation_epoch_start(self) -> None:
        self._scored: defaultdict[int, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        if self._is_within_an_epoch():
            self.meter.stop_clock()

    def validation_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        """Takes (x, bag)."""
        x, bag = checks.pair(batch, "(x, bag)")
        self._scored[dataloader_idx].append((self(x), bag.long()))

    def on_validation_epoch_end(self) -> None:
        for loader, parts in self._scored.items():
            held_out = Scored(*gather(self.trainer, parts))
            if len(held_out.bag.unique()) > 1:
                value = order_auc(held_out)
                self.log(_for_loader(HELD_OUT_AUC, loader), value, prog_bar=True, sync_dist=True)
                if loader == 0 and self._is_within_an_epoch():
                    self.meter.held_out, self.meter.validated_auc = held_out, value
            elif not (self.trainer.sanity_checking or self._is_dev_run()):
                raise InputError("The validation rows are all of one bag, so there is no order to measure.")
        if self._is_within_an_epoch():
            self.meter.start_clock()

    def _is_within_an_epoch(self) -> bool:
        return self.trainer.state.fn == "fit" and not self.trainer.sanity_checking

    def _is_dev_run(self) -> bool:
        """Its one batch may well be of one bag, or of one class."""
        return bool(self.trainer.fast_dev_run)  # type: ignore[attr-defined]

    def on_test_epoch_start(self) -> None:
        self._scored = defaultdict(list)

    def test_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> None:
        """Takes (x, label), with 1 for a positive and 0 for a negative."""
        x, label = checks.pair(batch, "(x, label)")
        self._scored[dataloader_idx].append((self(x), label))

    def on_test_epoch_end(self) -> None:
        for loader, parts in self._scored.items():
            scores, labels = gather(self.trainer, parts)
            if len(labels.unique()) > 1 or not self._is_dev_run():
                checks.test_labels(labels)
                self.log(_for_loader("test_auc", loader), auc(scores, labels), sync_dist=True)

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        """Takes x, or a tuple that starts with it, and returns (N,) scores."""
        return self(first_part(batch))


def _for_loader(name: str, loader: int) -> str:
    return f"{name}/loader_{loader}" if loader else name
