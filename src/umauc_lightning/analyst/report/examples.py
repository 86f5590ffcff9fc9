"""What a model makes of texts and images: the words that move the score, and the highest and lowest examples."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from torch import Tensor

from umauc_lightning.core.stores import Store
from umauc_lightning.model.people import People
from umauc_lightning.model.text import shared_terms
from umauc_lightning.networks.scorer import Scorer
from umauc_lightning.tables.columns import Column

_WORDS, _TEXTS, _IMAGES = 12, 5, 8  # At each end.
_MOST_ROWS, _MOST_WORDS = 20_000, 5_000
# Pairs of Chinese or Japanese characters; or letters, with the accents and vowel signs that \w leaves out.
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|\w[\w\u0300-\u036f\u0900-\u0963\u0966-\u0eff]+"
_RIDGE = 10.0  # In texts: a word that is in this many keeps about half of its effect.
_LONGEST_EXAMPLE, _THUMBNAIL_SIDE = 400, 96


def describe_text(
    scorer: Scorer, features: Tensor, span: slice, column: Column, people: People, show_examples: bool
) -> dict[str, Any]:
    """A text's effect is what its row's score loses if the average text takes its place, at ``span``."""
    distinct = np.unique(column.values, return_index=True)[1][[bool(level) for level in column.levels]]
    rows = np.random.default_rng(0).permutation(distinct)[:_MOST_ROWS]
    own, averaged = features[rows], features[rows]
    averaged[:, span] = own[:, span].mean(0)
    effects = (scorer.score(own) - scorer.score(averaged)).double().numpy()
    texts = [column.levels[code] for code in column.values[rows]]
    ends = _ends(effects, _TEXTS) if show_examples else {}
    return {
        "words": _words(column, column.values[rows], people, effects),
        "examples": {end: [_shortened(texts[row]) for row in found] for end, found in ends.items()},
    }


def describe_images(scores: np.ndarray, images: Store, names: Sequence[str]) -> dict[str, list[dict[str, str]]]:
    """Each with its file's name or its row's number, and a JPEG in base 64."""
    return {
        end: [
            {"name": names[row] if names else f"row {row + 1:,}", "thumbnail": _thumbnail(pixels)}
            for row, pixels in zip(rows, images.take(torch.tensor(rows)), strict=True)
        ]
        for end, rows in _ends(scores, _IMAGES).items()
    }


def _words(column: Column, texts: np.ndarray, people: People, effects: np.ndarray) -> list[dict[str, Any]]:
    """From a regression of the texts' effects on their words, which suits any encoder. Highest first."""
    counter = CountVectorizer(binary=True, token_pattern=_WORD, max_features=_MOST_WORDS)
    words, holds = shared_terms(counter, column, texts, people)
    if not words:
        return []
    slopes = Ridge(_RIDGE).fit(holds, effects).coef_
    ends = _ends(slopes, _WORDS)
    return [{"word": words[at], "effect": round(float(slopes[at]), 4)} for at in ends["highest"] + ends["lowest"][::-1]]


def _ends(values: np.ndarray, count: int) -> dict[str, list[int]]:
    """The most extreme first, and none at both ends."""
    rising, count = np.argsort(values, kind="stable").tolist(), min(count, len(values) // 2)
    return {"highest": rising[::-1][:count], "lowest": rising[:count]}


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + "…"


def _thumbnail(pixels: Tensor) -> str:
    image, content = Image.fromarray(pixels.squeeze(2).numpy()).convert("RGB"), io.BytesIO()
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(content, "JPEG", quality=90)
    return base64.b64encode(content.getvalue()).decode()
