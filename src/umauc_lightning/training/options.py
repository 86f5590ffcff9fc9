"""How to train, and on what."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from umauc_lightning.errors import InputError, require_integer, require_number
from umauc_lightning.methods.base import Method
from umauc_lightning.training.selection import FinalEpoch, Rule


@dataclass(frozen=True)
class Recipe:
    """The settings that every method takes.

    Attributes:
        batch_size: rows in a step, over all devices together.
        augment: maps a batch of standardised images to another.
        average: keep an exponential average of the weights over about this many epochs, and
            score with it. 0 is off.
    """

    epochs: int
    batch_size: int = 256
    seed: int = 0
    augment: Callable[[Tensor], Tensor] | None = None
    average: float = 0.0
    selection: Rule = field(default_factory=FinalEpoch)

    def __post_init__(self) -> None:
        require_integer("epochs", self.epochs, 1)
        require_integer("batch_size", self.batch_size, 2)
        require_integer("seed", self.seed, 0)
        require_number("average", self.average, "[0, inf)")


@dataclass(frozen=True)
class Hardware:
    """Where training runs.

    Attributes:
        accelerator: ``auto`` (CUDA where there is one), ``cpu`` or ``cuda``.
        devices: processes for DistributedDataParallel.
        precision: ``float32`` or ``bf16``. Weights, a, b and α are float32 under both.
        threads: CPU threads; by default, torch's choice.
    """

    accelerator: str = "auto"
    devices: int = 1
    precision: str = "float32"
    compile: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        require_integer("devices", self.devices, 1)
        if self.threads is not None:
            require_integer("threads", self.threads, 1)
        if self.accelerator not in ("auto", "cpu", "cuda"):
            raise InputError(f"accelerator must be auto, cpu or cuda; got {self.accelerator!r}.")
        if self.precision not in ("float32", "bf16"):
            raise InputError(f"precision must be float32 or bf16; got {self.precision!r}.")
        if not isinstance(self.compile, bool):
            raise InputError(f"compile must be true or false; got {self.compile!r}.")

    @property
    def uses_cuda(self) -> bool:
        return self.accelerator == "cuda" or (self.accelerator == "auto" and torch.cuda.is_available())

    def check(self, method: Method, recipe: Recipe) -> None:
        """Refuse what cannot work on this machine."""
        if self.uses_cuda and self.devices > (found := torch.cuda.device_count()):
            raise InputError(f"devices={self.devices} on CUDA needs that many GPUs; this machine shows {found}.")
        if self.precision != "float32" and method.needs_float32:
            raise InputError(f"{type(method).__name__} needs precision=float32: bf16 rounds its perturbation to zero.")
        if recipe.batch_size < (least := 2 * self.devices * (method.bags_per_step or 1)):
            raise InputError(f"batch_size must be at least {least} here, so that each device gets two rows of a bag.")
