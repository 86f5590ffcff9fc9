"""The whole network: a backbone, the heads and their mean."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from umauc_lightning.core.stores import Store, as_store
from umauc_lightning.errors import InputError
from umauc_lightning.networks.backbone import Architecture, Backbone

_VALUES_IN_CACHE, _MOST_VALUES_PER_PASS = 2**19, 2**23
_FULL_BATCH, _MOST_ROWS_PER_PASS = 32, 4096


class HeadedNetwork(nn.Module):
    """Any module that gives (N, width) features, under K linear heads. It takes its input as it comes.

    Attributes:
        multiclass: each head is a class's, under a softmax.
    """

    multiclass = False

    def __init__(self, backbone: nn.Module, width: int, head_count: int = 1) -> None:
        super().__init__()
        self.backbone = backbone
        self.heads = nn.Linear(width, 1)
        nn.init.zeros_(self.heads.bias)
        self.set_head_count(head_count)

    def set_head_count(self, count: int) -> None:
        """If there is another number of heads, replace them by copies of their mean, which keeps the score.

        Heads that start alike pull the backbone the same way, so one learning rate suits every m.
        """
        if count != self.heads.out_features:
            self.heads.weight = nn.Parameter(self.heads.weight.detach().mean(0).repeat(count, 1))
            self.heads.bias = nn.Parameter(self.heads.bias.detach().mean().repeat(count))
            self.heads.out_features = count

    def standardize(self, raw: Tensor) -> Tensor:
        """Raw rows → the backbone's input."""
        return raw

    def logits(self, x: Tensor) -> Tensor:
        """Standardised rows → (N, K) head outputs g_k, in float32 under any autocast."""
        features = self.backbone(x)
        if not isinstance(features, Tensor) or features.shape[1:] != (self.heads.in_features,):
            given = f"shape {tuple(features.shape)}" if isinstance(features, Tensor) else type(features).__name__
            raise InputError(f"The backbone must give (N, {self.heads.in_features}) features, but gives {given}.")
        return self.heads(features).float()

    def forward(self, raw: Tensor) -> Tensor:
        """Raw rows → scores."""
        return self.scores_of(self.logits(self.standardize(raw)))

    def scores_of(self, logits: Tensor) -> Tensor:
        """The (N,) mean of the logits, or each class's (N, C) log odds. Probabilities would saturate into ties."""
        if not self.multiclass:
            return logits.mean(1)
        log_chances, likeliest = logits.log_softmax(1), logits.argmax(1, keepdim=True)
        others = log_chances.scatter(1, likeliest, -math.inf)
        return log_chances - (-others.exp()).log1p().scatter(1, likeliest, others.logsumexp(1, keepdim=True))

    def score(self, features: Store | Tensor, rows: Tensor | None = None) -> Tensor:
        """Scores on the CPU for the ``rows`` of ``features``, in evaluation mode and bounded memory."""
        store = as_store(features)
        rows = torch.arange(len(store)) if rows is None else rows
        device = self.heads.weight.device
        shape = (len(rows), self.heads.out_features) if self.multiclass else (len(rows),)
        scores, size = torch.empty(shape), _rows_per_pass(store.row_shape, device)
        with torch.no_grad(), evaluating(self):
            for chunk, part in zip(store.stream(rows.split(size)), scores.split(size), strict=True):
                part.copy_(self(chunk.to(device)))
        return scores


class Scorer(HeadedNetwork):
    """A network that a model folder can describe, for (N, H, W, C) images or (N, D) prepared floats.

    Args:
        row_shape: (H, W, C) or (D,).
        head_count: K.
    """

    backbone: Backbone
    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture, row_shape: tuple[int, ...], head_count: int = 1) -> None:
        takes_images = len(row_shape) == 3
        input_shape = (row_shape[2], *row_shape[:2]) if takes_images else row_shape
        backbone = architecture.backbone(input_shape, **architecture.options)
        super().__init__(backbone, backbone.width, head_count)
        self.architecture, self.row_shape, self.takes_images = architecture, row_shape, takes_images
        channels = row_shape[2] if takes_images else 1
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))
        if takes_images:
            self.to(memory_format=torch.channels_last)

    def fit_standardization(self, features: Store | Tensor) -> None:
        """Take each channel's mean and deviation from the training images, and show the backbone a sample."""
        if not self.takes_images:
            return
        images, size = as_store(features), _rows_within(_VALUES_IN_CACHE, self.row_shape)
        everyone = torch.arange(len(images))
        mean, std = self.backbone.pixel_statistics or _channel_statistics(images.stream(everyone.split(size)))
        self.mean.copy_(mean)
        self.std.copy_(std)
        self.backbone.adapt(self.standardize(images.take(everyone[:: math.ceil(len(images) / size)])))

    def standardize(self, raw: Tensor) -> Tensor:
        """Raw rows → the backbone's input, (N, C, H, W) in channels-last memory or (N, D)."""
        if not self.takes_images:
            return self.backbone.expand_rows(raw)
        return raw.to(torch.float32, copy=True).sub_(self.mean).mul_(1 / self.std).permute(0, 3, 1, 2)


class WeightAverage:
    """Keeps ``averaged`` at an exponential average of ``live`` over about ``window`` steps."""

    def __init__(self, averaged: nn.Module, live: nn.Module, window: float) -> None:
        self.averaged, self.live, self.window = _float_state(averaged), _float_state(live), window

    def update(self, step: int) -> None:
        window = min(self.window, step / 4)  # A window that grows with the run forgets the untrained start.
        torch._foreach_lerp_(self.averaged, self.live, 1 / (1 + window))


def _float_state(network: nn.Module) -> list[Tensor]:
    values = network.state_dict().values()
    return [value for value in values if isinstance(value, Tensor) and value.is_floating_point()]


def _channel_statistics(chunks: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The (C,) means and deviations of (n, H, W, C) images. A channel that hardly varies is not blown up."""
    count, sums, least_variance = 0, torch.zeros(2, 1, dtype=torch.float64), 1.0
    for chunk in chunks:
        pixels = chunk.flatten(0, 2).double()
        count, sums = count + len(pixels), sums + torch.stack([pixels.sum(0), pixels.square().sum(0)])
        least_variance = 1e-12 if chunk.is_floating_point() else 1.0
    mean, mean_square = sums / count
    return mean, (mean_square - mean.square()).clamp(min=least_variance).sqrt()


def _rows_per_pass(row_shape: tuple[int, ...], device: torch.device) -> int:
    """A GPU wants many rows. A CPU wants what its cache holds, but large images still go in batches."""
    most = _rows_within(_MOST_VALUES_PER_PASS, row_shape)
    return most if device.type == "cuda" else min(most, max(_FULL_BATCH, _rows_within(_VALUES_IN_CACHE, row_shape)))


def _rows_within(values: int, row_shape: tuple[int, ...]) -> int:
    return min(_MOST_ROWS_PER_PASS, max(1, values // math.prod(row_shape)))


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Evaluation mode for a while. Each layer gets its own mode back, so one that the user froze stays frozen."""
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    try:
        yield
    finally:
        for layer, training in modes.items():
            layer.training = training
