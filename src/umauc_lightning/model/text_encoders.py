"""What turns a column of free text into inputs. The kinds are imported only when a model has text."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

_TEXTS_PER_CHUNK = 1024


class TextEncoder(Protocol):
    name: str

    @property
    def width(self) -> int: ...

    def embed(self, texts: Sequence[str]) -> np.ndarray: ...

    def to_json(self) -> dict[str, Any]: ...

    def write(self, path: Path) -> None: ...


def text_inputs(encoder: TextEncoder, texts: Sequence[str]) -> np.ndarray:
    """(N, K) inputs whose mean square is 1 at most. A missing text gives zeros."""
    inputs = np.zeros((len(texts), encoder.width), np.float32)
    filled = [index for index, text in enumerate(texts) if text]
    for start in tqdm(range(0, len(filled), _TEXTS_PER_CHUNK), "Text", disable=None, leave=False, delay=2):
        chunk = filled[start : start + _TEXTS_PER_CHUNK]
        inputs[chunk] = encoder.embed([texts[index] for index in chunk]) * math.sqrt(encoder.width)
    return inputs


def read_text_encoder(content: dict[str, Any], path: Path) -> TextEncoder:
    from umauc_lightning.model.sentence_encoder import SentenceEncoder
    from umauc_lightning.model.word_encoder import WordEncoder

    kinds: dict[str, Any] = {"words": WordEncoder, "sentence_transformer": SentenceEncoder}
    return kinds[content["kind"]].read(content, path)
