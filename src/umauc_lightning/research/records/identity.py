"""Which settings make a run what it is, and which runs may be pooled."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from umauc_lightning.migrations.paths import stable_id

NAMED_AFTER_FILE = "named_after_file"  # Then dataset.name is only a label, and the hash has its default.
# Where and how fast a run goes, not what it computes. The data's digest stands in for where it came from.
_INCIDENTAL = {
    *("accelerator", "compile", "threads", "progress", "logger", "launcher", "slurm", "parallel", "experiment"),
    *("skip_runs_in", "workers", "tune", "search", NAMED_AFTER_FILE),
    *("data_dir", "mirror", "download_timeout", "output_dir", "dataset.file", "dataset.url", "dataset.md5"),
}
_CELL_AXES = {"m", "seed", "prior.name", "imbalance.name", "imbalance.tau"}
_FOLLOW_THE_AXES = {"prior._target_", "prior.a", "prior.b", "imbalance._target_"}
_SHOWN_AS_COLUMNS = {"dataset", "dataset.table", "prior", "imbalance", "method", "backbone", "epochs", *_CELL_AXES}
SYNONYMS = {
    "trainer.max_epochs": "epochs",
    "trainer.accelerator": "accelerator",
    "trainer.devices": "devices",
    "trainer.precision": "precision",
    "trainer.enable_progress_bar": "progress",
}
# 0.1.0 took these with a +, hashed them, and trained as if they were not there.
_ONCE_IGNORED = ("trainer", "callbacks", "ckpt_path")
# They ask for a run of their own, to be watched, but change nothing that it computes.
_ONLY_WATCHING = (
    *("trainer.profiler", "trainer.detect_anomaly", "trainer.fast_dev_run"),
    *("trainer.log_every_n_steps", "trainer.enable_model_summary"),
)
# Set where a mend has changed what a config computes, so that a run from before it is another run.
REVISION = "revision"
CODE_HASH = "code_hash"  # Group → a hash of the user's code in it. It counts as a setting of that group.
NATURAL_GROUPS = "umauc_lightning.simulation.priors.NaturalGroups"
PAPER_PRIORS = {"uniform": (1, 1), "biased": (5, 1), "concentrated": (5, 5), "biased_concentrated": (5, 2)}


def data_sets_m(config: Mapping[str, Any]) -> bool:
    """Whether m is known only once the data is loaded."""
    return config.get("bag_size") is not None or config["prior"].get("_target_") == NATURAL_GROUPS


def flat_settings(config: Mapping[str, Any], unused: Collection[str] = (), prefix: str = "") -> dict[str, Any]:
    """Dotted keys → values. Nulls are left out, so a new key that defaults to null renames no old run."""
    flat: dict[str, Any] = {}
    if not prefix and data_sets_m(config):
        unused = [*unused, "m"]
    for key, value in config.items():
        name = f"{prefix}{key}"
        if name in _INCIDENTAL or name in unused or value is None:
            continue
        if name == CODE_HASH and isinstance(value, Mapping):
            flat |= code_settings(config)
        elif isinstance(value, Mapping):
            flat |= flat_settings(value, unused, f"{name}.")
        elif key == "_target_":
            flat[name] = stable_id(value)
        else:
            flat[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return flat


def code_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """As in ``method.code_hash``."""
    hashes = config.get(CODE_HASH)
    return {f"{group}.{CODE_HASH}": hashes[group] for group in hashes} if isinstance(hashes, Mapping) else {}


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def run_name(config: Mapping[str, Any], data_digest: str | None) -> str:
    """A folder name that shows the main settings, and hashes all of them together with the data."""
    settings = flat_settings(config)
    hashed = [settings | {"dataset.name": "digits"} if config.get(NAMED_AFTER_FILE) else settings, data_digest]
    if any(is_under(name, _ONCE_IGNORED) for name in settings):
        hashed.append("applied")  # Or a run that ignored them would pass for this one.
    imbalance = f"tau{settings['imbalance.tau']}" if "imbalance.tau" in settings else settings["imbalance.name"]
    bags = f"m{config['m']}"
    if data_sets_m(config):
        bags = "groups" if config.get("bag_size") is None else f"size{config['bag_size']}"
    parts = [settings["dataset.name"], settings["prior.name"], bags]
    if imbalance != "none":
        parts.append(imbalance)
    parts += [settings["method.name"], f"seed{config['seed']}", _hash(hashed)]
    return re.sub(r"[^\w.-]", "_", "-".join(map(str, parts)))


def settings_hash(config: Mapping[str, Any], unused: Collection[str] = ()) -> str:
    """Equal for runs that differ only in ``unused`` keys, and in the paper's axes: prior, m, imbalance and seed."""
    return _hash(pooled_settings(config, unused))


def pooled_settings(config: Mapping[str, Any], unused: Collection[str] = ()) -> dict[str, Any]:
    """What `settings_hash` hashes."""
    settings = flat_settings(config, [*unused, *_ONLY_WATCHING])
    shape = (settings.get("prior.a"), settings.get("prior.b"))
    axes = _CELL_AXES | _FOLLOW_THE_AXES
    if shape != PAPER_PRIORS.get(settings["prior.name"]):
        axes -= {"prior.a", "prior.b"}
    return {name: value for name, value in settings.items() if name not in axes}


def variant(overrides: Sequence[str]) -> str:
    """The command-line settings that took effect and that the tables have no column for, to label a run by."""

    def is_variant(override: str) -> bool:
        key = SYNONYMS.get(override_key(override), override_key(override))
        return key not in _SHOWN_AS_COLUMNS and not is_under(key, [*_INCIDENTAL, *_ONLY_WATCHING])

    return " ".join(sorted(filter(is_variant, overrides)))


def pool_and_caption(record: Mapping[str, Any]) -> tuple[str, str]:
    """A finished run's `settings_hash` and `variant`."""
    unused = ignored_keys(record)
    applied = [part for part in record["variant"].split(" ") if not is_under(override_key(part), unused)]
    return settings_hash(record["config"], unused), " ".join(applied)


def ignored_keys(record: Mapping[str, Any]) -> Collection[str]:
    """Those of a run's config that had no effect on it."""
    return _ONCE_IGNORED if record.get("unused_keys") is None else record["unused_keys"]


def is_dev_run(config: Mapping[str, Any]) -> bool:
    """A ``fast_dev_run`` tries the code as it is now. It is never skipped as finished, and is no result."""
    return bool(flat_settings(config).get("trainer.fast_dev_run"))


def override_key(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def is_under(key: str, parents: Collection[str]) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)
