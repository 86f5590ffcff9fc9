"""``python -m umauc_lightning.train``: one run, or a sweep with ``--multirun``."""

import signal
import sys
from difflib import get_close_matches
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from umauc_lightning.errors import InputError, TrainingError
from umauc_lightning.experiments.configs import CONF_DIR, to_plain

_RESUMABLE = "Repeat the command to resume from the last whole epoch."


def train(cfg: DictConfig) -> float | None:
    """Carry out one job's config, and return its AUC."""
    from umauc_lightning.experiments.run import Invocation, run  # Keeps torch out of --help.

    job = HydraConfig.get()
    sweep = None
    if job.mode == RunMode.MULTIRUN:
        sweep = f"{job.runtime.choices.get('experiment') or 'sweep'}-{Path(job.sweep.dir).name}"
    for override in job.overrides.task:
        key = override.lstrip("+").partition("=")[0]
        if override.startswith("+") and (meant := get_close_matches(key, set(map(str, cfg)) - {key}, 1, 0.8)):
            print(f"Warning: {override} adds a key that nothing reads. Did you mean {meant[0]}?", file=sys.stderr)
    try:
        config = to_plain(cfg)
        return run(config, Invocation(list(job.overrides.task), sweep)).get(f"{config['score_on']}_auc")
    except (InputError, TrainingError) as error:
        if sweep:  # SystemExit would end the sweep, and the other cells are to go on.
            raise
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2 if isinstance(error, InputError) else 1) from None


def main() -> None:
    # Hydra takes its flag only before or after all the overrides.
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda argument: argument not in ("-m", "--multirun"))
    try:
        hydra.main(config_path=str(CONF_DIR), config_name="config", version_base="1.3")(train)()
    except KeyboardInterrupt:
        print(f"\nInterrupted. {_RESUMABLE}", file=sys.stderr)
        raise SystemExit(128 + signal.SIGINT) from None
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGTERM:
            print(f"\nTerminated. {_RESUMABLE}", file=sys.stderr)
        raise


if __name__ == "__main__":
    main()
