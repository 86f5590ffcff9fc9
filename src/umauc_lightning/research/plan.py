"""From a resolved config to the objects of a run, checking all of it before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import torch

from umauc_lightning.core.settings import Positive, require_setting
from umauc_lightning.core.stores import Store, TensorStore, with_workers
from umauc_lightning.errors import InputError, listing
from umauc_lightning.methods.base import Method
from umauc_lightning.methods.catalogue import require_multiclass
from umauc_lightning.migrations.runs import earlier_configs
from umauc_lightning.migrations.table_checkpoints import TABLE_ENCODING, EarlierStart
from umauc_lightning.model.images import ImageEncoder
from umauc_lightning.model.trained import Encoder
from umauc_lightning.networks.backbone import Architecture, Backbone
from umauc_lightning.networks.pretrained import Timm
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.networks.table import OneHot
from umauc_lightning.research.adapter.learners import AnalystLearner
from umauc_lightning.research.configs import build, factory, is_target, require_arguments
from umauc_lightning.research.continuation import require_same_start, start_of
from umauc_lightning.research.pretrained import TOP, Pretraining
from umauc_lightning.research.records.folder import RunFolder
from umauc_lightning.research.records.identity import is_dev_run, is_table, run_name
from umauc_lightning.research.tracking.loggers import check_logger
from umauc_lightning.simulation.datasets import SampleSet, Source, from_npz
from umauc_lightning.simulation.sampling import Simulation, simulate
from umauc_lightning.simulation.store import DataStore
from umauc_lightning.training.options import Hardware, Recipe
from umauc_lightning.training.selection import FinalEpoch, HeldOutBags

_DATASET_FACTS = ("file", "positives", "symmetric")
_CLASS_COUNTS = {"cifar10": 10, "cifar100": 100}  # A part of these may lack some of their positive classes.
_LABELLED_FIGURES = ("test_auc", "validation_auc", "test_accuracy", "validation_accuracy")
_USUAL = {  # What the analyst's learners leave no say in.
    "batch_size": 256,
    "average": 0,
    "devices": 1,
    "precision": "float32",
    "compile": False,
    "ckpt_path": None,
    "callbacks": None,
}


@dataclass(frozen=True)
class Plan:
    config: dict[str, Any]
    simulation: Simulation
    data_digest: str
    encoder: Encoder
    best_test_auc: float | None
    method: Method
    architecture: Architecture
    pretraining: Pretraining | None
    recipe: Recipe
    hardware: Hardware
    trainer_arguments: dict[str, Any]
    callbacks: list[Any]
    table_encoding: int

    @property
    def folder(self) -> RunFolder:
        return run_folder(self.config, self.data_digest)


def run_folder(config: Mapping[str, Any], data_digest: str | None) -> RunFolder:
    root = Path(str(config["output_dir"])).expanduser()
    paths = [root / run_name(one, data_digest) for one in [config, *(earlier_configs(config) if data_digest else ())]]
    return RunFolder(next(filter(Path.exists, paths), paths[0]))


def is_done(folder: RunFolder, config: Mapping[str, Any]) -> bool:
    """Whether ``folder`` already has this run's result."""
    require_same_start(folder, config)
    return folder.is_whole() and not is_dev_run(config)


