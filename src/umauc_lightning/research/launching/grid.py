"""The cells of a sweep."""

from collections.abc import Sequence

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig


def grid_cells(config: DictConfig, arguments: Sequence[str], loader: ConfigLoader | None = None) -> list[list[str]]:
    """Each cell's overrides: the preset's axes, with the command line's taking their place."""
    preset = [f"{key}={values}" for key, values in (config.hydra.sweeper.params or {}).items()]
    overrides = OverridesParser.create(config_loader=loader).parse_overrides([*preset, *arguments])
    (cells,) = BasicSweeper.split_arguments(overrides, None)
    return [list(cell) for cell in dict.fromkeys(map(_without_idle_tau, cells))]


def _without_idle_tau(cell: Sequence[str]) -> tuple[str, ...]:
    """Table 2 crosses tau with a kind of imbalance that has none."""
    idle = {"imbalance=random", "imbalance=none"} & set(cell)
    return tuple(override for override in cell if not (idle and override.startswith("imbalance.tau=")))
