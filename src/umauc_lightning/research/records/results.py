"""Finished runs as plain records, from their folders and from ``runs.csv`` files."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, TypeAdapter

from umauc_lightning.errors import InputError
from umauc_lightning.migrations.runs import earlier_configs
from umauc_lightning.research.records.folder import RECORD, RunFolder, Share, find_runs
from umauc_lightning.research.records.identity import data_sets_m, is_dev_run, pooled_settings, settings_hash
from umauc_lightning.research.records.ledger import Result, identity, is_same_auc, read_ledger

Curve = list[tuple[float, float]]
_SHARES = TypeAdapter(Annotated[list[tuple[Share, Share]], Field(min_length=1)])
_BY_EPOCH = TypeAdapter(Annotated[list[tuple[NonNegativeInt, Share]], Field(min_length=1)])


def collect(sources: Sequence[Path], notes: list[str]) -> list[Result]:
    """Each run once. ``notes`` is told of all that is skipped."""
    if absent := [source for source in sources if not source.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    rows = [row for source in sources if not source.is_dir() for row in read_ledger(source, notes)]
    folders = {folder.path.resolve(): folder for source in sources if source.is_dir() for folder in find_runs(source)}
    latest: dict[tuple, Result] = {}
    for result in [*rows, *filter(None, (_result(folder, notes) for folder in folders.values()))]:  # Later ones win.
        earlier = latest.get(identity(result), result)
        if is_same_auc(earlier["test_auc"] or 0, result["test_auc"] or 0):
            result = result | {name: value for name, value in earlier.items() if result.get(name) in (None, "")}
        else:
            run = "{method} on {dataset}, seed {seed}".format_map(result)
            notes.append(f"Took the AUC {result['test_auc']:.6f} for {run}, and skipped {earlier['test_auc']:.6f}.")
        latest[identity(result)] = result
    return list(latest.values())


def matching(config: Mapping[str, Any], results: Sequence[Result], data: str | None, **axes: Any) -> list[Result]:
    """Those of this config's run, on the ``data`` of that digest if it is known. ``axes`` replace the config's."""
    places = [_place(one) | axes for one in [config, *(earlier_configs(config) if data else ())]]
    keys = [key for key in places[0] if key != "m" or not data_sets_m(config)]
    on_the_data = (result for result in results if data in (None, result["data"]))
    return [one for one in on_the_data if any(all(one[key] == place[key] for key in keys) for place in places)]


def _place(config: Mapping[str, Any]) -> dict[str, Any]:
    place = {group: str(config[group]["name"]) for group in ("dataset", "prior", "imbalance", "method", "backbone")}
    place |= {key: config[key] for key in ("m", "epochs", "seed")}
    return place | {"tau": config["imbalance"].get("tau"), "settings": settings_hash(config)}


def _result(folder: RunFolder, notes: list[str]) -> Result | None:
    """A run counts even if its curves or its priors are damaged."""
    try:
        record = folder.read()
    except InputError as error:
        notes.append(f"Skipped a record: {error}")
        return None
    config = record["config"]
    if record.get("diverged") and config.get("score_on") == "validation":
        return None  # A trial may diverge, and tuning has said so.
    if record["status"] != "finished" or is_dev_run(config):
        notes.append(f"Skipped {folder.path}: it is {'a fast_dev_run' if is_dev_run(config) else folder.state()}.")
        return None
    metric = f"{config['score_on']}_auc"
    result: Result = _place(config) | {
        "test_auc": None,
        metric: record[metric],
        "folder": folder.path,
        "record": record,
    }
    result |= {"commit": record["versions"].get("commit") or "", "variant": record["variant"]}
    result |= {"oracle": record["oracle"], "data": record["data_digest"], "config": pooled_settings(config)}
    result |= {name: record.get(name) for name in ("test_accuracy", "validation_accuracy")}
    result |= dict.fromkeys(["learning_curve", "roc", "prior_error", "logged"])
    with _unless_damaged(folder.path / "metrics.csv", "Drew no learning curve", notes):
        rows = folder.read_metrics()
        result["logged"] = next((row for row in rows if row["epoch"] == record.get("selected_epoch")), None)
        result["learning_curve"] = _BY_EPOCH.validate_python(
            [(row["epoch"], row[metric]) for row in rows if metric in row]
        )
    with _unless_damaged(folder.path / RECORD, "Drew no ROC curve", notes):
        result["roc"] = _pairs(record["roc"]["fpr"], record["roc"]["tpr"])
    with _unless_damaged(folder.path / RECORD, "Left out the error of the priors", notes):
        result["prior_error"] = _prior_error(record)
    return result | {"best_epoch_auc": max((auc for _, auc in result["learning_curve"] or ()), default=None)}


@contextmanager
def _unless_damaged(file: Path, loss: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError):
        notes.append(f"{loss}: {file} is damaged, or lacks it.")


def _pairs(first: Any, second: Any) -> Curve:
    return _SHARES.validate_python(list(zip(first, second, strict=True)))


def _prior_error(record: Mapping[str, Any]) -> float | None:
    if record.get("estimated_priors") is None or record["oracle"]:
        return None
    priors = record["bags"]["priors"]
    truths = [priors[place] for place in record["bags"].get("given_order", range(len(priors)))]
    return statistics.fmean(abs(estimate - truth) for estimate, truth in _pairs(record["estimated_priors"], truths))
