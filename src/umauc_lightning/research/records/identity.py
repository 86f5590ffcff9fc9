"""Which settings make a run what it is, and which runs may be pooled."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from umauc_lightning.migrations.paths import stable_id
from umauc_lightning.migrations.runs import name_salt

# Where and how fast a run goes, not what it computes. The data's digest stands in for where it came from.
_INCIDENTAL = {
    *("accelerator", "compile", "threads", "progress", "logger", "launcher", "slurm", "parallel", "experiment"),
    *("skip_runs_in", "workers", "tune", "search"),
    *("data_dir", "mirror", "download_timeout", "output_dir", "dataset.file", "dataset.url", "dataset.md5"),
}
_CELL_AXES = {"m", "seed", "prior.name", "imbalance.name", "imbalance.tau"}
_SHOWN_AS_COLUMNS = {"dataset", "dataset.table", "prior", "imbalance", "method", "backbone", "epochs", *_CELL_AXES}
SYNONYMS = {
    "trainer.max_epochs": "epochs",
    "trainer.accelerator": "accelerator",
    "trainer.devices": "devices",
    "trainer.precision": "precision",
    "trainer.enable_progress_bar": "progress",
}
# They ask for a run of their own, to be watched, but change nothing that it computes.
_ONLY_WATCHING = (
    *("trainer.profiler", "trainer.detect_anomaly", "trainer.fast_dev_run"),
    *("trainer.log_every_n_steps", "trainer.enable_model_summary"),
)
CODE_HASH = "code_hash"  # Group → a hash of the user's code in it. It counts as a setting of that group.
NATURAL_GROUPS = "umauc_lightning.simulation.priors.NaturalGroups"
PAPER_PRIORS = {"uniform": (1, 1), "biased": (5, 1), "concentrated": (5, 5), "biased_concentrated": (5, 2)}


def data_sets_m(config: Mapping[str, Any]) -> bool:
    """Whether m is known only once the data is loaded."""
    return config.get("bag_size") is not None or config["prior"].get("_target_") == NATURAL_GROUPS


def is_table(config: Mapping[str, Any]) -> bool:
    return str(config["dataset"].get("_target_")).startswith("umauc_lightning.research.adapter.tables.")


def flat_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys → values, of all that makes a run what it is."""
    settings = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in dotted(config).items()
        if not is_under(name, [*_INCIDENTAL, CODE_HASH]) and not (name == "m" and data_sets_m(config))
    }
    settings |= {name: stable_id(value) for name, value in settings.items() if name.endswith("._target_")}
    return settings | {f"{group}.{CODE_HASH}": code for group, code in config.get(CODE_HASH, {}).items()}


def dotted(node: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nulls are left out, so a new key that defaults to null renames no run."""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        if value is not None:
            flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def hash_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def run_name(config: Mapping[str, Any], data_digest: str | None) -> str:
    """A folder name that shows the main settings, and hashes all of them together with the data."""
    settings = flat_settings(config)
    imbalance = f"tau{settings['imbalance.tau']}" if "imbalance.tau" in settings else settings["imbalance.name"]
    bags = f"m{config['m']}"
    if data_sets_m(config):
        bags = "groups" if config.get("bag_size") is None else f"size{config['bag_size']}"
    parts = [settings["dataset.name"], settings["prior.name"], bags]
    if config.get("multiclass"):
        parts.insert(1, "multiclass")
    if imbalance != "none":
        parts.append(imbalance)
    parts += [settings["method.name"], f"seed{config['seed']}", hash_of([settings, data_digest, *name_salt(settings)])]
    return re.sub(r"[^\w.-]", "_", "-".join(map(str, parts)))


def settings_hash(config: Mapping[str, Any]) -> str:
    """Equal for runs that differ only in the paper's axes: prior, m, imbalance and seed."""
    return hash_of(pooled_settings(config))


def pooled_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """What `settings_hash` hashes."""
    settings, axes = flat_settings(config), {*_CELL_AXES, *_ONLY_WATCHING, "prior._target_", "imbalance._target_"}
    if (settings.get("prior.a"), settings.get("prior.b")) == PAPER_PRIORS.get(settings["prior.name"]):
        axes |= {"prior.a", "prior.b"}
    return {name: value for name, value in settings.items() if not is_under(name, axes)}


def variant(overrides: Sequence[str]) -> str:
    """The command-line settings that took effect and that the tables have no column for, to label a run by."""

    def is_variant(override: str) -> bool:
        key = SYNONYMS.get(override_key(override), override_key(override))
        return key not in _SHOWN_AS_COLUMNS and not is_under(key, [*_INCIDENTAL, *_ONLY_WATCHING])

    return " ".join(sorted(filter(is_variant, overrides)))


def is_dev_run(config: Mapping[str, Any]) -> bool:
    """A ``fast_dev_run`` tries the code as it is now. It is never skipped as finished, and is no result."""
    return bool(dotted(config).get("trainer.fast_dev_run"))


def override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def is_under(key: str, parents: Collection[str]) -> bool:
    return f"{key}.".startswith(tuple(f"{parent}." for parent in parents))
