"""Recognising the rows whose outcomes a model learnt, without storing them.

Any exact test could be run on every possible row or id, and would so list the people. These tests err on purpose: a
fingerprint is so short that such a search finds several false rows for each true one. Outcomes play no part in them.
"""

import base64
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from umauc_lightning.stats import is_beyond_chance, with_leeway
from umauc_lightning.tables.text import without_padding

if TYPE_CHECKING:
    from umauc_lightning.core.stores import Store

_FALSE_FOR_EACH_TRUE = 8
_LEAST_ERROR, _MOST_ERROR, _ID_ERROR = 2**-30, 1 / 64, 1 / 4  # Ids often just count up, so theirs must say the least.
_MOST_TWINS = 0.1
_LEVEL = 0.01  # To leave out a few rows needlessly does no harm.
# Inputs are rounded, so that a file keeps its fingerprints when it is saved with fewer digits.
_STEPS, _OFFSET = 128, 0.382
_IMAGES_AT_ONCE = 256


@dataclass(frozen=True)
class Fingerprints:
    """Hashes modulo ``size``, sorted, as base64 of 8 bytes each."""

    size: int
    packed: str

    @classmethod
    def of(cls, keys: Sequence[bytes], error: float) -> "Fingerprints":
        """Any other key matches with probability ``error``, or a little less."""
        size = math.ceil(len(set(keys)) / max(error, _LEAST_ERROR))
        return cls(size, base64.b64encode(np.unique(_hashes(keys, size)).tobytes()).decode())

    @property
    def error(self) -> float:
        return len(base64.b64decode(self.packed)) / 8 / self.size

    def match(self, keys: Sequence[bytes]) -> np.ndarray:
        return np.isin(_hashes(keys, self.size), np.frombuffer(base64.b64decode(self.packed), "<u8"))


@dataclass(frozen=True)
class LearntRows:
    """Fingerprints of the labelled ``rows``; and, after a fit with ``id_column``, of their ``ids`` and of ``both``.

    Attributes:
        inputs: the places in a table's encoded row that make its key. An image's key is all its pixels.
        twins: the share of people whose key is that of another, who was labelled.
    """

    count: int
    inputs: Sequence[int]
    twins: float
    rows: Fingerprints
    id_column: str | None = None
    ids: Fingerprints | None = None
    both: Fingerprints | None = None

    @classmethod
    def of_images(cls, images: "Store", is_labelled: np.ndarray) -> "LearntRows":
        keys = _keys_of_images(images, np.flatnonzero(is_labelled))
        return cls(len(keys), (), _share_of_twins(keys, np.ones(len(keys), bool)), Fingerprints.of(keys, 0))

    @classmethod
    def of_table(
        cls, rows: np.ndarray, columns: list[list[int]], is_labelled: np.ndarray, ids: Any = None
    ) -> "LearntRows":
        """``columns`` has the inputs that stand for each column in the (N, D) ``rows``. ``ids`` is a Series of text."""
        count = int(is_labelled.sum())
        decoys = _FALSE_FOR_EACH_TRUE * count
        inputs, possible_rows = _most_telling(rows, columns, enough=decoys / _LEAST_ERROR)
        everyone = _keys_of_rows(rows, inputs)
        keys = [everyone[row] for row in np.flatnonzero(is_labelled)]
        by_row = Fingerprints.of(keys, min(decoys / possible_rows, _MOST_ERROR))
        twins = _share_of_twins(everyone, is_labelled)
        if ids is None:
            return cls(count, inputs, twins, by_row)
        names = _keys_of_ids(ids[is_labelled])
        # A search would pair only the rows and the ids that pass their own tests.
        pairs = (len(set(keys)) + by_row.error * possible_rows) * (count + _ID_ERROR * (len(rows) - count))
        both = Fingerprints.of(list(map(bytes.__add__, keys, names)), min(decoys / pairs, 1))
        return cls(count, inputs, twins, by_row, str(ids.name), Fingerprints.of(names, _ID_ERROR), both)

    @property
    def needs_ids(self) -> bool:
        """Whether too many people are alike in every column for those to tell them apart."""
        return self.twins > _MOST_TWINS

    def keys(self, rows: "np.ndarray | Store") -> list[bytes]:
        """Of encoded rows."""
        if isinstance(rows, np.ndarray):
            return _keys_of_rows(rows, self.inputs)
        return _keys_of_images(rows, np.arange(len(rows)))

    def find(self, keys: Sequence[bytes], ids: Iterable[str] | None = None, trust_ids: bool = False) -> np.ndarray:
        """(N,) which rows to leave out. Matches count only where they are more than chance would bring.

        With ``trust_ids`` an id is the same person even with other values. Otherwise it may be a row's number.
        """
        learnt, matches = np.zeros(len(keys), bool), self.rows.match(keys)
        chance = 1 - (1 - self.rows.error) * (1 - with_leeway(self.twins))

        def stand_out(found: np.ndarray, rate: float, **level: float) -> np.ndarray:
            return found & is_beyond_chance(int((found & ~learnt).sum()), int((~learnt).sum()), rate, **level)

        by_id, id_error = None, 1.0
        if ids is not None and self.ids is not None and self.both is not None:
            names = _keys_of_ids(ids)
            by_id, id_error = self.ids.match(names), self.ids.error
            by_both = matches & by_id & self.both.match(list(map(bytes.__add__, keys, names)))
            learnt |= stand_out(by_both, chance * id_error * self.both.error, level=_LEVEL)
        if not self.needs_ids:
            learnt |= stand_out(matches, chance, level=_LEVEL)
        elif by_id is None and 0.95 * len(keys) <= matches.sum() <= self.count:
            # All or none: the few that do not match are the odd ones, and no fair sample.
            learnt[:] = stand_out(matches, chance, level=_LEVEL / 10).any()
        if by_id is not None and trust_ids:
            learnt |= stand_out(by_id, id_error)
        return learnt

    def knows_many(self, ids: Sequence[str]) -> bool:
        """Whether more of these ids are those of learnt rows than chance would bring, unless they count up from 1."""
        numbers = {re.sub(r"\D", "", text).lstrip("0") for text in ids}
        if self.ids is None or numbers <= {"", *map(str, range(len(ids) + 1))}:
            return False
        return is_beyond_chance(int(self.ids.match(_keys_of_ids(ids)).sum()), len(ids), self.ids.error)


