"""Fitting a sweep to its launcher: SLURM's limits, and this machine's cards."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from omegaconf import DictConfig

from umauc_lightning.errors import InputError
from umauc_lightning.research.launching.gpus import card_count, jobs_at_once

_SCONTROL_SECONDS = 60


def require_launchable(config: DictConfig, job: Mapping[str, Any]) -> None:
    """A run on several devices needs a launcher that starts a process for each."""
    asked = job["devices"], job["trainer"].get("num_nodes") or 1
    if not _is_slurm(config):
        if asked != (1, 1):
            raise InputError(
                "--multirun needs devices=1 on one node, or launcher=slurm: DDP restarts the command, "
                "so each rank would run the sweep."
            )
    elif asked != (given := (config.hydra.launcher.tasks_per_node, config.hydra.launcher.nodes)):
        raise InputError(
            f"The SLURM jobs get {given[0]} task(s) on each of {given[1]} node(s), but a run asks for {asked[0]} on "
            f"each of {asked[1]}. Give `devices` and `trainer.num_nodes` one value for the whole sweep."
        )


def share_out_cards(config: DictConfig, launcher: Any, jobs: Sequence[Mapping[str, Any]]) -> None:
    """Under joblib, run a stated number of jobs on each card, where it would run one for each core."""
    if config.hydra.runtime.choices["hydra/launcher"] != "joblib" or not jobs:
        return
    cards = max(card_count(job["accelerator"]) for job in jobs)
    jobs_per_card = jobs[0].get("parallel", {}).get("jobs_per_card")
    launcher.joblib["n_jobs"] = jobs_at_once(launcher.joblib["n_jobs"], jobs_per_card, cards)
    if cards:
        print(f"Up to {launcher.joblib['n_jobs']} runs at once, spread over {cards} GPU(s).", flush=True)


def largest_batch(config: DictConfig) -> int | None:
    """How many jobs the launcher takes in one go, if it has a limit: SLURM's MaxArraySize."""
    if not _is_slurm(config):
        return None
    try:
        shown = subprocess.run(
            ["scontrol", "show", "config"], capture_output=True, text=True, timeout=_SCONTROL_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):  # Submitting will say what is wrong.
        return None
    found = re.search(r"^MaxArraySize\s*=\s*(\d+)", shown.stdout, re.MULTILINE)
    return max(1, int(found[1])) if found else None


def _is_slurm(config: DictConfig) -> bool:
    return config.hydra.runtime.choices["hydra/launcher"] == "submitit_slurm"
