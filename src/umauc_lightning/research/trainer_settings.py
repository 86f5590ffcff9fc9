"""The config's ``trainer`` and ``callbacks``, tried before anything is written."""

from collections.abc import Mapping
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.research.configs import build, is_target
from umauc_lightning.training.options import Hardware, Recipe

_LABELLED_FIGURES = ("test_auc", "validation_auc")


def trainer_arguments(config: Mapping[str, Any], recipe: Recipe, hardware: Hardware) -> dict[str, Any]:
    arguments = {name: value for name, value in config["trainer"].items() if value is not None}
    arguments |= {name: build(node, f"trainer.{name}") for name, node in arguments.items() if is_target(node)}
    if arguments:
        from umauc_lightning.training.trainer import (
            build_trainer,
            training_process,  # Lightning takes seconds to import.
        )

        with training_process(hardware.device, hardware.threads):
            build_trainer(recipe.epochs, hardware, arguments)
    return arguments


def build_callbacks(config: Mapping[str, Any], recipe: Recipe) -> list[Any]:
    nodes = config.get("callbacks") or {}
    if isinstance(nodes, list):
        nodes = dict(enumerate(nodes))
    if not isinstance(nodes, Mapping) or "_target_" in nodes:
        raise InputError("Give each callback a name of its own, as in +callbacks.mine._target_=module.Class")
    return [_callback(node, f"callbacks.{name}", recipe) for name, node in nodes.items() if node is not None]


def _callback(node: Any, key: str, recipe: Recipe) -> Any:
    from lightning.pytorch import Callback

    from umauc_lightning.training.meter import HELD_OUT_AUC
    from umauc_lightning.training.trainer import REFUSALS

    try:
        callback = build(node, key)
    except InputError:
        raise
    except REFUSALS as error:
        raise InputError(f"`{key}` was refused: {error}") from error
    if not isinstance(callback, Callback):
        raise InputError(f"{key}._target_ must give a lightning.pytorch.Callback, not {type(callback)}.")
    monitor = getattr(callback, "monitor", None)
    if monitor in _LABELLED_FIGURES:
        raise InputError(f"`{key}` cannot monitor {monitor}, which rests on hidden labels. Use {HELD_OUT_AUC}.")
    if monitor == HELD_OUT_AUC and not recipe.selection.share:
        raise InputError(f"`{key}` monitors {monitor}, but no rows are held out. Add selection=held_out.")
    return callback
