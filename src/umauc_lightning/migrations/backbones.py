"""What a backbone's options were before a saved model named them."""

from collections.abc import Mapping
from typing import Any

_UNNAMED = {"umauc_lightning.networks.small_cnn.SmallCNN": {"pools": 2, "whiten": False}}


def all_options(description: Mapping[str, Any]) -> dict[str, Any]:
    return {**_UNNAMED.get(description["class"], {}), **description["options"]}
