"""Checkpoints of earlier releases, brought up to date in place."""

from typing import Any


def upgrade_run(checkpoint: dict[str, Any]) -> None:
    """A run's ``last.ckpt``. In format 1, one callback kept the history, the selection and the stop."""
    if checkpoint["format_version"] == 1:
        state = checkpoint["callbacks"].pop("EpochEnd")
        checkpoint["callbacks"]["History"] = {"rows": state["history"]}
        checkpoint["callbacks"]["SelectEpoch"] = {"memory": state["memory"], "kept": state["kept"]}
        checkpoint["stopped"] = state["stopped"]


def upgrade_module(checkpoint: dict[str, Any], automatic_optimization: bool) -> None:
    """Any Trainer's checkpoint of a `UmAUCModule`, which once optimised manually, and did not save ``prepared``."""
    priors = checkpoint.get("hyper_parameters", {}).get("priors")
    checkpoint.setdefault("prepared", {"method": None, "parameters": [], "priors": priors})
    if automatic_optimization and "loops" in checkpoint:
        _move_step_count(checkpoint["loops"]["fit_loop"])


def _move_step_count(loop: dict[str, Any]) -> None:
    """Lightning counts manual and automatic steps apart, and would start the schedule again from step 0."""
    manual = "epoch_loop.manual_optimization.optim_step_progress"
    automatic = loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]
    if steps := loop[manual]["total"]["completed"]:
        automatic["step"], loop[manual] = loop[manual], automatic["step"]
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] = steps  # A batch once held several steps.
