"""Weights & Biases: a run for each of ours, and a dashboard. It never prompts, and uploads neither code nor models."""

import logging
import math
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import wandb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from umauc_lightning.errors import InputError
from umauc_lightning.files import write_text
from umauc_lightning.pages.style import COLOURS, new_figure, save_figure
from umauc_lightning.research.records.folder import RunFolder

log = logging.getLogger(__name__)
_START_SECONDS, _UPLOAD_SECONDS = 20, 300
_STOPPED = 255  # W&B's own exit code for a run that was interrupted.
_MOST_BOXES = 50
CURVES = {
    "Ranking": ["test_auc", "train_bag_order_auc", "held_out_bag_order_auc"],
    "Objective": ["pairwise_risk", "loss", "train_seconds"],
    "Duals, as means over the heads": ["a", "b", "alpha"],
}
IMAGES = ["roc", "scores_by_bag"]


@contextmanager
def wandb_run(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> Iterator[wandb.Run]:
    try:
        run = _start(config, folder, sweep)
    except Exception:
        _forget_service()
        raise
    exit_code = _STOPPED
    try:
        yield run
        exit_code = 0
    except Exception:
        exit_code = 1
        raise
    finally:
        try:
            _finish(run, exit_code)
        except Exception:  # wandb-core has died, as it does of SLURM's SIGTERM. A new one can say how the run ended.
            try:
                _forget_service()
                _finish(_start(config, folder, sweep), exit_code)
            except Exception as error:
                log.warning("Warning: W&B did not close its run: %r", error)


def _finish(run: wandb.Run, exit_code: int) -> None:
    if exit_code == _STOPPED:
        run.mark_preempting()  # It will resume, so it has not failed.
    run.finish(exit_code)  # Without it, the next job in this process would log into the same run.


def _forget_service() -> None:
    """After a failure the client keeps a broken connection, or the run's id, and would refuse the next run."""
    wandb.run = None
    with suppress(Exception, SystemExit):  # It passes on wandb-core's exit code.
        wandb.teardown()


def log_plots_and_summary(
    run: wandb.Run, folder: RunFolder, outcome: Mapping[str, Any], scores: np.ndarray, bag: np.ndarray
) -> None:
    figures = {"roc": _roc_figure(outcome["roc"]), "scores_by_bag": _bag_scores_figure(scores, bag)}
    for name, figure in figures.items():
        save_figure(figure, folder.path / f"{name}.png")
    run.log({name: wandb.Image(str(folder.path / f"{name}.png")) for name in figures})
    run.summary.update({name: value for name, value in outcome.items() if isinstance(value, int | float)})


def _roc_figure(curve: Mapping[str, list[float]]) -> Figure:
    figure, (axes,) = new_figure()
    axes.plot(curve["fpr"], curve["tpr"], "-", [0, 1], [0, 1], "k:")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    return figure


def _bag_scores_figure(scores: np.ndarray, bag: np.ndarray) -> Figure:
    """The spread of the scores in each bag. Past 50 bags, neighbours share a box."""
    per_box = math.ceil((bag.max() + 1) / _MOST_BOXES)
    boxes = np.unique(bag // per_box)
    figure, (axes,) = new_figure(size=(7, 3.4))
    axes.boxplot(
        [scores[bag // per_box == box] for box in boxes],
        positions=boxes * per_box + 1,
        widths=0.7 * per_box,
        showfliers=False,
        manage_ticks=False,
        medianprops={"color": COLOURS[1], "linewidth": 2},
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="bag, from the most positives to the fewest", ylabel="score")
    return figure


def log_comparison(folder: Path, plots: Mapping[str, Path], project: str) -> None:
    """As a run of its own, with the cells as a table. ``project`` may start with an entity and a slash."""
    entity, _, project = project.rpartition("/")
    with _open(folder.resolve(), offline=False, project=project, entity=entity or None, job_type="comparison") as run:
        table = wandb.Table(dataframe=pd.read_csv(folder / "comparison.csv"), allow_mixed_types=True)
        run.log({"comparison": table} | {f"against_{key}": wandb.Image(str(path)) for key, path in plots.items()})


def why_offline() -> str | None:
    """Why this process should not try the service, if it should not."""
    if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        return f"WANDB_MODE is {os.environ['WANDB_MODE']}"
    try:
        if not wandb.login(prompt=False, verify=False):
            return "there is no API key (run `wandb login`, or set WANDB_API_KEY)"
    except wandb.Error as error:
        return f"the API key was refused ({error})"
    return None


def _start(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> wandb.Run:
    id_file = folder.path / "wandb_id"
    if not id_file.exists():
        write_text(id_file, uuid.uuid4().hex[:12])
    options = config["logger"]
    run = _open(
        folder.path,
        offline=options["offline"],
        id=id_file.read_text().strip(),
        project=options["project"],
        entity=options["entity"],
        group=options["group"] or sweep,
        config=dict(config),
        resume="allow",  # Offline too, or the parts of a resumed run would replace each other at `wandb sync`.
    )
    run.define_metric("*", step_metric="epoch")  # W&B's own step restarts when an offline run resumes.
    return run


def _open(folder: Path, offline: bool, **arguments: Any) -> wandb.Run:
    settings = wandb.Settings(
        save_code=False,
        disable_git=True,
        console="off",
        quiet=True,
        init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _START_SECONDS)),
        finish_timeout=float(os.environ.get("WANDB_FINISH_TIMEOUT", _UPLOAD_SECONDS)),
    )
    arguments |= {"name": folder.name, "dir": folder, "settings": settings}
    reason = "logger.offline is true" if offline else why_offline()
    if reason is None:
        try:
            return wandb.init(**arguments)
        except wandb.Error as error:
            reason = f"the service refused the run or cannot be reached ({str(error).splitlines()[0]})"
            _forget_service()
    if os.environ.get("WANDB_MODE") == "disabled":
        return wandb.init(**arguments, mode="disabled")
    log.info("W&B is offline: %s. To upload later: wandb sync %s/wandb/offline-run-*", reason, folder)
    return wandb.init(**arguments, mode="offline")


def build_workspace(entity: str, project: str) -> Any:
    """A panel for everything that a run logs."""
    try:
        from wandb_workspaces import workspaces
        from wandb_workspaces.reports import v2 as panels
    except ImportError as error:
        raise InputError("The dashboard needs a package: pip install wandb-workspaces") from error
    contents: dict[str, list[Any]] = {
        name: [panels.LinePlot(title=key, x="epoch", y=[key]) for key in keys] for name, keys in CURVES.items()
    }
    contents["The trained model"] = [panels.MediaBrowser(media_keys=[key]) for key in IMAGES]
    sections = [workspaces.Section(name=name, panels=content, is_open=True) for name, content in contents.items()]
    return workspaces.Workspace(entity=entity, project=project, name="Um-AUC", sections=sections)


def save_workspace(entity: str | None, project: str) -> str:
    """Save it to the service, and return its address."""
    if reason := why_offline():
        raise InputError(f"Saving a dashboard needs the W&B service, but {reason}.")
    try:
        if entity := entity or wandb.Api().default_entity:
            return build_workspace(entity, project).save().url
    except Exception as error:  # The client's errors have no other common base.
        raise InputError(f"W&B did not save the dashboard ({type(error).__name__}): {error}") from error
    raise InputError("Your W&B account has no default entity. Name one with --entity.")
