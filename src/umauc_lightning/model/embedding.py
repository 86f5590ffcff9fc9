"""Training on a frozen network's features, which are computed once."""

import torch
from torch import Tensor
from tqdm import tqdm

from umauc_lightning.core.stores import Store
from umauc_lightning.errors import InputError
from umauc_lightning.model.additive import Additive
from umauc_lightning.model.images import FormattedImages, resized
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.devices import on_device
from umauc_lightning.networks.pretrained import Extractor, Pretrained
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.networks.table import TableNetwork

_IMAGES_PER_CHUNK = 32
# A feature that hardly varies is scaled as if it had this share of the mean deviation, and not blown up into noise.
_SMALLEST_RELATIVE_SCALE = 0.1


def as_input_of(extractor: Extractor, images: Store, side: int | None = None) -> FormattedImages:
    """Cropped and resized as the images were that the network learnt from, but to ``side`` if that is given."""
    return resized(images, side or extractor.side, 3, extractor.crop, extractor.interpolation)


class Embedding:
    """``rows`` holds the (N, F) standardised features of (N, H, W, 3) uint8 images, which pass by in a stream."""

    def __init__(self, name: str, extractor: Extractor, images: Store, device: torch.device) -> None:
        self.name, self.extractor, self.row_shape, self.device = name, extractor, images.row_shape, device
        self.mean, self.std = extractor.pixel_statistics
        features = self._extract(images)
        self.centre, deviation = features.mean(0), features.std(0)
        self.scale = deviation.clamp(min=max(1e-12, _SMALLEST_RELATIVE_SCALE * float(deviation.mean())))
        self.rows = features.sub_(self.centre).div_(self.scale)

    def embed(self, images: Store) -> Tensor:
        """The rows of other images."""
        return self._extract(images).sub_(self.centre).div_(self.scale)

    @torch.no_grad()
    def _extract(self, images: Store) -> Tensor:
        network, mean, std = self.extractor.network, self.mean.to(self.device), self.std.to(self.device)
        chunks, features = torch.arange(len(images)).split(_IMAGES_PER_CHUNK), torch.empty(0)
        try:
            with on_device(network, self.device):
                for rows, pixels in zip(tqdm(chunks, self.name, disable=None), images.stream(chunks), strict=True):
                    part = network(((pixels.to(self.device) - mean) / std).permute(0, 3, 1, 2)).cpu()
                    # One block: small ones between the large that come and go would keep the heap from shrinking.
                    features = features if len(features) else part.new_empty(len(images), part.shape[1])
                    features[rows] = part
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{self.name} does not take images of shape {self.row_shape}: {error}") from error
        return features

    def attach(self, top: Scorer | None, additive: Additive | None) -> tuple[Scorer, Additive | None]:
        """The same model of images, for one of their features. With no network on ``top``, the sum becomes one."""
        if top is None:
            assert additive is not None
            top, additive = _as_network(additive), None
        options = {"name": self.name, "features": self.rows.shape[1], "top": dict(top.architecture.options)}
        with torch.random.fork_rng(devices=[]):
            whole = Scorer(Architecture(Pretrained, options), self.row_shape, top.heads.out_features)
        state = {"mean": self.mean, "std": self.std, "backbone.centre": self.centre, "backbone.scale": self.scale}
        for prefix, part in (
            ("backbone.extractor.", self.extractor.network),
            ("backbone.top.", top.backbone),
            ("heads.", top.heads),
        ):
            state |= part.state_dict(prefix=prefix)
        whole.load_state_dict(state)
        whole.multiclass = top.multiclass
        return whole.eval(), additive


def _as_network(linear: Additive) -> Scorer:
    with torch.random.fork_rng(devices=[]):
        network = Scorer(Architecture(TableNetwork), linear.coefficients.shape)
    network.heads.load_state_dict(
        {"weight": torch.tensor(linear.coefficients[None]), "bias": torch.tensor([linear.intercept])}
    )
    return network
