"""What `UmAUCModule` is handed: each function returns it in a plain form, or says what is wrong with it."""

import warnings
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch import Tensor

from umauc_lightning.errors import InputError, listing, require_integer, require_number
from umauc_lightning.methods.base import Method
from umauc_lightning.training.batching import RowBatch
from umauc_lightning.training.meter import HELD_OUT_AUC

_ROUNDING = 1e-6


def bag_sizes(sizes: Any) -> list[int] | None:
    if sizes is None:
        return None
    values = _as_list("bag_sizes", sizes)
    for value in values:
        require_integer("Each of bag_sizes", int(value) if isinstance(value, float) and value % 1 == 0 else value, 1)
    return [int(value) for value in values]


def priors(given: Any, method: Method) -> list[float] | None:
    name, is_needed = type(method).__name__, method.needs in ("priors", "proportions")
    if given is None:
        if is_needed:
            raise InputError(f"{name} needs each bag's share of positives. Pass priors, or choose another method.")
        return None
    if not is_needed:
        raise InputError(f"{name} does not use priors. Leave them out, or choose a method such as dllp.")
    values = _as_list("priors", given)
    for value in values:
        require_number("Each of priors", value, "[0, 1]")
    return [float(value) for value in values]


def one_for_each_bag(priors: list[float] | None, count: int) -> Tensor | None:
    if priors is not None and len(priors) != count:
        raise InputError(f"There are {count} bags, but {len(priors)} priors.")
    return None if priors is None else torch.tensor(priors)


def priors_in_order(priors: list[float] | None) -> None:
    if priors is not None and (rises := np.flatnonzero(np.diff(priors) > _ROUNDING)).size:
        bag = int(rises[0])
        raise InputError(
            f"The bags must be in order, from bag 0 with the most positives, but priors has {priors[bag]:g} for bag "
            f"{bag} and {priors[bag + 1]:g} for bag {bag + 1}. Number them by their priors: "
            "order = (-priors).argsort(); bag, priors = order.argsort()[bag], priors[order]"
        )


def trainer(trainer: Trainer, method: Method) -> None:
    setting = trainer.precision
    if setting in ("16-true", "bf16-true"):
        raise InputError(f"precision={setting} would round away the steps of a, b and α. Use bf16-mixed or 16-mixed.")
    if method.needs_float32 and setting not in ("32-true", "64-true"):
        raise InputError(f"{type(method).__name__} needs precision=32: {setting} rounds its perturbation to zero.")
    if 0 < (trainer.max_epochs or 0) <= trainer.current_epoch:
        warnings.warn("This Trainer has used up its max_epochs, so nothing is trained. Make a new one.", stacklevel=1)


def validation_data(trainer: Trainer) -> None:
    """A Trainer keeps its callbacks from one fit to the next, which may have nothing to validate on."""
    for stopper in trainer.early_stopping_callbacks:
        if stopper.monitor == HELD_OUT_AUC and trainer.current_epoch and not trainer.val_dataloaders:
            warnings.warn("This fit has no validation data, so EarlyStopping cannot stop it.", stacklevel=1)
            stopper.strict = False


def plain_loader(method: Method, sizes: list[int] | None) -> None:
    if method.bags_per_step is not None:
        raise InputError(f"{type(method).__name__} draws each batch from a few bags, so it needs a BagDataModule.")
    if sizes is None:
        raise InputError("With a plain DataLoader, pass bag_sizes=torch.bincount(bag) to UmAUCModule.")


def pair(batch: Any, form: str) -> tuple[Any, Tensor]:
    """The samples, and their (N,) bags or labels."""
    if not (isinstance(batch, tuple | list) and len(batch) >= 2 and isinstance(batch[1], Tensor)):
        raise InputError(f"The DataLoader must give {form}, with a number for each sample as the second.")
    if batch[1].numel() != len(batch[1]):
        raise InputError(f"In {form}, the second must have shape (N,); got {tuple(batch[1].shape)}.")
    return batch[0], batch[1].flatten()


def training_batch(batch: Any, bag_count: int, is_first: bool) -> RowBatch:
    if isinstance(batch, RowBatch):
        return batch
    x, bag = pair(batch, "(x, bag)")
    if is_first or bag.device.type == "cpu":  # On a GPU, looking stalls the step.
        strays = bag[(bag < 0) | (bag >= bag_count) | (bag != bag.long())]
        if len(strays):
            raise InputError(f"With {bag_count} bag_sizes, bags go from 0 to {bag_count - 1}; got {strays[0].item()}.")
    return RowBatch(x, bag.long())


def test_labels(labels: Tensor) -> None:
    if (values := labels.unique().tolist()) != [0, 1]:
        raise InputError(f"Testing needs labels of 0 and of 1, and no others; got {listing(values)}.")


def diagnostics(method: Method) -> dict[str, float]:
    figures = {}
    for name, value in method.diagnostics().items():
        try:
            figures[name] = float(value.detach() if isinstance(value, Tensor) else value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{type(method).__name__}.diagnostics() must give one number for {name!r}.") from None
    return figures


def _as_list(name: str, values: Any) -> list[Any]:
    array = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    if array.ndim != 1 or len(array) < 2:
        raise InputError(f"{name} must have a number for each bag, and there must be two bags or more.")
    return array.tolist()
