"""What a backbone is, and how a saved model names one."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from torch import Tensor, nn

from umauc_lightning.errors import InputError
from umauc_lightning.migrations.backbones import all_options


class Backbone(nn.Module):
    """Maps standardised rows, (N, C, H, W) or (N, D), to (N, width) features.

    A subclass is built as ``Subclass(input_shape, **options)``, where ``input_shape`` is (C, H, W)
    or (D,) and the options are JSON values. It sets ``width``. A table's categories reach it as one-hot columns.
    Loading a model imports nothing that its file names, so import your module before you call ``load``.

    Example:
        >>> import torch
        >>> class OneLayer(Backbone):
        ...     def __init__(self, input_shape, width=32):
        ...         super().__init__()
        ...         self.width, self.layer = width, nn.Linear(input_shape[0], width)
        ...
        ...     def forward(self, x):
        ...         return self.layer(x).relu()
        >>> OneLayer((5,))(torch.randn(8, 5)).shape
        torch.Size([8, 32])
    """

    width: int
    pixel_statistics: tuple[Tensor, Tensor] | None = None  # A pretrained one's means and deviations.

    def expand_rows(self, rows: Tensor) -> Tensor:
        """A table's (N, D) rows → the input of ``forward``, which a method may perturb."""
        return rows

    def adapt(self, images: Tensor) -> None:
        """Take what statistics the network needs from a sample of standardised training images."""


@dataclass(frozen=True)
class Architecture:
    """A backbone class with its options: enough to build it again."""

    backbone: type[Backbone]
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.backbone, type) and issubclass(self.backbone, Backbone)):
            raise InputError(f"{self.backbone!r} is not a subclass of umauc_lightning.networks.backbone.Backbone.")

    def to_json(self) -> dict[str, Any]:
        return {"class": f"{self.backbone.__module__}.{self.backbone.__name__}", "options": dict(self.options)}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Architecture":
        """Find the class without importing anything foreign that a file names."""
        module_name, _, class_name = content["class"].rpartition(".")
        if module_name.rpartition(".")[0] == __package__:
            import_module(module_name)
        if module_name not in sys.modules:
            raise InputError(
                f"This model uses the backbone {content['class']}. Loading runs no code that a file names: "
                f"if you trust it, `import {module_name}` before you load the model."
            )
        return cls(vars(sys.modules[module_name])[class_name], all_options(content))


def image_channels(input_shape: tuple[int, ...], backbone_name: str) -> int:
    if len(input_shape) != 3:
        raise InputError(f"{backbone_name} takes images, but the rows have shape {input_shape}.")
    return input_shape[0]
