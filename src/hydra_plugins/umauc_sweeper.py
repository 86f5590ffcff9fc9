"""Hydra finds sweepers only in this namespace. Every Hydra program imports it, so it stays light."""

from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper


class ResumingSweeper(BasicSweeper):
    """Hydra's grid, launching only the runs that are missing and reporting every failure."""

    def sweep(self, arguments: list[str]) -> Any:
        from umauc_lightning.experiments.sweep import sweep

        assert self.config is not None
        assert self.hydra_context is not None
        assert self.launcher is not None
        return sweep(self.config, arguments, self.hydra_context.config_loader, self.launcher, self.max_batch_size)
