"""Text as a vector, from a frozen sentence-transformers model."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from umauc_lightning.errors import InputError
from umauc_lightning.networks.devices import default_device

_FIRST_SAFE_VERSION = 6  # Earlier ones run whatever code a local folder names.


@dataclass(eq=False)
class SentenceEncoder:
    name: str
    network: Any

    @classmethod
    def get(cls, name: str) -> "SentenceEncoder":
        """From the Hugging Face hub, or from a folder."""
        try:
            return cls(Path(name).name if Path(name).is_dir() else name, _open(name))
        except InputError:
            raise
        except Exception as error:  # The hub's client and each kind of model have errors of their own.
            cause = str(error).partition("\n")[0]
            raise InputError(f"Could not get the text model {name} ({cause}). Offline, name its folder.") from error

    @property
    def width(self) -> int:
        return self.network.get_embedding_dimension()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """(N, K), of length 1."""
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        try:
            return self.network.encode(list(texts), device=str(default_device()), **options)
        finally:
            self.network.cpu()  # Training needs the card next.

    def to_json(self) -> dict[str, Any]:
        return {"kind": "sentence_transformer", "name": self.name}

    def write(self, path: Path) -> None:
        self.network.save(str(path), create_model_card=False, safe_serialization=True)
        for weights in path.rglob("*.safetensors"):  # They come readable by their owner alone.
            weights.chmod((path / "modules.json").stat().st_mode)

    @classmethod
    def read(cls, content: dict[str, Any], path: Path) -> "SentenceEncoder":
        if not (path / "modules.json").is_file():  # The library would take the path for a name on the hub.
            raise FileNotFoundError(f"{path} lacks modules.json")
        return cls(content["name"], _open(str(path), local_files_only=True, model_kwargs={"use_safetensors": True}))


def _open(name: str, **options: Any) -> Any:
    try:
        is_installed = int(version("sentence-transformers").partition(".")[0]) >= _FIRST_SAFE_VERSION
    except PackageNotFoundError:
        is_installed = False
    if not is_installed:
        raise InputError(f"A text model needs a package: pip install 'sentence-transformers>={_FIRST_SAFE_VERSION}'")
    from sentence_transformers import SentenceTransformer  # It takes seconds.
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        return SentenceTransformer(name, device="cpu", trust_remote_code=False, **options).float()
