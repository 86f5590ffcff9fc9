"""Pickles of earlier releases, which held their objects whole. These classes stand in for theirs.

A pickled model is written out as the folder that its release would have saved, and is opened as any such folder is.
"""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from torch import nn

from umauc_lightning.files import write_json
from umauc_lightning.migrations.paths import stable_id
from umauc_lightning.model.folder import DESCRIPTION, TEXT_ENCODERS, WEIGHTS
from umauc_lightning.model.trained import load


class Record:
    """Any object of which only the attributes are needed."""


class Images(Record):
    kind = "images"


class Array(Record):
    kind = "array"


class Table(Record):
    kind = "table"


class AdditiveNetwork(nn.Module):
    """Only its weights are needed."""


class Model:
    def __setstate__(self, state: dict[str, Any]) -> None:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            _write_second_format(dict(state), Path(folder))
            model = load(folder)
        # Pickle has made this object already, and lets it only be changed.
        self.__class__, self.__dict__ = type(model), vars(model)  # type: ignore[assignment]


def _write_second_format(state: dict[str, Any], folder: Path) -> None:
    network, encoder, groups = state.pop("scorer"), state.pop("encoder"), state.pop("known_groups", None)
    weights = {name: np.asarray(value.cpu().numpy(), order="C") for name, value in network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(content := safetensors.numpy.save(weights))
    backbone = network.architecture.backbone
    description = {
        "format_version": 2,
        "backbone": {
            "class": stable_id(f"{backbone.__module__}.{backbone.__name__}"),
            "options": network.architecture.options,
        },
        "row_shape": network.row_shape,
        "heads": len(weights["heads.bias"]),
        "input": _describe(encoder, folder),
        "weights_sha256": hashlib.sha256(content).hexdigest(),
    }
    if groups is not None:
        names, offsets = list(groups.offsets), list(groups.offsets.values())
        description["known_groups"] = {"names": names, "offsets": offsets, "quantiles": groups.quantiles}
    write_json(folder / DESCRIPTION, state | description)


def _describe(encoder: Any, folder: Path) -> dict[str, Any]:
    content = {"kind": encoder.kind, **vars(encoder)}
    if encoder.kind == "table":
        content["features"] = features = [dict(vars(feature)) for feature in encoder.features]
        texts = list(dict.fromkeys(feature["encoder"] for feature in features if feature["kind"] == "text"))
        for feature in features:
            feature["encoder"] = texts.index(feature["encoder"]) if feature["kind"] == "text" else None
        (folder / TEXT_ENCODERS).mkdir()
        for index, text in enumerate(texts):
            text.write(folder / TEXT_ENCODERS / str(index))
        content["text_encoders"] = [text.to_json() for text in texts]
    return content
