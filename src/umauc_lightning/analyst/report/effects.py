"""What a model makes of each column, of words and of images. Nothing here is one person's, unless it is asked for."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from umauc_lightning.analyst.additive import effect
from umauc_lightning.analyst.inputs.screening import between_share
from umauc_lightning.analyst.learning import Learnt
from umauc_lightning.model.features import Feature
from umauc_lightning.model.people import People
from umauc_lightning.model.table_encoder import TableEncoder
from umauc_lightning.model.text import shared_terms
from umauc_lightning.tables.columns import Column

if TYPE_CHECKING:
    from umauc_lightning.analyst.neural.images import Images

_MOST_ROWS, _ROWS_FOR_A_NETWORK = 2_000, 200
_MOST_COLUMNS_OF_A_NETWORK = 60  # Each value of each costs a pass through it.
_FEWEST_ROWS_OF_A_LEVEL = 10  # Fewer give too noisy a mean to call a level the highest or the lowest.
_WEAKEST_TREND = 0.3  # A correlation.
_WORDS, _TEXTS, _IMAGES = 12, 5, 8  # At each end.
_MOST_TEXTS, _MOST_WORDS = 20_000, 5_000
# Pairs of Chinese or Japanese characters; or letters, with the accents and vowel signs that \w leaves out.
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]{1,2}|\w[\w\u0300-\u036f\u0900-\u0963\u0966-\u0eff]+"
_RIDGE = 10.0  # In texts: a word that is in this many keeps about half of its effect.
_LONGEST_EXAMPLE, _THUMBNAIL_SIDE = 400, 96


@dataclass(frozen=True)
class Driver:
    """A column's part in the score.

    Attributes:
        is_clear: whether its effect stands out from the doubt about it. A network has no measure of that.
        between_groups: the share of the variance of its effect that lies between groups.
    """

    column: str
    share: float
    direction: str
    between_groups: float
    is_clear: bool


class Explainer:
    """Of a model of a table. It works on a sample of the rows."""

    def __init__(self, learnt: Learnt, encoder: TableEncoder, features: np.ndarray) -> None:
        self._learnt, self._encoder, self._features, self._spans = learnt, encoder, features, encoder.spans()
        self._sample = np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS]
        self._rows = features[self._sample]
        self._posterior = replace(learnt.fit.posterior, mean=learnt.fit.model.coefficients)  # The score's own effects.
        self._without_doubt = replace(self._posterior, factor=self._posterior.factor[:, :0])

    def drivers(self, group: np.ndarray) -> list[Driver]:
        """The clear ones first, and then by their share."""
        found = []
        for index, feature in enumerate(self._encoder.features):
            terms = self._terms(index, self._rows)
            is_clear = bool(np.ptp(terms) and (self._learnt.network or self._learnt.fit.clear[index]))
            direction = _direction(feature, self._rows[:, self._spans[index]], terms) if is_clear else "no clear effect"
            between = max(0.0, between_share(terms, group[self._sample]))
            found.append(Driver(feature.name, float(terms.std()), direction, between, is_clear))
        total = sum(driver.share for driver in found) or 1.0
        found.sort(key=lambda driver: (not driver.is_clear, -driver.share))
        return [replace(driver, share=driver.share / total) for driver in found]

    def effects(self, drivers: Sequence[Driver]) -> dict[str, list[dict[str, Any]]]:
        """For each column but text, what each ``value`` adds to the score, against the average.

        The value "" is missing, and None stands for a category's rare and unseen levels. A far value is no part of the
        column's curve. A network gives no ``standard_error``.
        """
        index_of, effects = {feature.name: index for index, feature in enumerate(self._encoder.features)}, {}
        for driver in drivers[: _MOST_COLUMNS_OF_A_NETWORK if self._learnt.network else None]:
            if (feature := self._encoder.features[index := index_of[driver.column]]).kind == "text":
                continue
            values, is_far, inputs = _grid(feature)
            if self._learnt.network is None:
                sizes, errors = (part.round(4).tolist() for part in effect(self._posterior, index, inputs))
            else:
                sizes, errors = self._partial_dependence(index, inputs), [None] * len(values)
            effects[feature.name] = [
                {"value": value, "effect": size, "standard_error": error, "is_far": far}
                for value, size, error, far in zip(values, sizes, errors, is_far, strict=True)
            ]
        return effects

    def text(self, column: Column, people: People, show_examples: bool) -> dict[str, Any]:
        """The words that move the score, from a regression of the texts' effects on them, which suits any encoder."""
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import Ridge

        index, feature = next(one for one in enumerate(self._encoder.features) if one[1].name == column.name)
        distinct = np.unique(column.values, return_index=True)[1][[bool(level) for level in column.levels]]
        rows = np.random.default_rng(0).permutation(distinct)[:_MOST_TEXTS]
        terms, texts = self._terms(index, self._features[rows]), column.values[rows]
        counter = CountVectorizer(binary=True, token_pattern=_WORD, max_features=_MOST_WORDS)
        words, holds = shared_terms(counter, column, texts, people)
        slopes = Ridge(_RIDGE).fit(holds, terms).coef_ if words else np.zeros(0)
        highest, lowest = _ends(slopes, _WORDS).values()
        examples = _ends(terms, _TEXTS) if show_examples else {}
        return {
            "encoder": feature.encoder and feature.encoder.name,
            "words": [{"word": words[at], "effect": round(float(slopes[at]), 4)} for at in highest + lowest[::-1]],
            "examples": {end: [_shortened(column.levels[texts[at]]) for at in ats] for end, ats in examples.items()},
        }

    def _terms(self, index: int, rows: np.ndarray) -> np.ndarray:
        """(n,) what the column adds to each row's score. In a network, against the same row with others' values."""
        span = self._spans[index]
        if self._learnt.network is None:
            return effect(self._without_doubt, index, rows[:, span])[0]
        others = rows.copy()
        if self._encoder.features[index].kind == "text":
            others[:, span] = rows[:, span].mean(0)
        else:
            others[:, span] = np.roll(rows[:, span], 1, axis=0)
        return self._learnt.score(rows) - self._learnt.score(others)

    def _partial_dependence(self, index: int, inputs: np.ndarray) -> list[float]:
        rows = self._rows[:_ROWS_FOR_A_NETWORK].copy()
        mean, changes = self._learnt.score(rows).mean(), []
        for one in inputs:
            rows[:, self._spans[index]] = one
            changes.append(round(float(self._learnt.score(rows).mean() - mean), 4))
        return changes


