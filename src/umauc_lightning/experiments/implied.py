"""Settings that follow from others. They are put in the config, so that a run's record says what it did."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.runs.identity import NAMED_AFTER_FILE, NATURAL_GROUPS, REVISION

TABLE_FILE = "umauc_lightning.experiments.tables.from_file"
_TABLES = (TABLE_FILE, "umauc_lightning.experiments.tables.natural")
_WITHOUT_PIXELS = (*_TABLES, "umauc_lightning.simulation.gaussians.Gaussians")
_DRAWING = {"bag_size": None, "n": None, "m": 10, "prior": "uniform", "imbalance": "none"}  # With their defaults.
CLOSED_FORM = ("additive", "group_regression")
_TIMM = "umauc_lightning.networks.pretrained.Timm"
_NAMED_IMAGE_SETS = ("digits", "kmnist", "cifar10", "cifar100", "mnist", "fashion_mnist")
_REALISED_PRIORS = (NATURAL_GROUPS, "umauc_lightning.simulation.priors.NoPriors")
_NEEDS = {
    "DLLP": "proportions",
    "EasyLLP": "proportions",
    "UmSSC": "priors",
    "LLPVAT": "priors",
    "Supervised": "labels",
}


def add_implied(config: dict[str, Any], typed: Collection[str]) -> None:
    """``typed`` are the keys on the command line."""
    groups, source = {key.partition(".")[0] for key in typed}, config["dataset"].get("_target_")
    if "search" in groups and config.get("tune") is None:
        raise InputError("search.* is the space that tuning searches. Add tune=label_free, or set method.* itself.")
    if config["bag_size"] is not None and "m" in typed:
        raise InputError("bag_size sets m. Give one of them, and n for the rows over all the bags.")
    if source in _TABLES and config["dataset"].get("group") is not None:
        chosen = {key: config[key]["name"] if key in ("prior", "imbalance") else config[key] for key in _DRAWING}
        if drawing := [key for key, default in _DRAWING.items() if key in groups or chosen[key] != default]:
            raise InputError(f"With dataset.group the bags are the table's own, so `{drawing[0]}` cannot apply.")
        config["prior"] = {"name": "natural", "_target_": NATURAL_GROUPS}
    is_frozen = config["backbone"].get("_target_") == _TIMM and config["backbone"].get("frozen")
    if (
        (source in _WITHOUT_PIXELS or is_frozen)
        and config["method"]["name"] == "umauc_plus"
        and "augment" not in groups
    ):
        config["augment"] = {"name": "none"}  # Its default is for pixels.
    if config["method"].get("learner") in CLOSED_FORM:
        config["epochs"] = 1
    if config["dataset"]["file"] is not None and config["dataset"]["name"] == "digits" and "dataset.name" not in typed:
        file = Path(str(config["dataset"]["file"]))  # The digits are only the default, and have no files.
        config["dataset"]["name"] = file.name if file.stem in _NAMED_IMAGE_SETS else file.stem
        config[NAMED_AFTER_FILE] = True
    if _has_revised_bags(config):
        config[REVISION] = 2


def _has_revised_bags(config: dict[str, Any]) -> bool:
    """Whether revision 1 merged this run's tied groups, or counted held-out labels in its bags' proportions."""
    needs = _NEEDS.get(str(config["method"].get("_target_")).rpartition(".")[2], "order")
    prior = config["prior"].get("_target_")
    if prior == NATURAL_GROUPS and needs in ("priors", "proportions"):
        return True
    holds_out = config["selection"].get("share")
    return bool(holds_out) and (needs == "proportions" or (prior in _REALISED_PRIORS and needs != "labels"))
