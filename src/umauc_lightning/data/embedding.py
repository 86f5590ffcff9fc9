"""Training on a frozen network's features, which are computed once."""

import torch
from torch import Tensor
from tqdm import tqdm

from umauc_lightning.devices import default_device
from umauc_lightning.errors import InputError
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.pretrained import Extractor, Pretrained
from umauc_lightning.networks.scorer import Scorer

_IMAGES_PER_CHUNK = 32
# A feature that hardly varies is scaled as if it had this share of the mean deviation, and not blown up into noise.
_SMALLEST_RELATIVE_SCALE = 0.1


class Embedding:
    """``rows`` holds the (N, F) standardised features of (N, H, W, 3) uint8 images."""

    def __init__(self, name: str, extractor: Extractor, images: Tensor) -> None:
        self.name, self.extractor, self.row_shape = name, extractor, tuple(images.shape[1:])
        self.mean, self.std = 255 * torch.tensor(extractor.mean), 255 * torch.tensor(extractor.std)
        features = self._extract(images)
        self.centre, deviation = features.mean(0), features.std(0)
        self.scale = deviation.clamp(min=max(1e-12, _SMALLEST_RELATIVE_SCALE * float(deviation.mean())))
        self.rows = (features - self.centre) / self.scale

    def _extract(self, images: Tensor) -> Tensor:
        device = default_device()
        network = self.extractor.network.to(device)
        try:
            parts = [
                network(((chunk - self.mean) / self.std).permute(0, 3, 1, 2).to(device)).cpu()
                for chunk in tqdm(images.split(_IMAGES_PER_CHUNK), self.name, disable=None)
            ]
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"{self.name} does not take images of shape {self.row_shape}: {error}") from error
        finally:
            network.cpu()  # Training needs the card next.
        return torch.cat(parts)

    def attach(self, top: Scorer) -> Scorer:
        """The scorer of images that a scorer of their features amounts to."""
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
        return whole.eval()
