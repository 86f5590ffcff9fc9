"""Pretrained torchvision and timm networks."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from umauc_lightning.errors import InputError
from umauc_lightning.networks.backbone import Backbone
from umauc_lightning.networks.table import TableNetwork

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225), "input_size": (3, 224, 224)}
_TIMM_DEFAULTS = {"crop_pct": 0.875, "interpolation": "bicubic"}


@dataclass(frozen=True)
class Extractor:
    """A network with no classifier, and the input that it was trained on: pixels in [0, 1], standardised.

    Attributes:
        crop: the share of an image's shorter side that is kept, about its centre.
    """

    network: nn.Module
    mean: tuple[float, ...]
    std: tuple[float, ...]
    side: int
    crop: float
    interpolation: str

    @property
    def pixel_statistics(self) -> tuple[Tensor, Tensor]:
        """``mean`` and ``std`` for pixels from 0 to 255."""
        return 255 * torch.tensor(self.mean), 255 * torch.tensor(self.std)


def build_extractor(name: str, download: bool = False, weights: Path | None = None) -> Extractor:
    """``name`` is ``torchvision:MODEL`` or ``timm:MODEL``. Only the libraries' own models are built."""
    library, _, model = name.partition(":")
    if library not in ("torchvision", "timm"):
        raise InputError(f"The backbone must be torchvision:MODEL or timm:MODEL, such as timm:resnet18; got {name!r}.")
    try:
        network, config = (_from_timm if library == "timm" else _from_torchvision)(model, download and weights is None)
    except ImportError as error:
        raise InputError(f"The backbone {name} needs a package: pip install {library}") from error
    except InputError:
        raise
    except Exception as error:  # Each hub client has errors of its own.
        raise InputError(f"Could not get {name} ({error}). Offline, name a file of its weights.") from error
    with_classifier = set(network.state_dict())
    _remove_classifier(network)
    if weights is not None:
        _load_weights(network, weights, name, unused=with_classifier - set(network.state_dict()))
    return Extractor(
        network=network.eval().requires_grad_(False),
        mean=config["mean"],
        std=config["std"],
        side=config["input_size"][1],
        crop=min(1.0, config["crop_pct"]),
        interpolation=config["interpolation"],
    )


def _from_timm(model: str, download: bool) -> tuple[nn.Module, Mapping[str, Any]]:
    import timm

    if ":" in model or not timm.is_model(model):
        raise InputError(f"timm has no model called {model!r}.")
    network: Any = timm.create_model(model, pretrained=download)
    return network, _IMAGENET | _TIMM_DEFAULTS | network.pretrained_cfg


def _from_torchvision(model: str, download: bool) -> tuple[nn.Module, Mapping[str, Any]]:
    from torchvision import models

    if model not in models.list_models(module=models):
        raise InputError(f"torchvision has no classification model called {model!r}.")
    if model in ("googlenet", "inception_v3"):  # Their layers depend on whether weights are asked for.
        raise InputError(f"torchvision's {model} cannot be rebuilt from a saved model. Try torchvision:resnet18.")
    weights: Any = models.get_model_weights(model)["DEFAULT"]
    preset = weights.transforms()
    config = {"mean": tuple(preset.mean), "std": tuple(preset.std), "input_size": (3, preset.crop_size[0])}
    config |= {"crop_pct": preset.crop_size[0] / preset.resize_size[0], "interpolation": preset.interpolation.value}
    return models.get_model(model, weights=weights if download else None), config


def _load_weights(network: nn.Module, path: Path, name: str, unused: set[str]) -> None:
    """The ``unused`` weights are a classifier's, which may have had any number of classes."""
    if not path.is_file():
        raise InputError(f"The file of weights {path} does not exist.")
    problem = f"{path} does not hold a state dict of {name}"
    try:
        is_safetensors = path.suffix == ".safetensors"
        state: Any = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        state = {key: value for key, value in state.get("state_dict", state).items() if key not in unused}
    except Exception as error:  # Whatever is wrong with the file, the advice is the same.
        raise InputError(f"{problem}. Save one with torch.save(network.state_dict(), FILE).") from error
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(f"{problem}: {textwrap.shorten(str(error).partition(':')[2], 150)}") from error


def _remove_classifier(network: Any) -> None:
    if hasattr(network, "reset_classifier"):
        network.reset_classifier(0)
    elif linear := [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)]:
        network.set_submodule(linear[-1], nn.Identity())


class Pretrained(Backbone):
    """The extractor's features, standardised, then a `TableNetwork` built with the options ``top``."""

    centre: Tensor
    scale: Tensor

    def __init__(self, input_shape: tuple[int, ...], name: str, features: int, top: Mapping[str, Any]) -> None:
        super().__init__()
        self.extractor = build_extractor(name).network
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.top = TableNetwork((features,), **top)
        self.width = self.top.width

    def forward(self, x: Tensor) -> Tensor:
        return self.top((self.extractor(x) - self.centre) / self.scale)


class Timm(Backbone):
    """``backbone=timm``: a pretrained network that is fine-tuned. A run trains a ``frozen`` one as `Pretrained`.

    Args:
        weights: a file, in place of a download.
        image_size: the side that images are brought to; by default, the network's own.
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        model: str = "resnet18",
        frozen: bool = True,
        weights: str | None = None,
        image_size: int | None = None,
    ) -> None:
        super().__init__()
        self.name, self.weights = f"timm:{model}", None if weights is None else Path(weights).expanduser()
        extractor = build_extractor(self.name)
        self.network, self.pixel_statistics = extractor.network, extractor.pixel_statistics
        try:
            self.width = self.network(torch.zeros(2, *input_shape)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{self.name} does not take images of shape {input_shape}: {error}") from error
        self.network.train().requires_grad_(True)

    def adapt(self, images: Tensor) -> None:
        """Only training gets the pretrained weights. A saved model has its own."""
        with torch.random.fork_rng(devices=[]):
            pretrained = build_extractor(self.name, download=True, weights=self.weights)
        self.network.load_state_dict(pretrained.network.state_dict())

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)
