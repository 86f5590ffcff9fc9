"""Hydra finds sweepers only in this namespace. Every Hydra program imports it, so it stays light."""

import sys
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper


class ResumingSweeper(BasicSweeper):
    """Hydra's grid, launching only the runs that are missing and reporting every failure. With ``tune``, it tunes."""

    def sweep(self, arguments: list[str]) -> Any:
        """Exits with 2 on a sweep that cannot start."""
        from umauc_lightning.errors import InputError
        from umauc_lightning.research.configs import grid
        from umauc_lightning.research.sweep import Sweep, run_grid
        from umauc_lightning.research.tune import tune

        assert self.config is not None
        assert self.hydra_context is not None
        assert self.launcher is not None
        loader = self.hydra_context.config_loader
        sweep = Sweep(self.config, loader, self.launcher, self.max_batch_size)
        try:
            cells = grid(self.config, arguments, loader)
            is_tuning = sweep.job_config(cells[0]).get("tune") is not None
            return tune(sweep, cells) if is_tuning else [run_grid(sweep, cells)]
        except (InputError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(2) from None
