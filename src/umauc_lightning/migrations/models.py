"""Model folders of earlier formats. Each upgrade takes a description and its weights one format further."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from umauc_lightning.errors import InputError
from umauc_lightning.files import read_versioned_json, validated
from umauc_lightning.migrations.paths import todays_path
from umauc_lightning.model.drift import EMPTY, LARGE, SLACK, SMALL, UNSEEN, Profile, outwards
from umauc_lightning.model.features import Feature
from umauc_lightning.model.folder import MODEL_FORMAT, SUMMARY, WEIGHTS

Description = dict[str, Any]
Weights = dict[str, np.ndarray]
_NETWORKS = "umauc_lightning.networks."
_ADDITIVE, _TABLE = _NETWORKS + "additive.AdditiveNetwork", _NETWORKS + "table.TableNetwork"
_FACTS = ("log_odds", "verdict", "cautions", "label_count")
_VARIANCE_FLOOR = 0.005


def upgrade_model(description: Description, weights: Weights, folder: Path) -> tuple[Description, Weights]:
    for version in range(description["format_version"], MODEL_FORMAT):
        description, weights = _UPGRADES[version](description, weights, folder)
    return description, weights


def _from_first(old: Description, weights: Weights, folder: Path) -> tuple[Description, Weights]:
    """The verdict was in the summary alone. Scoring needs none, so a damaged summary only draws a caution."""
    if not (folder / SUMMARY).exists():
        return old, weights
    try:
        summary = read_versioned_json(folder / SUMMARY, 1)
    except InputError:
        summary = {}
    if summary.get("verdict") not in ("signal", "no_signal"):
        return old | {"cautions": [f"Its {SUMMARY} is damaged, so its verdict is unknown."]}, weights
    return old | {"verdict": summary["verdict"], "cautions": summary.get("cautions", [])}, weights


def _from_second(old: Description, weights: Weights, folder: Path) -> tuple[Description, Weights]:
    """Only the weights had a checksum, columns had no profiles, and an additive model was a network."""
    if hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest() != old["weights_sha256"]:
        raise ValueError(f"{WEIGHTS} does not match its checksum")
    facts = {name: old[name] for name in ("method", "quantiles", "estimated_priors", *old.keys() & _FACTS)}
    new = {"facts": facts | {"groups": old.get("known_groups")}, "input": old["input"]}
    kind, options = old["backbone"]["class"], old["backbone"]["options"]
    if old["input"]["kind"] == "table":
        features = [validated(Feature, feature | {"encoder": None}) for feature in old["input"]["features"]]
        profiles = [asdict(guess_profile(feature)) for feature in features]
        new["input"] = {"text_encoders": [], "profiles": profiles} | old["input"]
        if kind == _ADDITIVE or (kind == _TABLE and not options.get("depth")):
            new["layout"], weights = _as_additive(features, old["row_shape"][0], options, weights)
            if not options.get("depth"):
                return new, weights
            kind, options = _TABLE, {"level_shares": options["level_shares"], "depth": options["depth"]}
    elif kind == _ADDITIVE:
        kind, (options, weights) = _TABLE, _as_table_network(options, weights, "backbone.")
    elif kind == _NETWORKS + "pretrained.Pretrained" and "curved" in options["top"]:
        top, weights = _as_table_network(options["top"], weights, "backbone.top.")
        options = options | {"top": top}
    backbone = {"class": todays_path(kind), "options": options}
    return new | {"network": {"backbone": backbone, "row_shape": old["row_shape"], "heads": old["heads"]}}, weights


_UPGRADES: dict[int, Callable[..., tuple[Description, Weights]]] = {1: _from_first, 2: _from_second}


def guess_profile(feature: Feature) -> Profile:
    """A wide one, for a feature whose knots reach from the least value of training to the greatest."""
    if feature.kind in ("category", "text"):
        may_be_empty = feature.kind == "text" or "" in feature.levels
        return Profile({EMPTY: 0.9 if may_be_empty else 0.1, UNSEEN: 0.5 if len(feature.levels) > 20 else 0.1})
    shares = np.array(feature.ranks) / math.sqrt(12) + 0.5
    values = np.interp(np.linspace(0, 1, 200), shares, feature.knots)
    values = values.round() if not np.mod(feature.knots, 1).any() else values
    rates = {LARGE: 0.1, SMALL: 0.1, EMPTY: 0.9 if feature.has_missing else 0.1}
    profile = replace(Profile.of_numbers(feature, values), rates=rates)
    if feature.knots[0] == 0 and shares[0] > 0.25:  # Mostly zeros, so the knots say little of the other values.
        return replace(profile, usual=outwards(0, feature.knots[-1] * SLACK))
    return profile


def _as_additive(
    features: list[Feature], width: int, options: Description, old: Weights
) -> tuple[Description, Weights]:
    """The layout and the weights of the sum. Any hidden layers stay a network, whose score is the sum's first input."""
    numbers = [feature.width for feature in features if feature.kind in ("number", "date")]
    level_shares = options.get("level_shares", [])
    inputs, has_network = width - len(level_shares), bool(options.get("depth"))
    head, intercept = old["heads.weight"].astype(float).mean(0), float(old["heads.bias"].mean())
    if "backbone.slopes" in old:
        parts = [head[0] * old[f"backbone.{name}"].ravel() for name in ("slopes", "amplitudes", "level_effects")]
    else:  # One-hot columns were standardised, and there were no waves.
        shares = np.concatenate([[], *level_shares])
        effects = head[inputs:] / np.sqrt(shares * (1 - shares) + _VARIANCE_FLOOR)
        parts, intercept = [head[:inputs], np.zeros(3 * len(numbers)), effects], intercept - float(effects @ shares)
    weights = {
        "additive.coefficients": np.concatenate([[1.0] * has_network, *parts]),
        "additive.intercept": np.array(intercept),
    }
    if has_network:
        weights |= {name: value for name, value in old.items() if name.startswith(("backbone.layers.", "mean", "std"))}
        weights |= {"heads.weight": old["heads.weight"][:, 1:], "heads.bias": 0 * old["heads.bias"]}
    # All the texts' inputs stand as one vector: only their encoders know how many each has.
    vectors = [inputs - sum(numbers)] if any(feature.kind == "text" for feature in features) else []
    layout = {"number_widths": numbers, "vector_widths": vectors, "level_counts": list(map(len, level_shares))}
    return layout | {"has_network": has_network}, weights


def _as_table_network(options: Description, old: Weights, prefix: str) -> tuple[Description, Weights]:
    """Of plain features, whose sum s is linear. It crosses hidden layers in two more units, relu(s) and relu(−s)."""
    weights, heads = dict(old), old["heads.weight"]
    slopes, *_ = (weights.pop(prefix + name) for name in ("slopes", "amplitudes", "level_effects"))
    if not (depth := options["depth"]):
        return {"depth": 0}, weights | {"heads.weight": heads * slopes}
    for layer in (f"{prefix}layers.{3 * index + 1}." for index in range(depth)):
        weight = old[layer + "weight"]
        if layer.endswith(".1."):
            weights[layer + "weight"] = np.vstack([weight, slopes, -slopes])
        else:
            weights[layer + "weight"] = np.pad(weight, (0, 2))
            weights[layer + "weight"][-2:, -2:] = np.eye(2)
        weights[layer + "bias"] = np.pad(old[layer + "bias"], (0, 2))
    weights["heads.weight"] = np.hstack([heads[:, 1:], heads[:, :1], -heads[:, :1]])
    return {"depth": depth, "width": weights["heads.weight"].shape[1]}, weights
