"""Keys that a user has added to the config, and that nothing reads."""

import json
import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

from omegaconf import DictConfig, OmegaConf

from umauc_lightning.experiments.configs import CONF_DIR
from umauc_lightning.experiments.implied import TABLE_FILE

_LOGGER_KEYS = {"wandb": ("name", "project", "entity", "group", "offline")}
_READ_WITH_A_FILE = ("dataset.name", "dataset.file", "dataset.positives", "dataset.symmetric")


def find_unused_keys(config: DictConfig, hydra: Any, overrides: Sequence[str]) -> list[str]:
    """Dotted keys. One that an interpolation names is in use. What has a ``_target_`` checks its own keys."""
    raw: Any = OmegaConf.to_container(config)
    unread = [key for key in raw if key not in _own_keys()]
    for group in ("augment", "logger"):
        if isinstance(node := raw.get(group), dict) and "_target_" not in node:
            unread += [f"{group}.{key}" for key in node if key not in _LOGGER_KEYS.get(node.get("name", ""), ["name"])]
    if raw["dataset"].get("file") is not None and raw["dataset"].get("_target_") != TABLE_FILE:
        added = (override[1:].partition("=")[0] for override in overrides if override.startswith("+dataset."))
        unread += [key for key in added if key not in _READ_WITH_A_FILE]
    everything = json.dumps([raw, OmegaConf.to_container(hydra)], default=str)
    return [str(key) for key in unread if not re.search(rf"\$\{{([\w.]+: ?)?{re.escape(str(key))}\b", everything)]


def warning_about(key: str) -> str:
    hint = "".join(f" Did you mean {close}?" for close in get_close_matches(key, _own_keys(), 1, 0.8))
    return f"Warning: nothing reads the key `{key}`, so it has no effect on training.{hint}"


@cache
def _own_keys() -> set[str]:
    groups = {path.name for path in CONF_DIR.iterdir() if path.is_dir()}
    return groups | set(map(str, OmegaConf.load(CONF_DIR / "config.yaml")))
