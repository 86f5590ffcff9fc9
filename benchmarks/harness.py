"""Interleaved, repeated measurement, saved with the hardware."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from umauc_lightning.files import write_json
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.records.folder import find_runs, versions
from umauc_lightning.research.run import run

BATCH_SIZE = 256
UMAUC = ("-c", "from umauc_lightning.cli.main import main; main()")
# A child's peak memory starts from its parent's, and this process has imported torch. So a small one stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
Samples = dict[str, list[float]]


def arguments(description: str | None, rounds: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    parser.add_argument("overrides", nargs="*", help="settings for our runs, such as compile=true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    options.overrides.append(f"accelerator={options.device}")
    return options


def setting(options: argparse.Namespace, name: str) -> str | None:
    """The value of ``name=…`` on the command line."""
    return dict(override.split("=", 1) for override in options.overrides).get(name)


def our_run(overrides: Sequence[str], callbacks: Sequence[Any] = ()) -> tuple[dict[str, Any], list[dict[str, float]]]:
    """The record and the metrics of a run on the path that the command takes, with its default logging."""
    with tempfile.TemporaryDirectory() as folder:
        config = plain_config([*overrides, f"output_dir={folder}", f"batch_size={BATCH_SIZE}"])
        record = run(config, callbacks=callbacks)
        return record, find_runs(Path(folder))[0].read_metrics()


def our_epoch_seconds(overrides: Sequence[str]) -> float:
    # Compiling, and cuDNN's search for kernels, happen in the first epoch.
    warm_up = "compile=true" in overrides or "accelerator=cuda" in overrides
    return our_run([*overrides, f"epochs={1 + warm_up}"])[1][-1]["train_seconds"]


def measure_python(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a whole Python process."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, *arguments]
    seconds, kilobytes = subprocess.check_output(command, env=environment).split()
    return float(seconds), int(kilobytes) * 1024 / 1e9


def seconds_each(step: Callable[[], object], count: int) -> float:
    step()
    synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    synchronize()
    return (time.perf_counter() - start) / count


def synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int) -> Samples:
    """Every contender once a round, in alternating order, so that drift hits all alike."""
    samples: Samples = {name: [] for name in contenders}
    for index in range(rounds):
        for name in list(contenders)[:: -1 if index % 2 else 1]:
            samples[name].append(contenders[name]())
    return samples


def spread(values: Sequence[float]) -> dict[str, float]:
    """The median and the quartiles."""
    return dict(zip(("low", "median", "high"), np.quantile(values, [0.25, 0.5, 0.75]).tolist(), strict=True))


def ratio(samples: Samples, top: str, bottom: str) -> dict[str, float]:
    """Of each turn's own ratio."""
    return spread([a / b for a, b in zip(samples[top], samples[bottom], strict=True)])


def save(name: str, options: argparse.Namespace, content: Mapping[str, Any]) -> None:
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    models = [line.partition(":")[2].strip() for line in cpu_info if line.startswith("model name")]
    hardware = {
        "cpu": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "threads": options.threads,
        "gpu": torch.cuda.get_device_name() if options.device == "cuda" else None,
    }
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / f"{name}-{options.device}.json"
    write_json(path, {"hardware": hardware, "versions": versions(), "rounds": options.rounds, **content})
    print(f"Saved {path}")


def print_spreads(spreads: Mapping[str, Mapping[str, float]]) -> None:
    for name, values in spreads.items():
        print(f"{name:55} {values['median']:9.3f}  ({values['low']:.3f} to {values['high']:.3f})")
