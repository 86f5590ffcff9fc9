"""The whole network: standardisation, a backbone, the heads and their mean."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from umauc_lightning.networks.backbone import Architecture

_VALUES_PER_CHUNK = 2**19


class Scorer(nn.Module):
    """Scores raw rows: (N, H, W, C) uint8 images, or (N, D) floats that are already prepared.

    Args:
        row_shape: (H, W, C) or (D,).
        head_count: K.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture, row_shape: tuple[int, ...], head_count: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.row_shape = row_shape
        self.takes_images = len(row_shape) == 3
        input_shape = (row_shape[2], *row_shape[:2]) if self.takes_images else row_shape
        self.backbone = architecture.backbone(input_shape, **architecture.options)
        self.heads = nn.Linear(self.backbone.width, head_count)
        with torch.no_grad():
            # Heads that start alike pull the backbone the same way, so one step size suits every m.
            self.heads.weight.copy_(self.heads.weight[:1].clone())
            self.heads.bias.zero_()
        channels = row_shape[2] if self.takes_images else 1
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))
        if self.takes_images:
            self.to(memory_format=torch.channels_last)

    def fit_standardization(self, features: Tensor) -> None:
        """Take each channel's mean and deviation from the training images, and show the backbone a sample."""
        if not self.takes_images:
            return
        counts = torch.zeros(len(self.mean), 256, dtype=torch.float64)
        for chunk in features.split(self._chunk_rows):
            counts += torch.stack([torch.bincount(channel.flatten(), minlength=256) for channel in chunk.unbind(-1)])
        frequencies, levels = counts / counts.sum(1, keepdim=True), torch.arange(256, dtype=torch.float64)
        mean = frequencies @ levels
        self.mean.copy_(mean)
        self.std.copy_((frequencies @ levels.square() - mean.square()).clamp(min=1).sqrt())
        self.backbone.adapt(self.standardize(features[:: math.ceil(len(features) / self._chunk_rows)]))

    def standardize(self, raw: Tensor) -> Tensor:
        """Raw rows → the backbone's input, (N, C, H, W) in channels-last memory or (N, D)."""
        if not self.takes_images:
            return raw
        return raw.to(torch.float32, copy=True).sub_(self.mean).mul_(1 / self.std).permute(0, 3, 1, 2)

    def logits(self, x: Tensor) -> Tensor:
        """Standardised rows → (N, K) head outputs g_k, in float32 under any autocast."""
        return self.heads(self.backbone(x)).float()

    def forward(self, raw: Tensor) -> Tensor:
        """Raw rows → (N,) scores: the mean of the logits, which unlike a sigmoid cannot saturate into ties."""
        return self.logits(self.standardize(raw)).mean(1)

    def score(self, features: Tensor, rows: Tensor | None = None) -> Tensor:
        """(N,) scores on the CPU for ``features[rows]``, in evaluation mode and bounded memory."""
        scores = torch.empty(len(features if rows is None else rows))
        for logits, part in zip(self.logit_chunks(features, rows), scores.split(self._chunk_rows), strict=True):
            part.copy_(logits.mean(1))
        return scores

    @torch.no_grad()
    def logit_chunks(self, features: Tensor, rows: Tensor | None = None) -> Iterator[Tensor]:
        """Evaluation-mode logits on the CPU, a chunk of rows at a time."""
        was_training = self.training
        self.eval()
        try:
            for chunk in (features if rows is None else rows).split(self._chunk_rows):
                raw = chunk if rows is None else features[chunk]
                yield self.logits(self.standardize(raw.to(self.mean.device))).cpu()
        finally:
            self.train(was_training)

    @property
    def _chunk_rows(self) -> int:
        return min(4096, max(1, _VALUES_PER_CHUNK // math.prod(self.row_shape)))
