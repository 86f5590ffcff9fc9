"""Finding and composing the Hydra configs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from umauc_lightning.errors import InputError
from umauc_lightning.research.ignored_settings import refuse_ignored_settings
from umauc_lightning.research.implied import BUILT_IN_NEEDS, add_implied, with_revision
from umauc_lightning.research.records.identity import CODE_HASH, SYNONYMS, override_key
from umauc_lightning.research.user_code import code_hashes, imported
from umauc_lightning.simulation.store import default_data_dir

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

OmegaConf.register_new_resolver("umauc.cache_dir", lambda: str(default_data_dir()), replace=True)
OmegaConf.register_new_resolver("umauc.or", lambda value, fallback: value or fallback, replace=True)
_LIGHTNING_PRECISIONS = {"32": "float32", "32-true": "float32", "bf16-mixed": "bf16"}


def to_plain(config: DictConfig) -> dict[str, Any]:
    """Resolve a job's config into plain Python values. A setting that would have no effect is refused."""
    plain = _resolved(config)
    refuse_ignored_settings(config, HydraConfig.get(), CONF_DIR)
    return _identified(plain)


def _identified(config: dict[str, Any]) -> dict[str, Any]:
    """With what else names a run. It imports the user's targets."""
    config = _revised(config, imports=True)
    return config | {CODE_HASH: hashes} if (hashes := code_hashes(config)) else config


def _revised(config: dict[str, Any], imports: bool) -> dict[str, Any]:
    target = str(config["method"].get("_target_"))
    if target.startswith("umauc_lightning."):
        return with_revision(config, BUILT_IN_NEEDS.get(target.rpartition(".")[2], "order"))
    return with_revision(config, getattr(imported(target), "needs", "order") if imports else "order")


def _resolved(config: DictConfig) -> dict[str, Any]:
    try:
        without_hydra = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        plain = cast(dict[str, Any], OmegaConf.to_container(without_hydra, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise InputError(f"The config does not resolve: {error}") from error
    overrides = HydraConfig.get().overrides.task
    if any(override.startswith("logger=[") for override in overrides):  # Hydra would merge their keys.
        raise InputError("Choose one logger. Every run writes metrics.csv besides.")
    add_implied(plain, set(map(override_key, overrides)), CONF_DIR)
    _apply_synonyms(plain, overrides)
    return plain


def _apply_synonyms(config: dict[str, Any], overrides: Sequence[str]) -> None:
    """Move a Trainer argument that has a key of its own to that key, so that both spellings give one run."""
    if not isinstance(config.get("trainer"), dict):
        raise InputError("`trainer` holds the Trainer's arguments, as in trainer.max_steps=100")
    typed = {override_key(override) for override in overrides}
    for synonym, key in SYNONYMS.items():
        value = config["trainer"].pop(synonym.removeprefix("trainer."), None)
        if key == "precision":
            value = _LIGHTNING_PRECISIONS.get(str(value), value)
        elif key == "accelerator" and value == "gpu":
            value = "cuda"
        if value is not None and key in typed and value != config[key]:
            raise InputError(f"{synonym} and {key} are one setting, and were given two values.")
        if value is not None:
            config[key] = value


def resolve_outside_job(config: DictConfig, resolve: Callable[[DictConfig], dict] = to_plain) -> dict[str, Any]:
    """`to_plain` for a config that still has its ``hydra`` node, which ``${hydra:…}`` must see."""
    holder = HydraConfig.instance()
    previous = holder.cfg
    holder.set_config(config)
    try:
        return resolve(config)
    finally:
        holder.cfg = previous


def compose_config(overrides: Sequence[str]) -> DictConfig:
    try:
        with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
            return compose("config", list(overrides), return_hydra_config=True)
    except HydraException as error:
        raise InputError(str(error).partition("\nConfig search path")[0].strip()) from error


def plain_config(overrides: Sequence[str]) -> dict[str, Any]:
    """The resolved config that these command-line overrides give."""
    return _identified(resolve_outside_job(compose_config(overrides), _resolved))


def recomposed(overrides: Sequence[str]) -> dict[str, Any]:
    """The same, for the overrides in a table of runs: it imports none of the user's targets."""
    return _revised(resolve_outside_job(compose_config(overrides), _resolved), imports=False)