def _most_telling(rows: np.ndarray, columns: list[list[int]], enough: float) -> tuple[list[int], float]:
    """The inputs of the most varied columns, and in effect how many rows those could make if they were independent."""
    inputs: list[int] = []
    possible = 1.0
    varieties = [_variety(_keys_of_rows(rows[:: 1 + len(rows) // 20_000], column)) for column in columns]
    for index in np.argsort(varieties, kind="stable")[::-1]:
        if possible < enough:
            inputs, possible = inputs + columns[index], possible * varieties[index]
    return inputs, possible


def _variety(keys: Sequence[bytes]) -> float:
    """One over the chance that two people share a key."""
    counts = np.array(list(Counter(keys).values()), dtype=float)
    return (len(keys) * (len(keys) - 1) + 2) / (counts @ (counts - 1) + 2)


def _share_of_twins(keys: Sequence[bytes], is_labelled: np.ndarray) -> float:
    labelled = Counter(compress(keys, is_labelled))
    return round(float(np.mean([labelled[key] > own for key, own in zip(keys, is_labelled, strict=True)])), 6)


def _keys_of_rows(rows: np.ndarray, inputs: Sequence[int]) -> list[bytes]:
    rounded = np.floor(rows[:, list(inputs)].astype(float) * _STEPS + _OFFSET).astype("<i4")
    return [row.tobytes() for row in rounded]


def _keys_of_images(images: "Store", which: np.ndarray) -> list[bytes]:
    import torch

    batches = (images.take(batch).numpy() for batch in torch.from_numpy(which).split(_IMAGES_AT_ONCE))
    return [hashlib.sha256(image.tobytes()).digest() for batch in batches for image in batch]


def _keys_of_ids(ids: Iterable[str]) -> list[bytes]:
    return [without_padding(text.casefold()).encode(errors="replace") for text in ids]


def _hashes(keys: Sequence[bytes], size: int) -> np.ndarray:
    return (np.frombuffer(b"".join(hashlib.sha256(key).digest()[:8] for key in keys), "<u8") % np.uint64(size)).astype(
        "<u8"
    )
