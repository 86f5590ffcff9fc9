"""A model's network, if it has one: to and from NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from umauc_lightning.core.stores import as_store
from umauc_lightning.networks.backbone import Architecture
from umauc_lightning.networks.devices import default_device, on_device
from umauc_lightning.networks.scorer import Scorer


def network_scores(network: Scorer, rows: Any) -> np.ndarray:
    """For more than one image, the network visits the GPU, where there is one."""
    is_heavy = network.takes_images and len(rows) > 1
    with on_device(network, default_device() if is_heavy else network.heads.weight.device):
        return network.score(as_store(rows)).numpy()


def describe_network(network: Scorer) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What builds it again, and its weights."""
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    heads = {"heads": network.heads.out_features, "multiclass": network.multiclass}
    return {"backbone": network.architecture.to_json(), "row_shape": network.row_shape, **heads}, weights


def build_network(description: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> Scorer:
    with torch.random.fork_rng(devices=[]):
        architecture = Architecture.from_json(description["backbone"])
        network = Scorer(architecture, tuple(description["row_shape"]), description["heads"])
    network.multiclass = description.get("multiclass", False)
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.eval()
