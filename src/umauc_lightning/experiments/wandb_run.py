"""One Weights & Biases run for each of ours. It never prompts, and uploads neither code nor models."""

import logging
import os
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import wandb

from umauc_lightning.files import write_text
from umauc_lightning.reporting.figures import bag_scores_figure, roc_figure
from umauc_lightning.reporting.style import save_figure
from umauc_lightning.runs.records import RunFolder

if TYPE_CHECKING:
    from umauc_lightning.reporting.comparison.output import Written

log = logging.getLogger(__name__)
_PROBE_SECONDS, _START_SECONDS, _UPLOAD_SECONDS = 5, 60, 300


@contextmanager
def wandb_run(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> Iterator[wandb.Run]:
    run = _start(config, folder, sweep)
    run.define_metric("*", step_metric="epoch")  # W&B's own step restarts when an offline run resumes.
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        try:
            run.finish(exit_code)  # Without it, the next job in this process would log into the same run.
        except Exception as error:
            # SLURM's signals also stop W&B's helper process. Raising here would turn a requeue into a failure.
            log.warning("W&B did not close cleanly: %r", error)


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
    """What keeps this process from the service, if anything."""
    if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        return f"WANDB_MODE is {os.environ['WANDB_MODE']}"
    try:
        if not wandb.login(prompt=False, verify=False):
            return "there is no API key (run `wandb login`, or set WANDB_API_KEY)"
    except wandb.Error as error:
        return f"the API key was refused ({error})"
    url = wandb.setup().settings.base_url
    try:
        urllib.request.urlopen(url, timeout=_PROBE_SECONDS).close()
    except urllib.error.HTTPError:
        pass  # Any answer shows that the service is there.
    except OSError:
        return f"{url} cannot be reached"
    return None


def _start(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> wandb.Run:
    id_file = folder.path / "wandb_id"
    if not id_file.exists():
        write_text(id_file, uuid.uuid4().hex[:12])
    options = config["logger"]
    return _open(
        folder.path,
        offline=options["offline"],
        id=id_file.read_text().strip(),
        project=options["project"],
        entity=options["entity"],
        group=options["group"] or sweep,
        config=dict(config),
        resume="allow",  # Offline too, or the parts of a resumed run would replace each other at `wandb sync`.
    )


def _open(folder: Path, offline: bool, **arguments: Any) -> wandb.Run:
    settings = wandb.Settings(
        save_code=False,
        disable_git=True,
        console="off",
        quiet=True,
        init_timeout=_START_SECONDS,
        finish_timeout=_UPLOAD_SECONDS,
    )
    arguments |= {"name": folder.name, "dir": folder, "settings": settings}
    reason = "logger.offline is true" if offline else why_offline()
    if reason is None:
        try:
            return wandb.init(**arguments)
        except wandb.Error as error:
            reason = f"the service said: {error}"
    if os.environ.get("WANDB_MODE") == "disabled":
        return wandb.init(**arguments, mode="disabled")
    log.info("W&B is offline: %s. To upload later: wandb sync %s/wandb/offline-run-*", reason, folder)
    return wandb.init(**arguments, mode="offline")
