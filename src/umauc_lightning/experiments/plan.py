"""From a resolved config to the objects of a run, checking all of it before anything is written."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from hydra.utils import get_object, instantiate

from umauc_lightning.errors import InputError, require_number
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.runs.identity import run_name
from umauc_lightning.runs.records import RunFolder
from umauc_lightning.simulation.datasets import ImageSet, from_npz
from umauc_lightning.simulation.sampling import Simulation, simulate
from umauc_lightning.simulation.store import DataStore
from umauc_lightning.training.options import Hardware, Recipe

_DATASET_FACTS = ("file", "positives", "symmetric")


@dataclass(frozen=True)
class Plan:
    config: dict[str, Any]
    simulation: Simulation
    data_digest: str
    method: Method
    architecture: Architecture
    recipe: Recipe
    hardware: Hardware

    @property
    def folder(self) -> RunFolder:
        return run_folder(self.config, self.data_digest)


def run_folder(config: Mapping[str, Any], data_digest: str | None) -> RunFolder:
    return RunFolder(Path(str(config["output_dir"])).expanduser() / run_name(config, data_digest))


def plan_run(config: dict[str, Any]) -> Plan:
    method = _build(config, "method")
    if not isinstance(method, Method):
        raise InputError(f"method._target_ must give a umauc_lightning.methods.base.Method, not {type(method)}.")
    recipe = Recipe(
        **{key: config[key] for key in ("epochs", "batch_size", "seed", "average")},
        augment=_build(config, "augment") if "_target_" in config["augment"] else None,
        selection=_build(config, "selection"),
    )
    hardware = Hardware(**{key: config[key] for key in ("accelerator", "devices", "precision", "compile", "threads")})
    hardware.check(method, recipe)
    architecture = Architecture(*_target(config, "backbone", input_shape=()))
    draws = _build(config, "prior"), _build(config, "imbalance")
    images = load_images(config)
    simulation = simulate(
        images, config["dataset"]["positives"], config["m"], *draws, config["seed"], config["swaps"], config["score_on"]
    )
    with torch.random.fork_rng(devices=[]):
        Scorer(architecture, simulation.bags().features.row_shape)  # A backbone checks itself as it is built.
    return Plan(config, simulation, images.digest, method, architecture, recipe, hardware)


def load_images(config: Mapping[str, Any], download: bool = True) -> ImageSet:
    if config["dataset"]["file"] is not None:
        return from_npz(Path(str(config["dataset"]["file"])).expanduser())
    require_number("download_timeout", config["download_timeout"], "(0, inf)")
    root = Path(str(config["data_dir"])).expanduser()
    store = DataStore(root, config["mirror"], config["download_timeout"], download)
    source = {key: value for key, value in config["dataset"].items() if key not in _DATASET_FACTS}
    return _build({"dataset": source}, "dataset", store=store)


class DigestCache:
    """The digests of data sets already on disk, each read once however many cells use it."""

    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}

    def __call__(self, config: Mapping[str, Any]) -> str | None:
        key = json.dumps([config["dataset"], config["data_dir"]])
        if key not in self._digests:
            try:
                self._digests[key] = load_images(config, download=False).digest
            except InputError:  # The job will download it, or say what is wrong.
                self._digests[key] = None
        return self._digests[key]


def _build(config: Mapping[str, Any], group: str, **given: Any) -> Any:
    target, options = _target(config, group, **given)
    return target(**given, **options)


def _target(config: Mapping[str, Any], group: str, **given: Any) -> tuple[Any, dict[str, Any]]:
    """A group's ``_target_`` and its arguments. Calling it here keeps its errors out of Hydra's wrappers."""
    node = config[group]
    if not isinstance(node, Mapping) or "_target_" not in node:
        raise InputError(f"The config for `{group}` needs a _target_.")
    try:
        target = get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot import {group}._target_ = {node['_target_']}: {error.__cause__ or error}") from error
    options = {key: value for key, value in node.items() if key not in ("name", "_target_")}
    options = {key: instantiate(value) if _is_target(value) else value for key, value in options.items()}
    try:
        inspect.signature(target).bind(**given, **options)
    except TypeError as error:
        raise InputError(f"The settings of `{group}` do not fit {node['_target_']}: {error}.") from error
    return target, options


def _is_target(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value
