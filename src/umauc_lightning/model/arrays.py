"""Arrays of floats as a scorer's rows: vectors, or images with their channels last."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from umauc_lightning.core.stores import MOST_CHANNELS, as_tensor
from umauc_lightning.errors import InputError


def as_rows(samples: Tensor, what: str) -> Tensor:
    """(N, D) float32 vectors, or (N, H, W, C) images in uint8 or float32, from any usual layout."""
    if samples.ndim == 3:
        samples = samples.unsqueeze(3)
    elif samples.ndim == 4 and samples.shape[1] <= MOST_CHANNELS < samples.shape[3]:
        samples = samples.permute(0, 2, 3, 1).contiguous()
    is_image = samples.ndim == 4 and samples.shape[3] <= MOST_CHANNELS
    if not (is_image or samples.ndim == 2) or 0 in samples.shape[1:]:
        raise InputError(
            f"{what} must be N×D, N×H×W, or images with up to {MOST_CHANNELS} channels first or last; got shape "
            f"{tuple(samples.shape)}."
        )
    if is_image and samples.dtype == torch.uint8:
        return samples
    if not (samples := samples.float()).isfinite().all():
        raise InputError(f"{what} must be finite. Fill in what is missing, or use a table.")
    return samples


@dataclass(frozen=True)
class ArrayEncoder:
    """Floats of one ``shape``. Vectors are standardised, where there is a ``centre`` and a ``scale``."""

    shape: Sequence[int]
    centre: Sequence[float] | None = None
    scale: Sequence[float] | None = None

    @classmethod
    def standardizing(cls, vectors: Tensor) -> "ArrayEncoder":
        deviation, mean = torch.std_mean(vectors, 0)
        return cls(tuple(vectors.shape[1:]), mean.tolist(), deviation.where(deviation > 0, 1).tolist())

    def encode(self, x: Any) -> Tensor:
        rows = as_rows(as_tensor(np.asarray(x)), "The samples").float()
        if rows.shape[1:] != tuple(self.shape):
            raise InputError(f"The model takes samples of N×{'×'.join(map(str, self.shape))}; got {np.shape(x)}.")
        return rows if self.centre is None else (rows - torch.tensor(self.centre)) / torch.tensor(self.scale)

    def example_row(self) -> Tensor:
        return self.encode(np.zeros((1, *self.shape)))

    def to_json(self) -> dict[str, Any]:
        return {"kind": "array", **asdict(self)}

    def write_files(self, folder: Path) -> None:
        pass
