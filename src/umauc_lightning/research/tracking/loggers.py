"""The Lightning loggers that the config asks for, besides the run's own ``metrics.csv``."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np

from umauc_lightning.errors import InputError
from umauc_lightning.research.configs import factory, is_target, require_arguments
from umauc_lightning.research.records.folder import RunFolder

log = logging.getLogger(__name__)
_CALLED_BY_LIGHTNING = ("log_metrics", "log_hyperparams", "log_graph", "after_save_checkpoint", "save", "finalize")


def check_logger(config: Mapping[str, Any]) -> None:
    node: Any = config.get("logger")
    if not is_target(node):
        if not isinstance(node, Mapping) or node.get("name") not in ("csv", "wandb"):
            raise InputError("The config for `logger` needs a _target_, unless it is csv or wandb.")
        return
    _logger_factory(node, "")
    if node["_target_"].endswith("TensorBoardLogger") and not (find_spec("tensorboard") or find_spec("tensorboardX")):
        raise InputError("logger=tensorboard needs a package: pip install tensorboard")


@contextmanager
def open_loggers(config: Mapping[str, Any], folder: RunFolder, sweep: str | None) -> Iterator[list[Any]]:
    """A logger that fails draws a warning, and the run goes on."""
    from lightning.pytorch.loggers import Logger, WandbLogger  # Lightning takes seconds to import.

    node, loggers = config["logger"], []
    with ExitStack() as closing:
        if is_target(node):
            logger = _logger_factory(node, str(folder.path))()
            if not isinstance(logger, Logger):
                raise InputError(f"logger._target_ must give a lightning.pytorch.loggers.Logger, not {type(logger)}.")
            with _tolerating(type(logger).__name__):
                getattr(logger, "experiment", None)  # Most connect only now. Lightning would ask, unguarded.
                logger.log_hyperparams(dict(config))
                loggers.append(_made_harmless(logger))
        elif node["name"] == "wandb":
            from umauc_lightning.research.tracking.weights_and_biases import wandb_run

            with _tolerating("WandbLogger"):
                run = closing.enter_context(wandb_run(config, folder, sweep))
                loggers.append(_made_harmless(WandbLogger(save_dir=folder.path, experiment=run)))
        yield loggers


def log_outcome(
    loggers: list[Any], folder: RunFolder, outcome: Mapping[str, Any], scores: np.ndarray, bag: np.ndarray
) -> None:
    """W&B also gets the final figures and two plots. ``scores`` and ``bag`` are of a sample of the training rows."""
    from lightning.pytorch.loggers import WandbLogger

    for logger in loggers:
        if isinstance(logger, WandbLogger):
            from umauc_lightning.research.tracking.weights_and_biases import log_plots_and_summary

            with _tolerating("WandbLogger"):
                log_plots_and_summary(logger.experiment, folder, outcome, scores, bag)


@contextmanager
def _tolerating(logger: str, is_news: Callable[[], bool] = lambda: True) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each service's client has errors of its own.
        if is_news():
            log.warning("Warning: %s failed (%r). metrics.csv and result.json are still written.", logger, error)


def _made_harmless(logger: Any) -> Any:
    """The same object, since callbacks look for a logger by its class. It warns once, and may recover."""
    failures = count()
    tolerant = _tolerating(type(logger).__name__, is_news=lambda: next(failures) == 0)
    for name in _CALLED_BY_LIGHTNING:
        setattr(logger, name, tolerant(getattr(logger, name)))
    return logger


def _logger_factory(node: Mapping[str, Any], folder: str) -> Callable[[], Any]:
    """A logger that takes a ``save_dir`` writes to the run's folder, unless it is given another."""
    make = factory(node, "logger")
    if "save_dir" in inspect.signature(make.func).parameters and node.get("save_dir") is None:
        make.keywords["save_dir"] = folder
    require_arguments(make.func, "logger", make.keywords)
    return make
