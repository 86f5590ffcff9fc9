"""From Hydra's configs to plain settings, and from a ``_target_`` to its object."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from platformdirs import user_cache_dir

from umauc_lightning.errors import InputError
from umauc_lightning.migrations.runs import with_revision
from umauc_lightning.research.ignored_settings import refuse_ignored_settings
from umauc_lightning.research.records.identity import CODE_HASH, NATURAL_GROUPS, SYNONYMS, is_table, override_key
from umauc_lightning.research.records.user_code import code_hashes

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
CLOSED_FORM = ("additive", "group_regression")
_DRAWING = {"bag_size": None, "n": None, "m": 10, "prior": "uniform", "imbalance": "none"}  # With their defaults.
_LIGHTNING_VALUES = {"32": "float32", "32-true": "float32", "bf16-mixed": "bf16", "gpu": "cuda"}

OmegaConf.register_new_resolver("umauc.cache_dir", lambda: user_cache_dir("umauc-lightning"), replace=True)
OmegaConf.register_new_resolver("umauc.or", lambda value, fallback: value or fallback, replace=True)


@cache
def built_in(group: str) -> list[str]:
    """The choices that the package has for a group, such as ``method``."""
    return sorted(path.stem for path in (CONF_DIR / group).glob("*.yaml"))


def compose_config(overrides: Sequence[str]) -> DictConfig:
    try:
        with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
            return compose("config", list(overrides), return_hydra_config=True)
    except HydraException as error:
        raise InputError(str(error).partition("\nConfig search path")[0].strip()) from error


def plain_config(overrides: Sequence[str]) -> dict[str, Any]:
    """The settings that these command-line overrides give."""
    return resolve_outside_job(compose_config(overrides))


def resolve_outside_job(config: DictConfig) -> dict[str, Any]:
    """`to_plain` for a config that still has its ``hydra`` node, which ``${hydra:…}`` must see."""
    holder = HydraConfig.instance()
    previous = holder.cfg
    holder.set_config(config)
    try:
        return to_plain(config)
    finally:
        holder.cfg = previous


def to_plain(config: DictConfig) -> dict[str, Any]:
    """A job's settings as plain values, with all else that names its run. One that would have no effect is refused."""
    try:
        without_hydra = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        plain = cast(dict[str, Any], OmegaConf.to_container(without_hydra, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise InputError(f"The config does not resolve: {error}") from error
    typed = set(map(override_key, HydraConfig.get().overrides.task))
    refuse_ignored_settings(config, HydraConfig.get(), CONF_DIR)
    if unset := [key for key in ("output_dir", "data_dir") if plain[key] is None]:
        raise InputError(f"{unset[0]} must name a folder.")
    _apply_synonyms(plain, typed)
    _add_implied(plain, typed)
    if hashes := code_hashes(plain):
        plain[CODE_HASH] = hashes
    return with_revision(plain)


def _apply_synonyms(config: dict[str, Any], typed: Collection[str]) -> None:
    """Move a Trainer argument that has a key of its own to that key, so that both spellings give one run."""
    if not isinstance(config.get("trainer"), dict):
        raise InputError("`trainer` holds the Trainer's arguments, as in trainer.max_steps=100")
    for synonym, key in SYNONYMS.items():
        if (value := config["trainer"].pop(synonym.removeprefix("trainer."), None)) is None:
            continue
        if key in ("precision", "accelerator"):
            value = _LIGHTNING_VALUES.get(str(value), value)
        if key in typed and value != config[key]:
            raise InputError(f"{synonym} and {key} are one setting, and were given two values.")
        config[key] = value


def _add_implied(config: dict[str, Any], typed: Collection[str]) -> None:
    """Settings that follow from other settings' values, which a defaults list cannot depend on."""
    groups, dataset, backbone = {key.partition(".")[0] for key in typed}, config["dataset"], config["backbone"]
    if config["multiclass"] is False:
        config["multiclass"] = None  # Nulls are no part of a run's name.
    if is_table(config) and dataset.get("group") is not None:
        chosen = {key: config[key]["name"] if key in ("prior", "imbalance") else config[key] for key in _DRAWING}
        if drawing := [key for key, default in _DRAWING.items() if key in groups or chosen[key] != default]:
            raise InputError(f"With dataset.group the bags are the table's own, so `{drawing[0]}` cannot apply.")
        config["prior"] = {"name": "natural", "_target_": NATURAL_GROUPS}
    is_frozen = str(backbone.get("_target_")).endswith(".Timm") and backbone.get("frozen")
    lacks_pixels = is_frozen or is_table(config) or str(dataset.get("_target_")).endswith(".Gaussians")
    if lacks_pixels and config["method"]["name"] in ("umauc_plus", "counts") and "augment" not in groups:
        config["augment"] = {"name": "none"}
    if config["method"].get("learner") in CLOSED_FORM:
        config["epochs"] = 1
    if dataset["file"] is not None and dataset["name"] == "digits" and "dataset.name" not in typed:
        file = Path(str(dataset["file"]))  # The digits are only the default, and have no files.
        dataset["name"] = file.name if file.stem in built_in("dataset") else file.stem


def grid(config: DictConfig, arguments: Sequence[str], loader: ConfigLoader | None = None) -> list[tuple[str, ...]]:
    """The overrides of each run of a sweep: the preset's axes, with the command line's taking their place."""
    preset = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create(config_loader=loader).parse_overrides([*preset, *arguments])
    (cells,) = BasicSweeper.split_arguments(overrides, None)
    return list(dict.fromkeys(map(_without_idle_tau, cells)))


def _without_idle_tau(cell: Sequence[str]) -> tuple[str, ...]:
    """Table 2 crosses tau with a kind of imbalance that has none."""
    idle = {"imbalance=random", "imbalance=none"} & set(cell)
    return tuple(override for override in cell if not (idle and override.startswith("imbalance.tau=")))


def is_target(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def factory(node: Any, key: str) -> partial:
    """The target of ``node``, which is the config at ``key``, with its arguments. Its own errors stay unwrapped."""
    if not is_target(node):
        raise InputError(f"The config for `{key}` needs a _target_.")
    try:
        return instantiate(node, _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise InputError(f"Cannot load {key}._target_ = {node['_target_']}: {error.__cause__ or error}") from error


def build(node: Any, key: str, **given: Any) -> Any:
    """``given`` are further arguments."""
    make = factory(node, key)
    require_arguments(make.func, key, make.keywords | given)
    return make(**given)


def require_arguments(target: Callable, key: str, arguments: Mapping[str, Any]) -> None:
    try:
        (signature := inspect.signature(target)).bind(**arguments)
    except TypeError as error:
        raise InputError(f"`{key}` {error}. Its keys are {', '.join(signature.parameters)}.") from error
