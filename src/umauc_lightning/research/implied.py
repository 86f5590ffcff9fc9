"""Settings that follow from others. They are put in the config, so that a run's record says what it did."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.research.records.identity import NAMED_AFTER_FILE, NATURAL_GROUPS, REVISION

TABLE_FILE = "umauc_lightning.research.tables.from_file"
TABLES = (TABLE_FILE, "umauc_lightning.research.tables.natural")
_WITHOUT_PIXELS = (*TABLES, "umauc_lightning.simulation.gaussians.Gaussians")
_DRAWING = {"bag_size": None, "n": None, "m": 10, "prior": "uniform", "imbalance": "none"}  # With their defaults.
CLOSED_FORM = ("additive", "group_regression")
_TIMM = "umauc_lightning.networks.pretrained.Timm"
_REALISED_PRIORS = (NATURAL_GROUPS, "umauc_lightning.simulation.priors.NoPriors")
# Reports name runs too, and importing the methods would cost them torch.
BUILT_IN_NEEDS = {
    "DLLP": "proportions",
    "EasyLLP": "proportions",
    "UmSSC": "priors",
    "LLPVAT": "priors",
    "Supervised": "labels",
}


def add_implied(config: dict[str, Any], typed: Collection[str], built_in: Path) -> None:
    """``typed`` are the keys on the command line, and ``built_in`` is the package's folder of configs."""
    groups, source = {key.partition(".")[0] for key in typed}, config["dataset"].get("_target_")
    if "search" in groups and config.get("tune") is None:
        raise InputError("search.* is the space that tuning searches. Add tune=label_free, or set method.* itself.")
    if config["bag_size"] is not None and "m" in typed:
        raise InputError("bag_size sets m. Give one of them, and n for the rows over all the bags.")
    if source in TABLES and config["dataset"].get("group") is not None:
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
        is_taken = (built_in / "dataset" / f"{file.stem}.yaml").is_file()
        config["dataset"]["name"] = file.name if is_taken else file.stem
        config[NAMED_AFTER_FILE] = True


def with_revision(config: dict[str, Any], needs: str) -> dict[str, Any]:
    """Revision 1 merged tied groups, and counted held-out labels in proportions. ``needs`` is the method's."""
    prior = config["prior"].get("_target_")
    merged_ties = prior == NATURAL_GROUPS and needs in ("priors", "proportions")
    counts_labels = needs == "proportions" or (prior in _REALISED_PRIORS and needs != "labels")
    is_revised = merged_ties or (counts_labels and config["selection"].get("share"))
    return config | {REVISION: 2} if is_revised else config
