"""Which settings make a run what it is, and which runs may be pooled."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

# Where and how fast a run goes, not what it computes. The data's digest stands in for where it came from.
_INCIDENTAL = {
    *("accelerator", "compile", "threads", "progress", "logger", "launcher", "slurm", "experiment"),
    *("data_dir", "mirror", "download_timeout", "output_dir", "dataset.file", "dataset.url", "dataset.md5"),
}
_CELL_AXES = {"m", "seed", "prior.name", "imbalance.name", "imbalance.tau"}
_FOLLOW_THE_AXES = {"prior._target_", "prior.a", "prior.b", "imbalance._target_"}
_SHOWN_AS_COLUMNS = {"dataset", "prior", "imbalance", "method", "backbone", "epochs", *_CELL_AXES}
_PAPER_PRIORS = {"uniform": (1, 1), "biased": (5, 1), "concentrated": (5, 5), "biased_concentrated": (5, 2)}


def _settings(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Dotted keys → values. Nulls are left out, so a new key that defaults to null renames no old run."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        if name in _INCIDENTAL or value is None:
            continue
        if isinstance(value, Mapping):
            flat |= _settings(value, f"{name}.")
        else:
            flat[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return flat


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def run_name(config: Mapping[str, Any], data_digest: str | None) -> str:
    """A folder name that shows the main settings, and hashes all of them together with the data."""
    settings = _settings(config)
    imbalance = f"tau{settings['imbalance.tau']}" if "imbalance.tau" in settings else settings["imbalance.name"]
    parts = [settings["dataset.name"], settings["prior.name"], f"m{config['m']}"]
    parts += [imbalance] * (imbalance != "none") + [settings["method.name"], f"seed{config['seed']}"]
    return re.sub(r"[^\w.-]", "_", "-".join([*map(str, parts), _hash([settings, data_digest])]))


def settings_hash(config: Mapping[str, Any]) -> str:
    """Equal for runs that differ only in the axes of the paper's tables: prior, m, imbalance and seed."""
    settings = _settings(config)
    shape = (settings.get("prior.a"), settings.get("prior.b"))
    axes = _CELL_AXES | _FOLLOW_THE_AXES
    if shape != _PAPER_PRIORS.get(settings["prior.name"]):
        axes -= {"prior.a", "prior.b"}
    return _hash({name: value for name, value in settings.items() if name not in axes})


def variant(overrides: Sequence[str]) -> str:
    """The command-line settings that the tables have no column for, to label a run by."""

    def is_variant(override: str) -> bool:
        key = override.lstrip("+~").partition("=")[0]
        return not {key, key.partition(".")[0]} & _INCIDENTAL and key not in _SHOWN_AS_COLUMNS

    return " ".join(sorted(filter(is_variant, overrides)))
