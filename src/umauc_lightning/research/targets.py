"""Objects from a config's ``_target_``. Calling it here keeps its errors out of Hydra's wrappers."""

import inspect
from collections.abc import Mapping
from typing import Any

from hydra.utils import get_object, instantiate

from umauc_lightning.errors import InputError


def build(node: Any, key: str, **given: Any) -> Any:
    """``node`` is the config at ``key``. ``given`` are further arguments."""
    target, options = target_and_options(node, key, **given)
    return target(**given, **options)


def target_and_options(node: Any, key: str, **given: Any) -> tuple[Any, dict[str, Any]]:
    """The arguments are checked against the signature."""
    target = find_target(node, key)
    options = {name: value for name, value in node.items() if name != "_target_"}
    options = {name: instantiate(value) if is_target(value) else value for name, value in options.items()}
    try:
        inspect.signature(target).bind(**given, **options)
    except TypeError as error:
        raise InputError(f"The settings of `{key}` do not fit {node['_target_']}: {error}.") from error
    return target, options


def find_target(node: Any, key: str) -> Any:
    if not is_target(node):
        raise InputError(f"The config for `{key}` needs a _target_.")
    try:
        return get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {key}._target_ = {node['_target_']}: {error.__cause__ or error}") from error


def is_target(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value
