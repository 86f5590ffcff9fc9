"""Runs that earlier releases recorded: their folders, their ``result.json`` and their rows of ``runs.csv``."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError

# The first release took these with a +, hashed them, and trained as if they were not there.
_ONCE_IGNORED = ("trainer", "callbacks", "ckpt_path")
# What the methods of earlier releases were told, where it was more than the order.
_NEEDS = {
    "DLLP": "proportions",
    "EasyLLP": "proportions",
    "UmSSC": "priors",
    "LLPVAT": "priors",
    "Supervised": "labels",
}


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """Take out the settings that its release accepted and did not apply."""
    ignored = record.pop("unused_keys", [] if "tuned" in record["config"] else _ONCE_IGNORED)
    for key in map(str, ignored if isinstance(ignored, list | tuple) else ()):
        *parents, name = key.split(".")
        node = record["config"]
        for parent in parents:
            node = node[parent] if isinstance(node.get(parent), dict) else {}
        node.pop(name, None)
        parts = record.get("variant", "").split(" ")
        record["variant"] = " ".join(part for part in parts if not part.lstrip("+").startswith((f"{key}=", f"{key}.")))
    return record


def name_salt(settings: Mapping[str, Any]) -> list[str]:
    """Hashed into a folder's name, so that a run that ignored these ``settings`` does not pass for this one."""
    return ["applied"] if any(key.partition(".")[0] in _ONCE_IGNORED for key in settings) else []


def with_revision(config: dict[str, Any]) -> dict[str, Any]:
    """Mark a config that earlier releases computed otherwise, so that their runs are neither reused nor pooled with it.

    They merged tied groups, counted held-out labels in proportions, and had other learners for the analyst. A user's
    method needs no mark, as the hash of its code has renamed its runs already.
    """
    method, prior = (str(config[group].get("_target_")).rpartition(".")[2] for group in ("method", "prior"))
    needs = _NEEDS.get(method, "order")
    merged_ties = prior == "NaturalGroups" and needs in ("priors", "proportions")
    counts_labels = needs == "proportions" or (prior in ("NaturalGroups", "NoPriors") and needs != "labels")
    is_revised = method == "AnalystLearner" or merged_ties or (counts_labels and config["selection"].get("share"))
    return config | {"revision": 2} if is_revised else config


def earlier_configs(config: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """What else the same command was recorded as: a run on a file bore the name of the default data set."""
    dataset = config["dataset"]
    file = Path(str(dataset["file"]))
    is_named_after_file = dataset["file"] is not None and dataset["name"] in (file.stem, file.name)
    return [{**config, "dataset": dataset | {"name": "digits"}}] if is_named_after_file else []


def upgrade_origin(settings: Mapping[str, Any], todays: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The ``settings`` of the checkpoint at ``path``. One from before code was hashed is taken on the user's word."""
    if "revision" in todays and "revision" not in settings and settings["method.name"] == todays["method.name"]:
        raise InputError(f"ckpt_path: {path} was trained on bags that were made otherwise. Train afresh.")
    return {key: value for key, value in todays.items() if key.endswith(".code_hash")} | dict(settings)


def stated_settings(row: Mapping[str, Any]) -> dict[str, Any]:
    """All that a row with no ``config`` says of its settings: its epochs, and its command line."""
    stated = {"epochs": row["epochs"]}
    for override in row["variant"].split():
        key, _, text = override.lstrip("+~").partition("=")
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        stated[key] = int(value) if isinstance(value, float) and value.is_integer() else value
    return stated
