"""One Weights & Biases run for each of ours. It never prompts, and uploads neither code nor models."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import wandb

from umauc_lightning.files import write_text
from umauc_lightning.pages.style import save_figure
from umauc_lightning.research.records.folder import RunFolder
from umauc_lightning.research.results.figures import bag_scores_figure, roc_figure

if TYPE_CHECKING:
    from umauc_lightning.research.results.comparison.output import Written

log = logging.getLogger(__name__)
_START_SECONDS, _UPLOAD_SECONDS = 20, 300
_STOPPED = 255  # W&B's own exit code for a run that was interrupted.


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
    """After a failure the client keeps a dead connection, or the run's id, and would refuse the next run."""
    wandb.run = None
    with suppress(Exception, SystemExit):  # It passes on wandb-core's exit code.
        wandb.teardown()


def log_plots_and_summary(
    run: wandb.Run, folder: RunFolder, outcome: Mapping[str, Any], scores: np.ndarray, bag: np.ndarray
) -> None:
    figures = {"roc": roc_figure({"": outcome["roc"]}), "scores_by_bag": bag_scores_figure(scores, bag)}
    for name, figure in figures.items():
        save_figure(figure, folder.path / f"{name}.png")
    run.log({name: wandb.Image(str(folder.path / f"{name}.png")) for name in figures})
    run.summary.update({name: value for name, value in outcome.items() if isinstance(value, int | float)})


def log_comparison(written: "Written", folder: Path, project: str) -> None:
    """As a run of its own, with the cells as a table. ``project`` may start with an entity and a slash."""
    entity, _, project = project.rpartition("/")
    with _open(folder.resolve(), offline=False, project=project, entity=entity or None, job_type="comparison") as run:
        table = wandb.Table(columns=list(written.header), data=written.rows, allow_mixed_types=True)
        plots = {f"against_{key}": wandb.Image(str(path)) for key, path in written.plots.items()}
        run.log({"comparison": table, **plots})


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
