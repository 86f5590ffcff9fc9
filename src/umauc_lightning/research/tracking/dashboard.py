"""A W&B workspace with a panel for everything that a run logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from umauc_lightning.errors import InputError

CURVES = {
    "Ranking": ["test_auc", "train_bag_order_auc", "held_out_bag_order_auc"],
    "Objective": ["pairwise_risk", "loss", "train_seconds"],
    "Duals, as means over the heads": ["a", "b", "alpha"],
}
IMAGES = ["roc", "scores_by_bag"]


def build_workspace(entity: str, project: str) -> Any:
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
    from umauc_lightning.research.tracking.wandb_run import why_offline

    if reason := why_offline():
        raise InputError(f"Saving a dashboard needs the W&B service, but {reason}.")
    return upload_workspace(entity, project)


def upload_workspace(entity: str | None, project: str) -> str:
    import wandb

    with _service_errors():
        entity = entity or wandb.Api().default_entity
    if not entity:
        raise InputError("Your W&B account has no default entity. Name one with --entity.")
    workspace = build_workspace(entity, project)
    with _service_errors():
        return workspace.save().url


@contextmanager
def _service_errors() -> Iterator[None]:
    """The client's errors have no common base below Exception.

    Beside wandb.Error, a refused or timed-out request is a WandbApiFailedError, a lost helper process is one of several
    other private classes, and a reply without the expected fields is a ValueError, KeyError or TypeError.
    """
    try:
        yield
    except Exception as error:
        raise InputError(f"W&B did not save the dashboard ({type(error).__name__}): {error}") from error
