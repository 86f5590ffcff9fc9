"""Our training step against the bare backbone and against LibAUC.

A real run is paused every few steps for its rivals to take their turn. So a ratio to a rival
compares moments close together, which a shared machine's changing speed cannot skew.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback

from benchmarks import harness
from benchmarks.contenders import bare_step, libauc_step, public_run
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run

RESNET = "ResNet-32"
RATIOS = [
    ("ours, m=10", "bare, m=10"),
    ("ours, m=50", "bare, m=50"),
    (f"ours, {RESNET}", f"bare, {RESNET}"),
    ("LibAUC with DataLoader, m=50", "ours, m=50"),
    ("LibAUC resident, m=50", "ours, m=50"),
    ("ours, m=1000", "ours, m=10"),
    ("public classes, m=50", "bare beside them, m=50"),
    ("LibAUC resident beside them, m=50", "public classes, m=50"),
]


class Turns(Callback):
    """Times a few of the run's steps, then each rival's steps, in turn. Each starts with a warm-up."""

    def __init__(
        self, name: str, steps: int, rivals: Mapping[str, tuple[Callable, int]], samples: harness.Samples
    ) -> None:
        self.name, self.steps, self.rivals, self.samples = name, steps, rivals, samples

    def on_train_batch_end(self, trainer: Any, module: Any, outputs: Any, batch: Any, index: int) -> None:
        position = index % (self.steps + 1)
        if position == 0:
            harness.synchronize()
            self.started = time.perf_counter()
        elif position == self.steps:
            harness.synchronize()
            self.samples[self.name].append((time.perf_counter() - self.started) / self.steps)
            for name, (step, count) in self.rivals.items():
                self.samples[name].append(harness.seconds_each(step, count))


def main() -> None:
    options = harness.arguments(__doc__, rounds=4)
    samples: harness.Samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        resnet_steps = 2 if options.device == "cpu" else 32
        file = _cifar_sized_noise(Path(folder), 4 * (resnet_steps + 1) * harness.BATCH_SIZE)
        settings = {f"m={m}": (["dataset=kmnist", f"m={m}"], 20) for m in (10, 1000, 50)}
        settings[RESNET] = ["dataset=cifar10", f"dataset.file={file}"], resnet_steps
        turns = {name: _turns(name, *setting, options.device, samples) for name, setting in settings.items()}
        plan = plan_run(plain_config(settings["m=50"][0]))
        rivals = {
            "bare beside them, m=50": (bare_step(plan, options.device), 20),
            "LibAUC resident beside them, m=50": (libauc_step(plan, options.device, loader=False), 5),
        }
        for _ in range(options.rounds):
            public_run(plan, options.device, [Turns("public classes, m=50", 20, rivals, samples)])
            for name, (overrides, _) in settings.items():
                harness.our_run([*overrides, "epochs=1", *options.overrides], [turns[name]])
    milliseconds = {name: harness.spread([1000 * value for value in values]) for name, values in samples.items()}
    ratios = {f"{top} ÷ {bottom}": harness.ratio(samples, top, bottom) for top, bottom in RATIOS}
    harness.print_spreads(milliseconds | ratios)
    name = "step_compiled" if harness.setting(options, "compile") == "true" else "step"
    harness.save(name, options, {"overrides": options.overrides, "milliseconds": milliseconds, "ratios": ratios})


def _turns(name: str, overrides: list[str], steps: int, device: str, samples: harness.Samples) -> Turns:
    plan = plan_run(plain_config(overrides))
    rivals = {} if name == "m=1000" else {f"bare, {name}": (bare_step(plan, device), steps)}
    if name == "m=50":
        rivals["LibAUC resident, m=50"] = libauc_step(plan, device, loader=False), 5
        rivals["LibAUC with DataLoader, m=50"] = libauc_step(plan, device, loader=True), 3
    return Turns(f"ours, {name}", steps, rivals, samples)


def _cifar_sized_noise(folder: Path, rows: int) -> Path:
    images = np.random.default_rng(0).integers(256, size=(rows, 32, 32, 3), dtype=np.uint8)
    classes = np.arange(rows) % 10
    np.savez(folder / "noise.npz", x_train=images, y_train=classes, x_test=images[:20], y_test=classes[:20])
    return folder / "noise.npz"


if __name__ == "__main__":
    main()
