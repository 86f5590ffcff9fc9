"""Refusing the settings that Hydra takes and that would have no effect."""

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.identity import is_table, override_key

_READ_WITH_A_FILE = ("dataset.name", "dataset.file", "dataset.positives", "dataset.symmetric")


def refuse_ignored_settings(config: DictConfig, hydra: Any, built_in: Path) -> None:
    """``built_in`` is the package's folder of configs."""
    raw: Any = OmegaConf.to_container(config)
    raw.pop("hydra", None)
    _refuse_hidden_files(hydra, built_in, is_tuning=raw.get("tune") is not None)
    if any(override.startswith("logger=[") for override in hydra.overrides.task):  # Hydra would merge their keys.
        raise InputError("Choose one logger. Every run writes metrics.csv besides.")
    typed = [override_key(override) for override in hydra.overrides.task if not override.startswith("~")]
    everything = json.dumps([raw, OmegaConf.to_container(hydra)], default=str)
    for key, why in [*_unknown_keys(raw, hydra, built_in), *_overruled_keys(raw, typed)]:
        if not re.search(rf"\$\{{([\w.]+:)?[\s.'\"\\]*{re.escape(key)}\b", everything):  # An interpolation reads it.
            raise InputError(f"`{key}` would have no effect: {why}")


def _unknown_keys(raw: Mapping[str, Any], hydra: Any, built_in: Path) -> Iterator[tuple[str, str]]:
    """What has a ``_target_`` checks its own keys."""
    main = _load(built_in / "config.yaml")
    known = {"": [*main, *(path.name for path in built_in.iterdir())], "tuned.": main["tuned"]}
    if hydra.runtime.choices.get("hydra/launcher") == "joblib":
        known[""].append("parallel")
    known |= {f"{name}.": _load(built_in / f"launcher/{name}.yaml")[name] for name in ("slurm", "parallel")}
    for group in ("augment", "logger"):
        if isinstance(node := raw.get(group), dict) and "_target_" not in node:
            file = built_in / group / f"{node.get('name')}.yaml"
            known[f"{group}."] = _load(file) if file.is_file() else node
    for prefix, names in known.items():
        node = raw.get(prefix[:-1]) if prefix else raw
        for name in node if isinstance(node, dict) else ():
            if name not in names:
                hint = "".join(f" Did you mean {prefix}{one}?" for one in get_close_matches(str(name), names, 1, 0.8))
                yield f"{prefix}{name}", f"nothing reads it.{hint}"


def _overruled_keys(raw: Mapping[str, Any], typed: list[str]) -> Iterator[tuple[str, str]]:
    has_file = raw["dataset"].get("file") is not None and not is_table(raw)
    for key in typed:
        if has_file and key.startswith("dataset.") and key not in _READ_WITH_A_FILE:
            yield key, "the samples are those of dataset.file."
        if key in ("prior.a", "prior.b") and raw["prior"].get("values") is not None:
            yield key, "prior.values gives the priors."
        if key == "dataset.positives" and raw["multiclass"]:
            yield key, "multiclass=true learns every class."
        if key == "method.neighbours" and is_table(raw) and raw["method"]["_target_"].startswith("umauc_lightning."):
            yield key, "a table's rows have no neighbours."
        if key == "m" and raw["bag_size"] is not None:
            yield key, "bag_size sets m, and n the rows over all the bags."
        if key.partition(".")[0] == "search" and raw.get("tune") is None:
            yield key, "it is for tuning. Add tune=label_free, or set method.* itself."


def _refuse_hidden_files(hydra: Any, built_in: Path, is_tuning: bool) -> None:
    """Of two files of one name, Hydra takes the first on its search path, and says nothing."""
    folders = [Path(source.path) for source in hydra.runtime.config_sources if source.schema == "file"]
    choices = {group: name for group, name in hydra.runtime.choices.items() if is_tuning or group != "search"}
    names = [hydra.job.config_name, *(f"{group}/{name}" for group, name in choices.items() if isinstance(name, str))]
    for name in names:
        files = [file for folder in folders for end in ("yaml", "yml") if (file := folder / f"{name}.{end}").is_file()]
        for hidden in files[1:]:
            if not hidden.is_relative_to(built_in) and _load(hidden) != _load(files[0]):
                raise InputError(f"{hidden} would be ignored, as {files[0]} has the same name. Give yours another.")
        for base in _load(files[0]).get("defaults", ()) if files else ():
            if isinstance(base, str) and (sibling := str(Path(name).parent / base)) not in names:
                names.append(sibling)


def _load(path: Path) -> dict[str, Any]:
    return _parsed(path.read_text(encoding="utf-8"))


@cache
def _parsed(text: str) -> Any:
    content = OmegaConf.to_container(OmegaConf.create(text))
    return content if isinstance(content, dict) else {"": content}
