"""All the settings of a finished run, whether it has its record or only a row in a runs.csv."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.research.configs import recomposed
from umauc_lightning.research.records.identity import (
    NAMED_AFTER_FILE,
    PAPER_PRIORS,
    ignored_keys,
    override_key,
    pooled_settings,
    settings_hash,
)
from umauc_lightning.research.records.rows import Row
from umauc_lightning.research.results.comparison.arrangement import is_scene_key


def settings_of(row: Row) -> dict[str, Any]:
    """Dotted keys → values that can be hashed. A group's choice is under the group's own name, as in ``method``."""
    key = row.key
    shape = dict(zip(("prior.a", "prior.b"), PAPER_PRIORS.get(key.prior, ()), strict=False))
    columns = {name: value for name, value in key._asdict().items() if name not in ("tau", "seed", "settings")}
    everything = shape | _pooled(row) | columns | {"imbalance.tau": key.tau, "data": row.data or None}
    return {name.removesuffix(".name"): _hashable(value) for name, value in everything.items() if value is not None}


def typed_keys(row: Row) -> frozenset[str]:
    return frozenset(map(override_key, row.variant.split()))


def with_its_departures(row: Row) -> Row:
    """A ``variant`` knows only of the command line. An empty one gets what a YAML file changed from the defaults."""
    if row.variant or not row.key.settings:
        return row
    own, usual = _pooled(row), _composed(row)
    if usual is None:  # A user's method has no defaults that we know of, but its bags do.
        usual = _scene(row)
        own = {key: value for key, value in own.items() if is_scene_key(key)} if usual else {}
    elif row.record is None:
        return row if settings_hash(usual) == row.key.settings else replace(row, variant=f"settings={row.key.settings}")
    else:
        usual = pooled_settings(usual)
    changed = sorted(key for key in own | usual if own.get(key) != usual.get(key))
    return replace(row, variant=" ".join(f"{key}={_hashable(own.get(key))}" for key in changed))


def _pooled(row: Row) -> dict[str, Any]:
    """Without a record: from today's configs, if they give the row's hash. Else the hash stands for what is unknown."""
    if row.record is not None:
        return pooled_settings(row.record["config"], ignored_keys(row.record))
    if (config := _composed(row)) is not None and settings_hash(config) == row.key.settings:
        return pooled_settings(config)
    typed = {override_key(part): _parsed(part.partition("=")[2]) for part in row.variant.split()}
    return {"swaps": 0, "settings": row.key.settings or None} | typed | _scene(row)


def _composed(row: Row) -> dict[str, Any] | None:
    """What its command would give today. None, if that names a config of the user's own."""
    key = row.key
    choices = f"method={key.method}", f"backbone={key.backbone}", f"epochs={key.epochs}"
    overrides = (*choices, *row.variant.split())
    if row.record is not None and row.record["config"].get(NAMED_AFTER_FILE):
        config = _config("digits", key.prior, overrides)
        return config and config | {"dataset": config["dataset"] | {"name": key.dataset}}
    return _config(key.dataset, key.prior, overrides)


def _scene(row: Row) -> dict[str, Any]:
    """The settings of its data and its bags alone."""
    typed = tuple(part for part in row.variant.split() if is_scene_key(override_key(part)))
    config = _config(row.key.dataset, row.key.prior, typed)
    return {key: value for key, value in pooled_settings(config).items() if is_scene_key(key)} if config else {}


def _config(dataset: str, prior: str, overrides: tuple[str, ...]) -> dict[str, Any] | None:
    # The paper's priors all hash alike, and composing is slow.
    bags = () if prior in (*PAPER_PRIORS, "natural") else (f"prior={prior}",)
    source: tuple[str, ...] = (f"dataset={dataset}",)
    if any(part.startswith("dataset.label=") for part in overrides):
        source = ("dataset=table",)
    elif f"dataset.name={dataset}" in overrides:
        source = ()
    elif prior == "natural":
        source = ("dataset=natural", f"dataset.table={dataset}")
    return _try_composing((*source, *bags, *overrides))


@cache
def _try_composing(overrides: tuple[str, ...]) -> dict[str, Any] | None:
    # A table from elsewhere must not get Hydra to import a package or read the environment.
    if any("${" in part or override_key(part).startswith("hydra") for part in overrides):
        return None
    try:
        return recomposed(overrides)
    except InputError:
        return None


def _parsed(text: str) -> Any:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return text


def _hashable(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, separators=(",", ":"), default=str)
