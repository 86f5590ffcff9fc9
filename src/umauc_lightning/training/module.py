"""The LightningModule: a backbone, the heads, the method's own variables, and the step."""

import copy
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from lightning.pytorch import LightningModule
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from torch.optim import Optimizer

from umauc_lightning.core.auc import labelled_figures
from umauc_lightning.core.bags import Batch
from umauc_lightning.core.losses import class_ranks
from umauc_lightning.core.stores import first_part, in_default_precision
from umauc_lightning.errors import InputError, require_integer, require_number
from umauc_lightning.methods.base import Method, Outputs, Step, Task
from umauc_lightning.methods.catalogue import build_method, describe_method, plain
from umauc_lightning.migrations.checkpoints import upgrade_module
from umauc_lightning.networks.devices import without_tf32
from umauc_lightning.networks.scorer import HeadedNetwork, Scorer, WeightAverage, evaluating
from umauc_lightning.training import checks
from umauc_lightning.training.checkpoints import make_room_for
from umauc_lightning.training.datamodule import BagDataModule
from umauc_lightning.training.meter import HELD_OUT_AUC, HELD_OUT_ERROR, EpochMeter, gather, order_auc
from umauc_lightning.training.selection import Scored

_IS_LOADING = ContextVar("is_loading", default=False)