def describe_images(scores: np.ndarray, images: "Images") -> dict[str, list[dict[str, str]]]:
    """The highest and lowest, each with its file's name or its row's number, and a JPEG in base 64."""
    return {
        end: [
            {"name": images.names[row] if images.names else f"row {row + 1:,}", "thumbnail": _thumbnail(pixels)}
            for row, pixels in zip(rows, images.take(np.array(rows)), strict=True)
        ]
        for end, rows in _ends(scores, _IMAGES).items()
    }


def _grid(feature: Feature) -> tuple[list[float | str | None], list[bool], np.ndarray]:
    """Every level of a category, or a number's knots, far values and missing; which are far; and their inputs."""
    values: list[float | str | None]
    if feature.kind == "category":
        values = [None, *feature.levels]
        return values, [False] * len(values), np.arange(len(values), dtype=np.float32)[:, None]
    numbers = np.array([*feature.knots, *feature.far_values, *[np.nan] * feature.has_missing])
    written = (lambda days: str(np.datetime64(int(np.floor(days)), "D"))) if feature.kind == "date" else float
    values = ["" if np.isnan(number) else written(number) for number in numbers]
    return values, np.isin(numbers, feature.far_values).tolist(), feature.transform(numbers).astype(np.float32)


def _direction(feature: Feature, inputs: np.ndarray, terms: np.ndarray) -> str:
    if feature.kind == "text":
        return "by what it says"
    if feature.kind == "category":
        codes = inputs[:, 0].astype(int)
        counts = np.bincount(codes)
        is_common = counts >= min(_FEWEST_ROWS_OF_A_LEVEL, counts.max())
        means = np.where(is_common, np.bincount(codes, terms) / np.maximum(counts, 1), np.nan)
        labels = ["rare values", *(f"“{level}”" if level else "missing" for level in feature.levels)]
        return f"highest for {labels[np.nanargmax(means)]}, lowest for {labels[np.nanargmin(means)]}"
    correlation = np.corrcoef(inputs[:, 1], terms)[0, 1] if np.ptp(inputs[:, 1]) else 0.0
    if abs(correlation) < _WEAKEST_TREND:
        return "no single direction"
    high, low = ("later dates", "earlier dates") if feature.kind == "date" else ("larger values", "smaller values")
    return f"{high if correlation > 0 else low} score higher"


def _ends(values: np.ndarray, count: int) -> dict[str, list[int]]:
    """The most extreme first, and none at both ends."""
    rising, count = np.argsort(values, kind="stable").tolist(), min(count, len(values) // 2)
    return {"highest": rising[::-1][:count], "lowest": rising[:count]}


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + "…"


def _thumbnail(pixels: np.ndarray) -> str:
    from PIL import Image

    image, content = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB"), io.BytesIO()
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(content, "JPEG", quality=90)
    return base64.b64encode(content.getvalue()).decode()
