"""``ckpt_path``: a run that goes on from another's checkpoint."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError, listing
from umauc_lightning.migrations.runs import upgrade_origin
from umauc_lightning.research.records.folder import RECORD, RunFolder
from umauc_lightning.research.records.identity import CODE_HASH, flat_settings, is_dev_run

# The weights, the held-out rows and the count of steps all rest on the other settings.
_MAY_DIFFER = ("epochs", "ckpt_path", "trainer", "callbacks", "method", "augment", "precision", "devices")
_MUST_AGREE = (
    *("method.name", "method._target_", f"method.{CODE_HASH}", "method.max_heads", "method.neighbours"),
    *("trainer.accumulate_grad_batches", "trainer.limit_train_batches"),
)


def origin_of(record: Mapping[str, Any]) -> dict[str, str]:
    """What a checkpoint says of its run."""
    settings = flat_settings(record["config"])
    encoding = str(record.get("table_encoding"))
    return {"settings": json.dumps(settings), "data_digest": record["data_digest"], "table_encoding": encoding}


def first_checkpoint(record: Mapping[str, Any]) -> dict[str, Any]:
    """The checkpoint at ``ckpt_path``, made fit for the run that ``record`` describes."""
    from umauc_lightning.training.checkpoints import read_checkpoint  # Lightning takes seconds to import.

    config, ours = record["config"], origin_of(record)
    path = _start_path(config)
    if not path.is_file():
        raise InputError(f"ckpt_path: {path} does not exist.")
    checkpoint = read_checkpoint(path, remedy="Give ckpt_path a run's last.ckpt.")
    changed = _changed_settings(checkpoint.get("origin") or _origin_beside(path), ours, path)
    _require_more_training(checkpoint, config, path)
    if any(name.startswith("method.") for name in changed):
        checkpoint["optimizer_states"] = []  # They hold the earlier learning rate and decay.
    # Users' callbacks start afresh too, since their states hold their settings.
    checkpoint["callbacks"] = {name: checkpoint["callbacks"][name] for name in ("History", "SelectEpoch")}
    checkpoint["callbacks"]["SelectEpoch"]["memory"].pop("strikes", None)
    return checkpoint | {"stopped": False, "origin": ours}


def start_of(folder: RunFolder, config: Mapping[str, Any]) -> Path | None:
    """The checkpoint that the run has yet to train on from, if there is one."""
    path = folder.checkpoint if folder.checkpoint.exists() or config["ckpt_path"] is None else _start_path(config)
    return path if path.is_file() and not folder.is_whole() else None


def start_digest(folder: RunFolder, config: Mapping[str, Any]) -> str | None:
    """Of the checkpoint that the run goes on from. Once that file is gone, the run's record knows it."""
    if config["ckpt_path"] is None:
        return None
    if not (path := _start_path(config)).is_file():
        return _recorded_start(folder)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def require_same_start(folder: RunFolder, config: Mapping[str, Any]) -> None:
    """A folder's name hashes the path, and another checkpoint may since have been put there."""
    if config["ckpt_path"] is not None and _recorded_start(folder) not in (None, start_digest(folder, config)):
        raise InputError(
            f"{folder.path} went on from another checkpoint than is now at {config['ckpt_path']}. "
            "Give this one a new name, or move that run away."
        )


def _start_path(config: Mapping[str, Any]) -> Path:
    path = Path(str(config["ckpt_path"])).expanduser()
    return RunFolder(path).checkpoint if path.is_dir() else path


def _recorded_start(folder: RunFolder) -> str | None:
    return None if folder.state() in ("missing", "damaged") else folder.read().get("started_from")


def _origin_beside(path: Path) -> dict[str, str]:
    if not (path.parent / RECORD).is_file():
        raise InputError(f"ckpt_path: {path} does not say how it was trained. Leave it beside its run's {RECORD}.")
    return origin_of(RunFolder(path.parent).read())


def _changed_settings(theirs: Mapping[str, str], ours: Mapping[str, str], path: Path) -> list[str]:
    if theirs["data_digest"] != ours["data_digest"]:
        raise InputError(f"ckpt_path: {path} was trained on other data. Repeat its run's `dataset` settings.")
    now = json.loads(ours["settings"])
    before = upgrade_origin(json.loads(theirs["settings"]), now, path)
    # The data is the same, whatever it is called.
    changed = [name for name in before | now if before.get(name) != now.get(name) and name != "dataset.name"]
    if fixed := [name for name in changed if name in _MUST_AGREE or name.partition(".")[0] not in _MAY_DIFFER]:
        if all(name.endswith(CODE_HASH) for name in fixed):
            group = fixed[0].partition(".")[0]
            raise InputError(f"ckpt_path: `{group}` was edited, in its code or a file, since {path}. Train afresh.")
        fixed = [name for name in fixed if name.endswith(".name")] or fixed  # A choice's own keys follow from it.
        theirs_were = listing(f"{name.removesuffix('.name')}={before.get(name, 'null')}" for name in fixed)
        raise InputError(
            f"ckpt_path: {path} was trained with {theirs_were}. A run that goes on from it needs the same."
        )
    return changed


def _require_more_training(checkpoint: Mapping[str, Any], config: Mapping[str, Any], path: Path) -> None:
    done = checkpoint["loops"]["fit_loop"]["epoch_progress"]["current"]["processed"]
    if config["epochs"] <= done:
        raise InputError(f"ckpt_path: {path} has had {done} epochs. `epochs` counts them too, so set it higher.")
    if 0 < (config["trainer"].get("max_steps") or 0) <= checkpoint["global_step"]:
        raise InputError(
            f"ckpt_path: {path} has taken {checkpoint['global_step']} steps. Set trainer.max_steps higher."
        )
    if is_dev_run(config):
        raise InputError("trainer.fast_dev_run takes a run's first steps, so it cannot go with ckpt_path.")
