"""What `UmAUCModule` is handed: each function returns it in a plain form, or says what is wrong with it."""

import warnings
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer
from torch import Tensor

from umauc_lightning.core.settings import require_proportions
from umauc_lightning.errors import InputError, listing, require_integer, require_number
from umauc_lightning.methods.base import Method, Task
from umauc_lightning.methods.catalogue import require_multiclass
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


def priors(given: Any, method: Method) -> list | None:
    name, is_needed = type(method).__name__, method.needs in ("priors", "proportions")
    if given is None:
        if is_needed:
            raise InputError(f"{name} needs each bag's share of positives. Pass priors, or choose another method.")
        return None
    if not is_needed:
        raise InputError(f"{name} does not use priors. Leave them out, or choose a method such as dllp.")
    if _has_rows(given):
        table = _as_table("priors", given)
        require_proportions("priors", table)
        return table
    values = _as_list("priors", given)
    for value in values:
        require_number("Each of priors", value, "[0, 1]")
    return [float(value) for value in values]


def order(given: Any, priors: list | None, method: Method) -> list | None:
    """Several classes come as an ``order``, or as ``priors``, which imply one."""
    name = type(method).__name__
    if given is not None or _has_rows(priors):
        require_multiclass(method, name)
    if given is None:
        return None
    if priors is not None:
        raise InputError(f"{name} takes each class's order from its priors. Leave order out.")
    table = _as_table("order", given)
    if (tied := np.flatnonzero(np.ptp(table, axis=0) == 0)).size:
        raise InputError(f"All the bags are tied in class {tied[0]}, so its order says nothing.")
    return table


def known(priors: list | None, order: list | None, bag_count: int | None = None) -> tuple[Tensor | None, Tensor | None]:
    """The priors, and the order of several classes."""
    if (given := priors or order) and bag_count not in (None, len(given)):
        raise InputError(f"There are {bag_count} bags, but {len(given)} {'priors' if priors else 'rows of order'}.")
    if priors is None:
        return None, None if order is None else torch.tensor(order, dtype=torch.float64)
    shares = torch.tensor(priors)
    return shares, shares if shares.ndim == 2 else None


def head_count(count: Any, task: Task, method: Method) -> None:
    name = f"The number of heads that {type(method).__name__}.prepare returns"
    require_integer(name, count, 1)
    if task.ranks is not None and count != task.outputs:
        raise InputError(f"{name} must be task.outputs, one for each of the {task.outputs} classes; got {count}.")


def pure_bags(task: Task, method: Method) -> None:
    are_pure = (
        len(task.sizes) == 2 if task.ranks is None else task.ranks.tolist() == (1 - np.eye(task.outputs)).tolist()
    )
    if method.needs == "labels" and not are_pure:
        raise InputError(
            f"{type(method).__name__} needs true labels: the positives as bag 0, the negatives as bag 1; "
            "or class c as bag c, with order=torch.eye(C)."
        )


def priors_in_order(priors: list | None) -> None:
    if priors is not None and not _has_rows(priors) and (rises := np.flatnonzero(np.diff(priors) > _ROUNDING)).size:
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


def test_labels(labels: Tensor, scores: Tensor) -> None:
    values, count = labels.unique().tolist(), 2 if scores.ndim == 1 else scores.shape[1]
    if len(values) < 2 or not set(values) <= set(range(count)):
        wanted = "of 0 and of 1" if count == 2 else f"of two classes or more, from 0 to {count - 1}"
        raise InputError(f"Testing needs labels {wanted}, and no others; got {listing(values)}.")


def diagnostics(method: Method) -> dict[str, float]:
    figures = {}
    for name, value in method.diagnostics().items():
        try:
            figures[name] = float(value.detach() if isinstance(value, Tensor) else value)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{type(method).__name__}.diagnostics() must give one number for {name!r}.") from None
    return figures


def _has_rows(values: Any) -> bool:
    return np.ndim(values[0]) > 0 if isinstance(values, list | tuple) and values else np.ndim(values) > 1


def _as_table(name: str, values: Any) -> list[list[float]]:
    try:
        array = np.asarray(values.cpu() if isinstance(values, Tensor) else values, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 2 or min(array.shape) < 2 or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers, with a row for each bag and a column for each class.")
    if (array == array[0]).all():
        raise InputError(f"All the bags have the same {name}, which cannot tell the classes apart.")
    return array.tolist()


def _as_list(name: str, values: Any) -> list[Any]:
    array = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    if array.ndim != 1 or len(array) < 2:
        raise InputError(f"{name} must have a number for each bag, and there must be two bags or more.")
    return array.tolist()
