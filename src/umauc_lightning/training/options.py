"""How to train, and on what."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal

import torch
from torch import Tensor

from umauc_lightning.core.settings import Count, NonNegative, checked
from umauc_lightning.core.stores import Store
from umauc_lightning.errors import InputError, require_seed
from umauc_lightning.methods.base import Method
from umauc_lightning.networks.devices import training_device, why_unusable
from umauc_lightning.training.selection import FinalEpoch, Rule


@dataclass(frozen=True)
class Processes:
    """With the starter ``lightning``, rank 0 runs the command again for each further device of its node."""

    starter: Literal["lightning", "torchrun", "srun"] = "lightning"
    nodes: int = 1
    rank: int = 0
    local_rank: int = 0


def find_processes(devices: int, nodes: int | None) -> Processes:
    """``devices`` is for each node. Where ``nodes`` is None, it is taken from whoever started the processes."""
    if devices == 1 and (nodes or 1) == 1:
        return Processes()  # Several tasks may each have a run of their own.
    if "TORCHELASTIC_RUN_ID" in os.environ:
        tasks = _number("WORLD_SIZE")
        found = Processes("torchrun", tasks // _number("LOCAL_WORLD_SIZE"), _number("RANK"), _number("LOCAL_RANK"))
    elif _number("SLURM_STEP_NUM_TASKS") > 1 and "SLURM_PTY_PORT" not in os.environ:
        # An allocation has SLURM_NTASKS too, where no other task runs: in a batch script, or an interactive shell.
        tasks = _number("SLURM_STEP_NUM_TASKS")
        found = Processes("srun", _number("SLURM_STEP_NUM_NODES"), _number("SLURM_PROCID"), _number("SLURM_LOCALID"))
    else:
        return _started_by_lightning(devices, nodes or 1)
    if tasks != devices * found.nodes or nodes not in (None, found.nodes):
        raise InputError(
            f"{found.starter} started {tasks} processes on {found.nodes} node(s), but the run asks for "
            f"devices={devices} on each of {nodes or found.nodes}. Start one process for each device."
        )
    return found


def _started_by_lightning(devices: int, nodes: int) -> Processes:
    if nodes > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= set(os.environ):
        raise InputError(f"trainer.num_nodes={nodes} needs a process on each node: start it with srun or torchrun.")
    node = _number("NODE_RANK") if nodes > 1 else 0
    return Processes("lightning", nodes, node * devices + _number("LOCAL_RANK"), _number("LOCAL_RANK"))


def _number(variable: str) -> int:
    return int(os.environ.get(variable, 0))


@checked()
@dataclass(frozen=True)
class Recipe:
    """The settings that every method takes.

    Attributes:
        batch_size: rows in a step, over all devices together.
        augment: maps a batch of standardised images to another.
        average: keep an exponential average of the weights over about this many epochs, and
            score with it. 0 is off.
    """

    epochs: Count
    batch_size: Annotated[int, 2] = 256
    seed: int = 0
    augment: Callable[[Tensor], Tensor] | None = None
    average: NonNegative = 0.0
    selection: Rule = field(default_factory=FinalEpoch)

    def __post_init__(self) -> None:
        require_seed(self.seed)

    def check(self, samples: Store) -> None:
        if self.augment is not None and samples.kind != "images":
            raise InputError("Augmentation is for images, and these rows are not images. Pass augment=none.")


@checked()
@dataclass(frozen=True)
class Hardware:
    """Where training runs.

    Attributes:
        accelerator: ``auto`` (CUDA where a GPU works), ``cpu`` or ``cuda``.
        devices: processes on each node, for DistributedDataParallel.
        precision: ``float32`` or ``bf16``. Weights, a, b and α are float32 under both.
        threads: CPU threads; by default, torch's choice.
        num_nodes: by default, as many as srun or torchrun used.
        gpu: which GPU a single process takes.
    """

    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: Count = 1
    precision: Literal["float32", "bf16"] = "float32"
    compile: bool = False
    threads: Count | None = None
    num_nodes: Count | None = None
    gpu: int = 0

    @cached_property
    def processes(self) -> Processes:
        return find_processes(self.devices, self.num_nodes)

    @property
    def world_size(self) -> int:
        return self.devices * self.processes.nodes

    @cached_property
    def device(self) -> torch.device:
        """This process's device."""
        if self.accelerator == "cpu":
            return torch.device("cpu")
        found = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if self.devices > max(1, found) and (found or self.accelerator == "cuda"):
            raise InputError(f"devices={self.devices} on CUDA needs that many GPUs; this process sees {found}.")
        gpu = self.gpu + self.processes.local_rank
        if self.accelerator == "auto":
            return training_device(gpu)
        if reason := why_unusable(gpu):
            raise InputError(f"accelerator=cuda needs one of this machine's GPUs, but {reason}.")
        return torch.device("cuda", gpu)

    def check(self, method: Method, recipe: Recipe) -> None:
        """Refuse what cannot work on this machine."""
        if self.precision != "float32" and method.needs_float32:
            raise InputError(f"{type(method).__name__} needs precision=float32: bf16 rounds its perturbation to zero.")
        wants_gpu_bf16 = self.device.type == "cuda" and self.precision == "bf16"
        if wants_gpu_bf16 and not torch.cuda.is_bf16_supported(including_emulation=False):
            raise InputError("This GPU has no bf16. Use precision=float32.")
        if recipe.batch_size < (least := 2 * self.world_size * (method.bags_per_step or 1)):
            raise InputError(f"batch_size must be at least {least} here, so that each device gets two rows of a bag.")
