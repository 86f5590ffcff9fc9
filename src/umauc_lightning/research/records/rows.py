"""What reports know of a finished run, read from its folder. People edit records, so each value is checked."""

import math
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.folder import RECORD, RunFolder
from umauc_lightning.research.records.identity import NAMED_AFTER_FILE, data_sets_m, pool_and_caption, settings_hash

Curve = tuple[Sequence[float], Sequence[float]]


class Key(NamedTuple):
    """What tells one run on a data set from another."""

    dataset: str
    prior: str
    m: int
    imbalance: str
    tau: float | None
    method: str
    backbone: str
    epochs: int
    seed: int
    settings: str


@dataclass(frozen=True, kw_only=True)
class Row:
    """``variant`` names the unusual settings for readers; ``key.settings`` and ``data`` decide what is pooled.

    Attributes:
        auc: on the test set, unless the run has ``score_on=validation``.
        best_epoch_auc: the highest test AUC of any epoch, which only hindsight could have chosen.
        prior_error: the mean absolute error of the estimated priors.
        folder: None for a row of a runs.csv, which has no record and no curves either.
        learning_curve: the epochs, and the AUC after each.
        roc: false and true positive rates.
    """

    key: Key
    auc: float
    commit: str = ""
    variant: str = ""
    oracle: bool = False
    data: str = ""
    best_epoch_auc: float | None = None
    prior_error: float | None = None
    folder: RunFolder | None = field(default=None, compare=False)
    record: Mapping[str, Any] | None = field(default=None, compare=False)
    learning_curve: Curve | None = field(default=None, compare=False)
    roc: Curve | None = field(default=None, compare=False)

    @property
    def identity(self) -> tuple[Key, str, str]:
        """A row that was typed in has no hash of its settings, so its variant stands in."""
        return self.key, self.data, "" if self.key.settings else self.variant


def row_key(config: Mapping[str, Any], settings: str) -> Key:
    tau = config["imbalance"].get("tau")
    return Key(
        dataset=str(config["dataset"]["name"]),
        prior=str(config["prior"]["name"]),
        m=int(config["m"]),
        imbalance=str(config["imbalance"]["name"]),
        tau=None if tau is None else float(tau),
        method=str(config["method"]["name"]),
        backbone=str(config["backbone"]["name"]),
        epochs=int(config["epochs"]),
        seed=int(config["seed"]),
        settings=settings,
    )


def is_among(config: Mapping[str, Any], rows: Sequence[Row], data: str | None = None, **axes: Any) -> bool:
    """Whether one of ``rows`` is the run of this config, on the data of this digest if that is known.

    Args:
        axes: values of `Key` that take the place of the config's.
    """
    if config.get(NAMED_AFTER_FILE) and data is not None:  # The same data may have been run under the default name.
        unnamed = {**config, NAMED_AFTER_FILE: None, "dataset": config["dataset"] | {"name": "digits"}}
        if is_among(unnamed, rows, data, **axes):
            return True
    key = row_key(config, settings_hash(config))._replace(**axes)
    keys = (row.key for row in rows if data is None or row.data == data)
    return key in ((other._replace(m=key.m) for other in keys) if data_sets_m(config) else keys)


def checked_record(folder: RunFolder) -> dict[str, Any]:
    """The folder's record, in which every value that a report or a status rests on is there and of its type."""
    record = folder.read()
    for key, (expected, is_valid) in _expectations(record).items():
        value = _lookup(record, key)
        if not is_valid(value):
            found = "it is missing" if value is None else f"got {value!r:.60}"
            raise InputError(f"{folder.path / RECORD} is damaged: {key} must be {expected}; {found}.")
    return record


