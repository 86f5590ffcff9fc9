"""``backbone=timm``: the network's own preprocessing, and for a frozen one, features that are computed once."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from umauc_lightning.core.settings import require_setting
from umauc_lightning.core.stores import Selection, Store, TensorStore, as_store
from umauc_lightning.model.embedding import Embedding, as_input_of
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.pretrained import Extractor, build_extractor
from umauc_lightning.networks.table import TableNetwork
from umauc_lightning.simulation.sampling import Simulation
from umauc_lightning.tables.limits import require_image_size

TOP = Architecture(TableNetwork, {"depth": 2})  # What is trained over a frozen network.


@dataclass(frozen=True)
class Pretraining:
    name: str
    extractor: Extractor
    frozen: bool
    image_size: int | None

    @classmethod
    def of(cls, model: str, frozen: bool, weights: str | None, image_size: int | None) -> "Pretraining":
        require_setting("backbone.frozen", frozen, bool)
        require_image_size("backbone.image_size", image_size)
        name, file = f"timm:{model}", None if weights is None else Path(weights).expanduser()
        with torch.random.fork_rng(devices=[]):
            return cls(name, build_extractor(name, download=True, weights=file), frozen, image_size)

    def as_input(self, images: Store) -> Store:
        return as_input_of(self.extractor, images, self.image_size)

    def embedded(self, simulation: Simulation, device: torch.device) -> tuple[Simulation, Embedding]:
        """The same bags of features. Images that are in no bag are passed over."""
        used, source = simulation.drawn.source.unique(return_inverse=True)
        embedding = Embedding(self.name, self.extractor, Selection(simulation.drawn.features, used), device)
        drawn = replace(simulation.drawn, features=as_store(embedding.rows), source=source, unit=source)
        test = TensorStore(embedding.embed(simulation.test_samples))
        return replace(simulation, drawn=drawn, labels=simulation.labels[used], test_samples=test), embedding
