"""Results as a data frame, with a column of text for each setting, and pooled over their seeds into cells.

A setting either says what the bags are, or how they were learnt from. Cells with the same bags make a *scene*, within
which they are compared. The other settings make a *recipe*.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import pandas as pd

from umauc_lightning.migrations.runs import stated_settings
from umauc_lightning.research.compare.tables import NULL, rank
from umauc_lightning.research.configs import built_in, plain_config
from umauc_lightning.research.records.identity import PAPER_PRIORS, hash_of, pooled_settings
from umauc_lightning.research.records.ledger import Result

# In the order in which they are tried as headings. `data` is the data's digest.
SCENE = ("dataset", "multiclass", "bag_size", "m", "prior", "imbalance", "n", "swaps", "data", "seed")
CHOICES = ("dataset", "prior", "method", "backbone")
# The columns that are no settings. `oracle` says what saw true labels: nothing, `tuning` or `training`.
_OTHERS = {"seed", "value", "oracle", "variant", "result", "mean", "sd", "seeds", "by_seed", "results"}
_OTHERS |= {"best", "p", "recipe", "split", "mark", "label_marks"}


def as_frame(results: Sequence[Result], values: Sequence[float]) -> pd.DataFrame:
    """Runs with one hash have the same settings, so they share what any of them knows, and its shortest spelling."""
    configs = {one["settings"]: one["config"] for one in results if one["settings"] and one["config"]}
    by_length = sorted(results, key=lambda one: (len(one["variant"]), one["variant"]), reverse=True)
    variants = {one["settings"]: one["variant"] for one in by_length if one["settings"]}
    results = [one | {"variant": variants.get(one["settings"], one["variant"])} for one in results]
    settings = [_columns(one, configs.get(one["settings"]) or _settings_of_bare_row(one)) for one in results]
    tuning = ["tuning" if one.get("tuned.rule") == "validation_labels" else "" for one in settings]
    return (
        pd.DataFrame(settings, dtype=object)
        .fillna(NULL)
        .assign(
            seed=[str(one["seed"]) for one in results],
            value=[round(value, 12) for value in values],  # Beyond these decimals, equal AUCs differ by rounding.
            oracle=["training" if one["oracle"] else tuned for one, tuned in zip(results, tuning, strict=True)],
            variant=[one["variant"] for one in results],
            result=results,
        )
    )


def pool(runs: pd.DataFrame, by_seed: bool = False) -> pd.DataFrame:
    """A cell for each set of runs that differ in nothing but their seed."""
    cell = runs.groupby([*setting_keys(runs), "oracle", *["seed"] * by_seed], sort=False).ngroup()
    figures = runs.groupby(cell).agg(
        mean=("value", "mean"), sd=("value", "std"), seeds=("value", "size"), results=("result", list)
    )
    figures["by_seed"] = [dict(zip(one.seed, one.value, strict=True)) for _, one in runs.groupby(cell)]
    return runs.drop(columns=["value", "result"]).groupby(cell).first().join(figures)


def best_in_scene(cells: pd.DataFrame, higher_is_better: bool = True) -> pd.Series:
    """For each cell that competes, the index of its scene's best. Those compete that saw the least of the labels."""
    best: dict[int, int] = {}
    for scene in grouped(cells, [key for key in setting_keys(cells) if is_scene_key(key)]):
        peers = scene[scene.oracle == min(scene.oracle, key=rank)].query("oracle != 'training'")["mean"]
        if len(peers) > 1:
            best |= dict.fromkeys(peers.index, peers.idxmax() if higher_is_better else peers.idxmin())
    return pd.Series(best, dtype=int)


def grouped(frame: pd.DataFrame, keys: Sequence[str]) -> list[pd.DataFrame]:
    """A part for each combination of the ``keys``, in the paper's order."""
    parts = dict(iter(frame.groupby(list(keys)))) if keys else {(): frame}
    return [parts[values] for values in sorted(parts, key=lambda values: list(map(rank, values)))]


def setting_keys(frame: pd.DataFrame) -> list[str]:
    return sorted(set(frame) - _OTHERS)


def is_scene_key(key: str) -> bool:
    return key.partition(".")[0] in SCENE


def listed(cell: Any, keys: Iterable[str], separator: str = " ") -> str:
    """A cell's settings, as a command line has them."""
    return separator.join(f"{key}={cell[key]}" for key in keys if cell[key] != NULL)


def default_columns(result: Result) -> dict[str, str]:
    """Those of a run of the same choices that changed nothing. The package's default stands for a user's own choice."""
    return _columns(result, _defaults(result))


def _defaults(result: Result) -> dict[str, Any]:
    chosen = {group: result[group] for group in CHOICES if result[group] in built_in(group)}
    if chosen.get("prior") in PAPER_PRIORS:  # They all hash alike, and composing is slow.
        del chosen["prior"]
    if result["prior"] == "natural":
        chosen.setdefault("dataset", "natural")
    settings = _composed(tuple(f"{group}={name}" for group, name in chosen.items()))
    return settings | {key: result["dataset"] for key in ("dataset.name", "dataset.table") if key in settings}


@cache
def _composed(choices: tuple[str, ...]) -> dict[str, Any]:
    return pooled_settings(plain_config(choices))


def _settings_of_bare_row(row: Result) -> dict[str, Any]:
    """What it states, over the defaults if its hash proves them. Else the hash stands for the rest of its recipe."""
    defaults, stated = _defaults(row), stated_settings(row)
    if hash_of(defaults | stated) == row["settings"]:
        return defaults | stated
    scene = {key: value for key, value in defaults.items() if is_scene_key(key)}
    return scene | stated | {"settings": row["settings"]}


def _columns(result: Result, settings: dict[str, Any]) -> dict[str, str]:
    """A group's choice stands under the group's own name, as in ``method``."""
    columns: dict[str, Any] = dict(zip(("prior.a", "prior.b"), PAPER_PRIORS.get(result["prior"], ()), strict=False))
    columns |= {f"+{key}" if key in _OTHERS else key.removesuffix(".name"): value for key, value in settings.items()}
    columns |= {key: result[key] for key in (*CHOICES, "m", "imbalance", "epochs", "data")}
    columns |= {"imbalance.tau": result["tau"], "settings": settings.get("settings")}
    return {key: written(value) for key, value in columns.items()}


def written(value: Any) -> str:
    if isinstance(value, str):
        return value or NULL
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, separators=(",", ":"))