def plan_run(config: dict[str, Any], gpu: int = 0) -> Plan:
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
        num_nodes=config["trainer"].get("num_nodes"),
        gpu=gpu,
    )
    if hardware.device.type == "cuda":
        torch.cuda.set_device(hardware.device)  # For good: whatever asks for "the GPU" would open a context on GPU 0.
    hardware.check(method, recipe)
    arguments, callbacks = _trainer_arguments(config, recipe, hardware), _callbacks(config, recipe)
    require_setting("progress", config["progress"], bool)
    check_logger(config)
    architecture, pretraining = _network(config, method)
    draws = _build(config, "prior"), _build(config, "imbalance")
    positives = _positives(config, method, draws[0])
    selects_by_bags = isinstance(recipe.selection, HeldOutBags)
    if selects_by_bags and method.needs not in ("priors", "proportions"):
        name = config["method"]["name"]
        raise InputError(f"method={name} is given no proportions to select by. Use selection=held_out.")
    source = load_data(config)
    if earlier := EarlierStart.of(start_of(run_folder(config, source.digest), config) if is_table(config) else None):
        source = replace(source, reencode=earlier.encoder)  # type: ignore[type-var]
    samples = source.draw(recipe.seed)
    if samples.class_names and positives == "odd":
        raise InputError(f"Name the positive classes, as in dataset.positives=[{samples.class_names[-1]}].")

    def as_input(store: Store) -> Store:
        return with_workers(store if pretraining is None else pretraining.as_input(store), config["workers"])

    settings = {key: config[key] for key in ("seed", "swaps", "score_on", "n", "bag_size")}
    # A learner is told the groups besides the bags.
    settings["merge_ties"] = method.needs not in ("priors", "proportions") or isinstance(method, AnalystLearner)
    simulation = simulate(samples, positives, config["m"], *draws, **settings, as_input=as_input)
    if positives is not None:
        _require_known_classes(config["dataset"], samples)
    rests_on_labels = method.needs == "proportions" or (simulation.priors_are_realised and method.needs != "labels")
    if (rests_on_labels or selects_by_bags) and recipe.selection.share:
        # With several classes, held-out rows are ranked by the proportions, and a random bag's other rows say nothing.
        is_ranked_by_counts = positives is None and simulation.priors_are_realised and method.needs != "order"
        whole_bags = selects_by_bags or is_ranked_by_counts
        simulation = simulation.reserving(recipe.selection.share, recipe.seed, whole_bags)
    features, is_frozen = simulation.drawn.features, pretraining is not None and pretraining.frozen
    encoder = samples.model_encoder if pretraining is None else ImageEncoder.of(features, resizes=True)
    if is_frozen and recipe.augment is not None:
        raise InputError("A frozen backbone sees each image once. Pass augment=none, or backbone.frozen=false.")
    recipe.check(features)
    if isinstance(method, AnalystLearner):
        _require_fit_for_a_learner(config, features, is_frozen)
    elif not is_frozen:
        architecture = _fitted_to(architecture, features, encoder, earlier)
    return Plan(
        config=config | {"m": samples.group_count or len(simulation.true_priors)},  # The data may have set it.
        simulation=simulation,
        data_digest=source.digest,
        encoder=encoder,
        best_test_auc=samples.best_test_auc if config["score_on"] == "test" else None,
        method=method,
        architecture=architecture,
        pretraining=pretraining,
        recipe=recipe,
        hardware=hardware,
        trainer_arguments=arguments,
        callbacks=callbacks,
        table_encoding=earlier.encoding if earlier else TABLE_ENCODING,
    )


def _positives(config: Mapping[str, Any], method: Method, prior: object) -> Any:
    """None, where every class is learnt."""
    require_setting("multiclass", config["multiclass"], bool | None)
    if not config["multiclass"]:
        return config["dataset"]["positives"] or []
    require_multiclass(method, f"method={config['method']['name']}")
    if is_table(config):
        raise InputError("multiclass=true is not for a table, whose rows are positive or not. Give arrays as an .npz.")
    if not hasattr(prior, "of_classes"):
        raise InputError(f"prior={config['prior']['name']} has no `of_classes`, which multiclass=true draws bags by.")
    if config["swaps"]:
        raise InputError("swaps disturbs one order, and multiclass=true has one for each class.")
    return None


def _trainer_arguments(config: Mapping[str, Any], recipe: Recipe, hardware: Hardware) -> dict[str, Any]:
    arguments = {name: value for name, value in config["trainer"].items() if value is not None}
    arguments |= {name: build(node, f"trainer.{name}") for name, node in arguments.items() if is_target(node)}
    if arguments:
        from umauc_lightning.training.trainer import build_trainer, training_process  # Lightning is slow to import.

        with training_process(hardware.device, hardware.threads):
            build_trainer(recipe.epochs, hardware, arguments)
    return arguments


