"""``python -m umauc_lightning.train``: one run, or a sweep with ``--multirun``."""

import signal
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from umauc_lightning.errors import AlreadyRunningError, InputError, TrainingError
from umauc_lightning.files import exiting_on_sigterm
from umauc_lightning.research.configs import CONF_DIR, to_plain
from umauc_lightning.research.launchers import claim_gpu, gpu_count, wait_for_suspended_jobs

_RESUMABLE = "Repeat the command to resume from the last whole epoch."


def train(cfg: DictConfig) -> float | None:
    """Carry out one job's config, and return its AUC."""
    job = HydraConfig.get()
    if job.mode != RunMode.MULTIRUN:
        try:
            return _carry_out(cfg, sweep=None)
        except (InputError, TrainingError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(2 if isinstance(error, InputError) else 1) from None
    try:  # Other errors go to the sweeper as they are: SystemExit would end the sweep.
        return _carry_out(cfg, sweep=f"{job.runtime.choices.get('experiment') or 'sweep'}-{Path(job.sweep.dir).name}")
    except AlreadyRunningError as error:
        print(f"Skipped. {error}")
        return None


def _carry_out(cfg: DictConfig, sweep: str | None) -> float | None:
    from umauc_lightning.research.run import run  # Keeps torch out of --help.

    job, config = HydraConfig.get(), to_plain(cfg)
    if config["skip_runs_in"] is not None and sweep is None:
        raise InputError("skip_runs_in is for sweeps. Add --multirun.")
    gpu = 0
    if sweep and job.runtime.choices["hydra/launcher"] == "joblib":
        gpu = claim_gpu(Path(job.sweep.dir), gpu_count(config["accelerator"]))
    return run(config, list(job.overrides.task), sweep, gpu).get(f"{config['score_on']}_auc")


def main() -> None:
    # Hydra takes its flag only before or after all the overrides.
    sys.argv[1:] = sorted(sys.argv[1:], key=lambda argument: argument not in ("-m", "--multirun"))
    wait_for_suspended_jobs()
    try:
        with exiting_on_sigterm():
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
