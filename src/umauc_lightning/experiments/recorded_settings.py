"""All the settings of a finished run, whether it has its record or only a row in a runs.csv."""

import json
from contextlib import suppress
from functools import cache
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.experiments.configs import plain_config
from umauc_lightning.runs.identity import PAPER_PRIORS, ignored_keys, override_key, pooled_settings, settings_hash
from umauc_lightning.runs.rows import Row


def settings_of(row: Row) -> dict[str, Any]:
    """Dotted keys → values that can be hashed. A group's choice is under the group's own name, as in ``method``."""
    key = row.key
    if row.record is not None:
        settings = pooled_settings(row.record["config"], ignored_keys(row.record))
    else:
        settings = _recomposed(key.dataset, key.method, key.backbone, key.epochs, key.prior, row.variant, key.settings)
    shape = dict(zip(("prior.a", "prior.b"), PAPER_PRIORS.get(key.prior, ()), strict=False))
    columns = {name: value for name, value in key._asdict().items() if name not in ("tau", "seed", "settings")}
    everything = shape | settings | columns | {"imbalance.tau": key.tau, "data": row.data or None}
    return {name.removesuffix(".name"): _hashable(value) for name, value in everything.items() if value is not None}


def typed_keys(row: Row) -> frozenset[str]:
    return frozenset(map(override_key, row.variant.split()))


@cache
def _recomposed(
    dataset: str, method: str, backbone: str, epochs: int, prior: str, variant: str, hashed: str
) -> dict[str, Any]:
    """From today's configs, if they give the row's hash. Otherwise the hash stands in for all that is unknown."""
    choices = [f"method={method}", f"backbone={backbone}", f"epochs={epochs}", *variant.split()]
    natural = ["dataset=natural", f"dataset.table={dataset}"]
    for source in ([f"dataset={dataset}", f"prior={prior}"], [f"dataset={dataset}"], natural):
        with suppress(InputError):
            if settings_hash(config := plain_config([*source, *choices])) == hashed:
                return pooled_settings(config)
    typed = {override_key(part): _parsed(part.partition("=")[2]) for part in variant.split()}
    return {"swaps": 0, "settings": hashed or None} | typed


def _parsed(text: str) -> Any:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return text


def _hashable(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, separators=(",", ":"), default=str)
