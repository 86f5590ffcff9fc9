"""From a resolved config to the objects of a run, checking all of it before anything is written."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from umauc_lightning.errors import InputError, require_number
from umauc_lightning.experiments.continuation import require_same_start
from umauc_lightning.experiments.loggers import check_logger
from umauc_lightning.experiments.targets import build, is_target, target_and_options
from umauc_lightning.experiments.trainer_settings import build_callbacks, trainer_arguments
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.runs.identity import is_dev_run, run_name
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
    trainer_arguments: dict[str, Any]
    callbacks: list[Any]

    @property
    def folder(self) -> RunFolder:
        return run_folder(self.config, self.data_digest)


def run_folder(config: Mapping[str, Any], data_digest: str | None) -> RunFolder:
    return RunFolder(Path(str(config["output_dir"])).expanduser() / run_name(config, data_digest))


def is_done(folder: RunFolder, config: Mapping[str, Any]) -> bool:
    """Whether ``folder`` already has this run's result."""
    require_same_start(folder, config)
    return folder.is_whole() and not is_dev_run(config)


def plan_run(config: dict[str, Any], card: int = 0) -> Plan:
    method = _build(config, "method")
    if not isinstance(method, Method):
        raise InputError(f"method._target_ must give a umauc_lightning.methods.base.Method, not {type(method)}.")
    recipe = Recipe(
        **{key: config[key] for key in ("epochs", "batch_size", "seed", "average")},
        augment=_build(config, "augment") if is_target(config["augment"]) else None,
        selection=_build(config, "selection"),
    )
    hardware = Hardware(
        **{key: config[key] for key in ("accelerator", "devices", "precision", "compile", "threads")},
        nodes=config["trainer"].get("num_nodes"),
        card=card,
    )
    hardware.check(method, recipe)
    arguments, callbacks = trainer_arguments(config, recipe, hardware), build_callbacks(config, recipe)
    check_logger(config)
    architecture = Architecture(*target_and_options(_choice(config, "backbone"), "backbone", input_shape=()))
    draws = _build(config, "prior"), _build(config, "imbalance")
    images = load_images(config)
    settings = {key: config[key] for key in ("seed", "swaps", "score_on", "n", "bag_size")}
    simulation = simulate(images, config["dataset"]["positives"], config["m"], *draws, **settings)
    with torch.random.fork_rng(devices=[]):
        Scorer(architecture, simulation.bags().features.row_shape)  # A backbone checks itself as it is built.
    return Plan(
        config=config | {"m": len(simulation.true_priors)},  # bag_size may have set it.
        simulation=simulation,
        data_digest=images.digest,
        method=method,
        architecture=architecture,
        recipe=recipe,
        hardware=hardware,
        trainer_arguments=arguments,
        callbacks=callbacks,
    )


def load_images(config: Mapping[str, Any], download: bool = True) -> ImageSet:
    if config["dataset"]["file"] is not None:
        return from_npz(Path(str(config["dataset"]["file"])).expanduser())
    require_number("download_timeout", config["download_timeout"], "(0, inf)")
    root = Path(str(config["data_dir"])).expanduser()
    store = DataStore(root, config["mirror"], config["download_timeout"], download, config["progress"])
    return build(_choice(config, "dataset", *_DATASET_FACTS), "dataset", store=store)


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


def _choice(config: Mapping[str, Any], group: str, *facts: str) -> Any:
    """A group's config, less its name and other ``facts`` that are not its target's arguments."""
    node = config[group]
    return {key: node[key] for key in node if key not in ("name", *facts)} if isinstance(node, Mapping) else node


def _build(config: Mapping[str, Any], group: str) -> Any:
    return build(_choice(config, group), group)