def _callbacks(config: Mapping[str, Any], recipe: Recipe) -> list[Any]:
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


def _require_known_classes(dataset: Mapping[str, Any], samples: SampleSet) -> None:
    """Names have been checked as they were turned into ids."""
    if dataset["positives"] == "odd" or samples.class_names:
        return
    classes = sorted(
        {*samples.y_train.tolist(), *samples.y_test.tolist(), *range(_CLASS_COUNTS.get(dataset["name"], 0))}
    )
    if unknown := [one for one in dataset["positives"] if one not in classes]:
        raise InputError(f"dataset.positives has {listing(unknown)}, and the classes are {listing(classes, 20)}.")


def _network(config: Mapping[str, Any], method: Method) -> tuple[Architecture, Pretraining | None]:
    """What is trained, and the pretrained network that it starts from or stands on."""
    if isinstance(method, AnalystLearner) and not is_target(config["backbone"]):
        return TOP, None
    backbone = factory(_choice(config, "backbone"), "backbone")
    require_arguments(backbone.func, "backbone", backbone.keywords | {"input_shape": ()})
    architecture = Architecture(cast(type[Backbone], backbone.func), backbone.keywords)
    if architecture.backbone is not Timm:
        return architecture, None
    pretraining = Pretraining.of(**architecture.options)
    return TOP if pretraining.frozen else architecture, pretraining


def _fitted_to(
    architecture: Architecture, features: Store, encoder: Encoder, earlier: EarlierStart | None
) -> Architecture:
    """A table's categories become one-hot columns first."""
    if features.kind == "table":
        assert isinstance(features, TensorStore)
        shares = encoder.layout().level_shares(features.tensor)  # type: ignore[attr-defined]
        architecture = Architecture(OneHot, {"level_shares": shares, "inner": architecture.to_json()})
    with torch.random.fork_rng(devices=[]):
        scorer = Scorer(architecture, features.row_shape)  # A backbone checks itself as it is built.
    if earlier:
        earlier.require_fit(scorer)
    return architecture


def _require_fit_for_a_learner(config: Mapping[str, Any], features: Store, is_frozen: bool) -> None:
    name = f"method={config['method']['name']}"
    if features.kind == "images" and not is_frozen:
        raise InputError(f"{name} is for tables and vectors. For images, add backbone=timm, frozen.")
    changed = [key for key, usual in _USUAL.items() if config.get(key) != usual]
    changed += ["backbone"] if is_target(config["backbone"]) and not is_frozen else []
    changed += ["selection"] if not isinstance(_build(config, "selection"), FinalEpoch) else []
    changed += [f"trainer.{key}" for key, value in config["trainer"].items() if value is not None]
    if changed:
        raise InputError(f"{name} chooses its own network and how to train it, so `{changed[0]}` cannot apply.")


def load_data(config: Mapping[str, Any], download: bool = True) -> Source:
    file, reads_a_table = config["dataset"]["file"], is_table(config) and "label" in config["dataset"]
    if file is not None and not reads_a_table:
        return from_npz(Path(str(file)).expanduser())
    require_setting("download_timeout", config["download_timeout"], Positive)
    root = Path(str(config["data_dir"])).expanduser()
    store = DataStore(root, config["mirror"], config["download_timeout"], download, config["progress"])
    given = {"store": store, "file": file} if reads_a_table else {"store": store}
    source = build(_choice(config, "dataset", *_DATASET_FACTS), "dataset", **given)
    if not hasattr(source, "draw"):
        raise InputError(
            f"dataset._target_ must give a umauc_lightning.simulation.datasets.SampleSet, not {type(source)}."
        )
    return source


def _choice(config: Mapping[str, Any], group: str, *facts: str) -> Any:
    """A group's config, less its name and other ``facts`` that are not its target's arguments."""
    node = config[group]
    return {key: node[key] for key in node if key not in ("name", *facts)} if isinstance(node, Mapping) else node


def _build(config: Mapping[str, Any], group: str) -> Any:
    return build(_choice(config, group), group)