def folder_row(folder: RunFolder, record: Mapping[str, Any], notes: list[str]) -> Row:
    """From the checked record of a finished run. The run counts even if its curves or priors are damaged."""
    learning_curve = roc = prior_error = None
    metric = f"{record['config']['score_on']}_auc"
    try:
        learning_curve = _learning_curve(folder, metric)
    except InputError as error:
        notes.append(f"Drew no learning curve: {error}")
    try:
        roc = _roc(record)
    except InputError as error:
        notes.append(f"Drew no ROC curve: {folder.path / RECORD} is damaged: {error}")
    try:
        prior_error = _prior_error(record)
    except InputError as error:
        notes.append(f"Left out the error of the priors: {folder.path / RECORD} is damaged: {error}")
    settings, variant = pool_and_caption(record)
    return Row(
        key=row_key(record["config"], settings),
        auc=float(record[metric]),
        commit=_lookup(record, "versions.commit") or "",
        variant=variant,
        oracle=record["oracle"],
        data=record["data_digest"],
        best_epoch_auc=max(learning_curve[1]) if learning_curve else None,
        prior_error=prior_error,
        folder=folder,
        record=record,
        learning_curve=learning_curve,
        roc=roc,
    )


def _learning_curve(folder: RunFolder, metric: str) -> Curve:
    scored = [epoch for epoch in folder.read_metrics() if "epoch" in epoch and metric in epoch]
    epochs, aucs = [epoch["epoch"] for epoch in scored], [epoch[metric] for epoch in scored]
    if not (_are_shares(aucs) and all(map(_is_whole, epochs))):
        raise InputError(f"{folder.path / 'metrics.csv'} is damaged: it needs epochs, each with a {metric} in [0, 1].")
    return epochs, aucs


def _roc(record: Mapping[str, Any]) -> Curve:
    fpr, tpr = _lookup(record, "roc.fpr"), _lookup(record, "roc.tpr")
    if not (_are_shares(fpr) and _are_shares(tpr) and len(fpr) == len(tpr)):
        raise InputError("roc.fpr and roc.tpr must be equally long lists of numbers in [0, 1].")
    return fpr, tpr


def _prior_error(record: Mapping[str, Any]) -> float | None:
    estimates, truths = record.get("estimated_priors"), _lookup(record, "bags.priors")
    if estimates is None or record["oracle"]:
        return None
    if not (_are_shares(estimates) and _are_shares(truths) and len(estimates) == len(truths)):
        raise InputError("estimated_priors and bags.priors must be equally long lists of numbers in [0, 1].")
    places = list(range(len(truths)))
    order = record["bags"].get("given_order", places)
    if not (isinstance(order, list) and all(map(_is_whole, order)) and sorted(order) == places):
        raise InputError("bags.given_order must name each bag once.")
    return statistics.fmean(abs(estimates[place] - truths[int(order[place])]) for place in places)


def _expectations(record: Mapping[str, Any]) -> dict[str, tuple[str, Any]]:
    """Dotted key → what its value must be, in words and as a test."""
    text, whole = ("text", _is_text), ("a whole number", _is_whole)
    if record["status"] == "failed":
        return {"error": text}
    if record["status"] == "running":
        return {"config.epochs": whole}
    name = ("a name", lambda value: _is_text(value) or _is_number(value))  # YAML reads `dataset.name=2024` as a number.
    return {
        "config.score_on": ("test or validation", lambda value: value in ("test", "validation")),
        f"{record['config'].get('score_on')}_auc": ("a number in [0, 1]", _is_share),
        **{f"config.{group}.name": name for group in ("dataset", "prior", "imbalance", "method", "backbone")},
        **{f"config.{count}": whole for count in ("m", "epochs", "seed")},
        "config.imbalance.tau": ("a number", lambda value: value is None or _is_number(value)),
        "versions.commit": ("text", lambda value: value is None or _is_text(value)),
        "variant": text,
        "unused_keys": (
            "a list",
            lambda value: value is None or (isinstance(value, list) and all(map(_is_text, value))),
        ),
        "data_digest": text,
        "oracle": ("true or false", lambda value: isinstance(value, bool)),
    }


def _lookup(record: Mapping[str, Any], dotted_key: str) -> Any:
    value: Any = record
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    """Not a boolean, NaN, an infinity, or an integer too large for a float, all of which JSON can hold."""
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _is_whole(value: Any) -> bool:
    return _is_number(value) and value >= 0 and value == math.floor(value)


def _is_share(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def _are_shares(values: Any) -> bool:
    return isinstance(values, list) and len(values) > 0 and all(map(_is_share, values))