class UmAUCModule(LightningModule):
    """Learns to rank samples from the order of their bags, by Algorithm 1 of Xie, Liu and Li (2024).

    Head k learns to tell the first k bags from the rest, under the min-max AUC loss (eq. 18)::

        min over w, a, b   max over α ≥ 0   mean over k of H(w, a_k, b_k, α_k; x, y_k),   y_k = [bag < k]

    A sample's score is the mean of the heads. Clipping, accumulation, mixed precision and DDP are the Trainer's.
    The method sets the learning rate, on a schedule that spans ``max_epochs``, or ``max_steps`` if that ends sooner.
    A Trainer keeps its count of epochs from one ``fit`` to the next, so give each module a new one.

    Each epoch logs ``loss``, ``train_seconds``, ``pairwise_risk``, ``train_bag_order_auc`` and the method's own
    figures. The min-max ``loss`` does not show progress, so monitor what validation logs, ``held_out_bag_order_auc``.
    With priors it also logs ``held_out_proportion_error``. Testing logs ``test_auc``, and for several classes
    ``test_accuracy``. A second loader's figure has ``/loader_1`` after its name.

    Args:
        backbone: any module that maps a batch of samples to (N, num_features).
        method: a built-in method's name; that with settings, as in ``{"name": "umauc", "lr": 0.05}``; or a `Method`.
            The name alone brings neither augmentation nor averaging. LLP-VAT, DLLP, ``counts`` and the label
            propagation of ``umauc_plus`` need a `BagDataModule`.
        bag_sizes: (m,) the rows in each bag, for a plain, shuffled DataLoader of (x, bag). Bag 0 has the most
            positives. A `BagDataModule` brings its own.
        priors: (m,) each bag's share of positives, for ``um_ssc``, ``llp_vat``, ``dllp``, ``easy_llp`` and
            ``counts``. To learn several classes, (m, C) proportions that sum to 1 in each bag.
        order: (m, C) to learn several classes with ``umauc``: any numbers that are higher where a bag has more of
            the class. Only their order within a column is used.
        augment: maps each training batch of samples to another, on the device.
        average: score with an exponential average of the weights over about this many epochs. 0 is off.
        compile_step: run the forward and backward passes under ``torch.compile``.

    Attributes:
        scorer: the backbone under its heads, m − 1 for Um-AUC.
        method: the loss and its own variables: a, b and α for Um-AUC.

    Example:
        >>> from lightning.pytorch import Trainer
        >>> from umauc_lightning.core import auc
        >>> bag = torch.arange(2000) % 4
        >>> label = torch.rand(2000) < torch.tensor([0.8, 0.6, 0.4, 0.2])[bag]  # Training never sees it.
        >>> x = torch.randn(2000, 5) + label[:, None]
        >>> module = UmAUCModule(nn.Sequential(nn.Linear(5, 64), nn.ReLU()), num_features=64)
        >>> Trainer(max_epochs=5, barebones=True).fit(module, BagDataModule.from_data(x, bag))
        >>> auc(module(x), label) > 0.9
        True
    """

    def __init__(
        self,
        backbone: nn.Module,
        num_features: int,
        method: str | Mapping[str, Any] | Method = "umauc",
        *,
        bag_sizes: Sequence[int] | Tensor | np.ndarray | None = None,
        priors: Sequence | Tensor | np.ndarray | None = None,
        order: Sequence | Tensor | np.ndarray | None = None,
        augment: Callable[[Tensor], Tensor] | None = None,
        average: float = 0.0,
        compile_step: bool = False,
    ) -> None:
        super().__init__()
        require_integer("num_features", num_features, 1)
        require_number("average", average, "[0, inf)")
        if average and any(map(nn.parameter.is_lazy, backbone.parameters())):
            raise InputError("average copies the backbone, whose lazy layers have no weights yet. Call it on a batch.")
        self.method, self.augment = build_method(method), augment
        # Saved as plain values, so that a checkpoint loads without running code.
        num_features, method, average = int(num_features), describe_method(self.method), float(average)
        bag_sizes, priors = checks.bag_sizes(bag_sizes), checks.priors(priors, self.method)
        order = checks.order(order, priors, self.method)
        self.save_hyperparameters(ignore=["backbone", "augment"])
        self.scorer = backbone if isinstance(backbone, Scorer) else HeadedNetwork(backbone, num_features)
        self.averaged = copy.deepcopy(self.scorer).requires_grad_(False).eval() if average else None
        self.register_buffer("surrogates", None, persistent=False)
        self._given_sizes, self._has_learnt, self._awaits_rows = bag_sizes, False, False
        self._task: Task
        if _IS_LOADING.get():
            return  # `on_load_checkpoint` prepares it.
        if not isinstance(backbone, Scorer):  # The train command makes wrong orders on purpose.
            checks.priors_in_order(priors)
        if bag_sizes is not None:
            self._prepare(self._task_of_sizes(bag_sizes, priors, order))

    @property
    def backbone(self) -> nn.Module:
        return self.scorer.backbone

    @property
    def current_scorer(self) -> HeadedNetwork:
        """The network that scores: the averaged one, where there is one."""
        return self.scorer if self.averaged is None else self.averaged

    def forward(self, x: Any) -> Tensor:
        """(N,) scores, higher for likelier positives, or (N, C). Always in evaluation mode, and outside autocast."""
        x = torch.tensor(x, device=self.device) if isinstance(x, np.ndarray) else x
        return self.scorer.scores_of(self._logits(x))

    # The step

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        """The saddle function on (x, bag). One backward pass gives the gradients of w, a, b and α together."""
        raw, bag, source = checks.training_batch(batch, len(self.surrogates), is_first=batch_idx == 0)
        self.method.schedule(self.trainer.optimizers[0], Step(self.global_step, self._total_steps))  # PESG's stages
        clean = self.scorer.standardize(self._as_input(raw))
        x = clean if self.augment is None else self.augment(clean)
        y = self.surrogates.index_select(0, bag)  # eq. 11: y_k = [bag < k]
        with without_tf32(self.method.needs_float32):
            loss = self._loss(self.scorer, Batch(x, clean, bag, y, source), self.averaged)  # eq. 18
        self.meter.add(loss, raw, bag)
        return self._weighed_for_accumulation(loss, batch_idx)

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        if self.hparams["compile_step"]:
            torch.compiler.cudagraph_mark_step_begin()
        optimizer.step(closure=optimizer_closure)  # w, a and b descend; α ascends, and stays at 0 or above.
        if self._average is not None:
            self._average.update(self.global_step)

    def configure_optimizers(self) -> Optimizer:
        """One optimiser for the primal and the dual variables, so that DDP averages all of their gradients."""
        return self.method.optimizer(self.scorer)

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        with without_tf32(self.method.needs_float32):
            loss.backward(*args, **kwargs)

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Lightning's own clipping refuses fused optimisers under mixed precision."""
        if not gradient_clip_val:
            return
        if optimizer.defaults.get("fused") and (scaler := getattr(self.trainer.precision_plugin, "scaler", None)):
            scaler.unscale_(optimizer)  # Lightning has done so for all other optimisers.
        clip = nn.utils.clip_grad_value_ if gradient_clip_algorithm == "value" else nn.utils.clip_grad_norm_
        clip([parameter for group in optimizer.param_groups for parameter in group["params"]], gradient_clip_val)

    def _weighed_for_accumulation(self, loss: Tensor, batch_idx: int) -> Tensor:
        """Lightning divides by the batches of a full step, but an epoch's last step may have fewer."""
        full = self.trainer.accumulate_grad_batches
        left = self.trainer.num_training_batches - batch_idx // full * full
        return loss if left >= full else loss * (full / left)

    def on_train_start(self) -> None:
        trainer, self._has_learnt = self.trainer, True
        self._total_steps = int(min(trainer.estimated_stepping_batches, sys.maxsize))
        if not 0 < self._total_steps < sys.maxsize:
            warnings.warn("The number of steps is unknown, so lr will not decay. Set max_steps.", stacklevel=1)
            self._total_steps = sys.maxsize
        steps_per_epoch = float(np.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches))  # Or inf.
        window = self.hparams["average"] * steps_per_epoch
        self._average = None if self.averaged is None else WeightAverage(self.averaged, self.scorer, window)
        self._loss: Callable[..., Tensor] = self.method.loss
        if self.hparams["compile_step"]:
            # A CUDA graph's next replay overwrites the gradients, so they cannot accumulate.
            uses_graphs = self.device.type == "cuda" and trainer.accumulate_grad_batches == 1
            self._loss = torch.compile(self._loss, mode="reduce-overhead" if uses_graphs else None, dynamic=False)
        checks.validation_data(trainer)
        self.on_train_epoch_start()  # Lightning skips it for an epoch that is resumed half-way.

    def on_train_end(self) -> None:
        self._loss, self._average = self.method.loss, None  # They would hold the GPU's memory.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_loss": None, "_average": None}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.averaged is not None:
            self.averaged.eval()
        return self

    # Sizing the heads and the method for the bags

    def prepare_for(self, data: BagDataModule) -> None:
        """The data module calls this as a fit is set up, before any callback can copy the module."""
        given, count = self._given_sizes, data.bag_count
        if given is not None and len(given) != count and not self._has_learnt:
            raise InputError(f"bag_sizes has {len(given)} bags, and the BagDataModule {count}. Leave bag_sizes out.")
        self._prepare(data.task(self.method, *checks.known(self.hparams["priors"], self.hparams["order"], count)))

    def setup(self, stage: str) -> None:
        if stage != "fit":
            return
        checks.trainer(self.trainer, self.method)
        if BagDataModule.in_use_by(self.trainer) is None:
            checks.plain_loader(self.method, self.hparams["bag_sizes"])
            if self._awaits_rows:
                self._prepare(self._task_of_sizes(*(self.hparams[key] for key in ("bag_sizes", "priors", "order"))))

    def _task_of_sizes(self, sizes: list[int], priors: list | None, order: list | None) -> Task:
        return Task.of_sizes(torch.tensor(sizes), self.method.max_heads, *checks.known(priors, order, len(sizes)))

    def _prepare(self, task: Task) -> None:
        """What was learnt is kept, where it still fits."""
        checks.pure_bags(task, self.method)
        learnt = dict(self.method.named_parameters()) if self._has_learnt else {}
        head_count = self.method.prepare(replace(task, augment=self.augment))
        checks.head_count(head_count, task, self.method)
        for name, parameter in self.method.named_parameters():
            if name in learnt and learnt[name].shape == parameter.shape:
                parameter.data.copy_(learnt[name].data)
        self._awaits_rows = False
        self._size_heads(task, head_count)

    def _size_heads(self, task: Task, head_count: int) -> None:
        for scorer in (self.scorer, self.current_scorer):
            scorer.set_head_count(head_count)
            scorer.multiclass = task.ranks is not None
        if self.averaged is not None:
            self.averaged.requires_grad_(False)
        self._task, self.surrogates = replace(task, bags=None), task.surrogates()
        self.hparams["bag_sizes"] = task.sizes.tolist()

    # Checkpoints

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:
        """Lightning's. A checkpoint holds no code, so pass the ``backbone``, and your ``augment`` or `Method`."""
        token = _IS_LOADING.set(True)
        try:
            return super().load_from_checkpoint(*args, **kwargs)
        finally:
            _IS_LOADING.reset(token)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        for state in checkpoint.get("optimizer_states", []):
            state["param_groups"] = [{key: plain(group[key]) for key in group} for group in state["param_groups"]]
        task = None if self.surrogates is None else self._task
        checkpoint["prepared"] = {
            "method": type(self.method).__qualname__,
            "parameters": [name for name, _ in self.method.named_parameters()],
            "priors": None if task is None or task.priors is None else task.priors.tolist(),
            "order": None if task is None or task.ranks is None else (-task.ranks).tolist(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        upgrade_module(checkpoint, self.automatic_optimization)
        if "scorer.mean" in checkpoint["state_dict"] and not isinstance(self.scorer, Scorer):
            raise InputError("This checkpoint is the train command's. Open its run's model with umauc_lightning.load.")
        if self.surrogates is None and (sizes := checkpoint.get("hyper_parameters", {}).get("bag_sizes")):
            self._prepare_as_saved(sizes, checkpoint["state_dict"], checkpoint["prepared"])
        self._has_learnt = True

    def _prepare_as_saved(self, sizes: list[int], state: Mapping[str, Tensor], saved: Mapping[str, Any]) -> None:
        """A checkpoint lacks the training rows, so what the method built from them takes its shape from ``state``."""
        task = self._task_of_sizes(sizes, saved["priors"], saved.get("order"))
        try:
            self._prepare(task)
        except Exception:  # Any error may follow from `task.bags` being None. The next `fit` prepares it again.
            self._awaits_rows = True
        if self._awaits_rows or saved["method"] == type(self.method).__qualname__:
            own = {name.removeprefix("method."): state[name] for name in state if name.startswith("method.")}
            make_room_for(own, self.method, saved["parameters"])
            self._size_heads(task, len(state["scorer.heads.weight"]))

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().load_state_dict(*args, **kwargs)
        except RuntimeError as error:
            if self.surrogates is None:
                error.add_note("The heads depend on the bags. Pass UmAUCModule the bag_sizes that it was trained on.")
            raise

    # Measuring and scoring

    def on_train_epoch_start(self) -> None:
        self.meter = EpochMeter(self.device, keeps_rows=BagDataModule.in_use_by(self.trainer) is None)

    def epoch_figures(self) -> dict[str, float]:
        """The figures of the epoch that has just ended. They are measured once, by all processes together."""
        meter, data = self.meter, BagDataModule.in_use_by(self.trainer)
        if meter.figures:
            return meter.figures
        self.method.end_epoch(self._training_outputs, Step(self.global_step, self._total_steps))
        first_batches = meter.close(self.trainer)
        logits, bag = self._gathered(self._logits, first_batches if data is None else data.batches_of(data.probe))
        meter.measure_probe(Scored(self.scorer.scores_of(logits), bag, self._task.ranks), logits, self._task)
        meter.figures |= checks.diagnostics(self.method)
        was_cut_short = not self.trainer.is_last_batch  # As by max_steps, after which Lightning does not validate.
        if was_cut_short and meter.held_out is None and data is not None and data.held_out is not None:
            meter.held_out = self._held_out(*self._gathered(self, data.batches_of(data.held_out)))
        if meter.held_out is not None:
            meter.figures[HELD_OUT_AUC] = meter.validated_auc or order_auc(meter.held_out)
        return meter.figures

    @torch.no_grad()
    def _training_outputs(self) -> Outputs:
        if (data := BagDataModule.in_use_by(self.trainer)) is None:
            raise InputError(f"{type(self.method).__name__} scores all the training rows, so it needs a BagDataModule.")
        features = self._gathered(self._features, data.batches_shown_to(self.method))[0].to(self.device)
        return Outputs(self.current_scorer.heads(features), features)

    def _held_out(self, scores: Tensor, bag: Tensor) -> Scored:
        """Its bags are numbered as they were given, with those that training lacks."""
        priors, order = checks.known(self.hparams["priors"], self.hparams["order"])
        return Scored(scores, bag, None if order is None else class_ranks(order), priors)

    def on_train_epoch_end(self) -> None:
        for name, value in self.epoch_figures().items():
            if name != HELD_OUT_AUC or self.meter.validated_auc is None:
                self.log(name, value, prog_bar=name == "pairwise_risk", sync_dist=True)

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
            held_out = self._held_out(*gather(self.trainer, parts))
            if held_out.priors is not None:
                error = float(held_out.proportion_errors().mean())
                self.log(_for_loader(HELD_OUT_ERROR, loader), error, sync_dist=True)
            if held_out.orders():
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
        """Takes (x, label), with 1 for a positive and 0 for a negative, or with the class's number."""
        x, label = checks.pair(batch, "(x, label)")
        self._scored[dataloader_idx].append((self(x), label))

    def on_test_epoch_end(self) -> None:
        for loader, parts in self._scored.items():
            scores, labels = gather(self.trainer, parts)
            if len(labels.unique()) > 1 or not self._is_dev_run():
                checks.test_labels(labels, scores)
                for name, value in labelled_figures(scores, labels).items():
                    self.log(_for_loader(f"test_{name}", loader), value, sync_dist=True)

    def predict_step(self, batch: Any, batch_idx: int, dataloader_idx: int = 0) -> Tensor:
        """Takes x, or a tuple that starts with it, and returns its scores."""
        return self(first_part(batch))

    @torch.no_grad()
    def _gathered(
        self, measure: Callable[[Any], Tensor], batches: Iterable[tuple[Any, Tensor]]
    ) -> tuple[Tensor, Tensor]:
        convert = self.trainer.precision_plugin.convert_input
        parts = [(measure(move_data_to_device(convert(x), self.device)), bag) for x, bag in batches]
        return gather(self.trainer, parts)

    def _logits(self, x: Any) -> Tensor:
        return self._evaluated(self.current_scorer.logits, x)

    def _features(self, x: Any) -> Tensor:
        return self._evaluated(self.current_scorer.backbone, x)

    def _evaluated(self, network: Callable[[Any], Tensor], x: Any) -> Tensor:
        """Outside any autocast: scores of 8 bits would tie."""
        with evaluating(self.current_scorer), torch.autocast(self.device.type, enabled=False):
            return network(self.current_scorer.standardize(self._as_input(x)))

    def _as_input(self, x: Any) -> Any:
        return x if self.dtype == torch.float64 else in_default_precision(x)


def _for_loader(name: str, loader: int) -> str:
    return f"{name}/loader_{loader}" if loader else name
