"""Text as a vector, with no pretrained model: latent semantic analysis of its words and their pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from umauc_lightning.errors import InputError
from umauc_lightning.model.people import FEWEST_PEOPLE, People
from umauc_lightning.tables.columns import Column
from umauc_lightning.tables.text import fold

# Pieces carry over between a word's forms and misspellings, and to scripts that have no spaces.
_FAMILIES: dict[str, dict[str, Any]] = {
    "words": {"ngram_range": (1, 2), "token_pattern": r"\w+|[!?]"},
    "pieces": {"ngram_range": (3, 4), "analyzer": "char_wb"},
}
_WIDTH, _MOST_TERMS_OF_A_FAMILY, _MOST_TEXTS_TO_FIT = 384, 15_000, 20_000
_MOST_CHARACTERS = 10_000


@dataclass(eq=False)
class WordEncoder:
    """Each family's terms are weighted by TF-IDF and brought to length 1. Together they are projected on K axes.

    Attributes:
        terms, idf: for each family.
        axes: (V, K) float16, for the terms of all the families.
    """

    terms: dict[str, list[str]]
    idf: dict[str, np.ndarray]
    axes: np.ndarray

    name = "its words and their pieces"

    @classmethod
    def fit(cls, column: Column, people: People) -> "WordEncoder":
        sample = np.random.default_rng(0).permutation(len(column.levels))[:_MOST_TEXTS_TO_FIT]
        terms, idf, counts = {}, {}, {}
        for family in _FAMILIES:
            found, holds = shared_terms(_counter(family, max_features=_MOST_TERMS_OF_A_FAMILY), column, sample, people)
            if found:
                terms[family], counts[family] = found, holds
                idf[family] = TfidfTransformer().fit(holds).idf_.astype(np.float32)
        if not terms:
            raise InputError(
                f"The column {column.name!r} has no word that {FEWEST_PEOPLE} people's texts share. "
                f"Pass --exclude {column.name!r}, or for stock answers --categorical {column.name!r}."
            )
        weighted = _weighted(counts, idf)
        axes = randomized_svd(weighted, min(_WIDTH, *weighted.shape), n_iter=2, random_state=0)[2]
        return cls(terms, idf, np.ascontiguousarray(axes.T, np.float16))

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """(N, K), of length 1 at most."""
        counts = {family: counter.transform(texts) for family, counter in self._counters.items()}
        return _weighted(counts, self.idf) @ self.axes.astype(np.float32)

    @cached_property
    def _counters(self) -> dict[str, CountVectorizer]:
        return {family: _counter(family, vocabulary=terms) for family, terms in self.terms.items()}

    def to_json(self) -> dict[str, Any]:
        return {"kind": "words", "terms": self.terms}

    def write(self, path: Path) -> None:
        path.with_suffix(".safetensors").write_bytes(safetensors.numpy.save({"axes": self.axes, **self.idf}))

    @classmethod
    def read(cls, content: dict[str, Any], path: Path) -> "WordEncoder":
        arrays = safetensors.numpy.load(path.with_suffix(".safetensors").read_bytes())
        terms = {family: content["terms"][family] for family in _FAMILIES if family in arrays}
        return cls(terms, {family: arrays[family] for family in terms}, arrays["axes"])


def shared_terms(
    counter: CountVectorizer, column: Column, sample: np.ndarray, people: People
) -> tuple[list[str], sparse.csr_matrix]:
    """The V terms that enough people wrote in a (K,) ``sample`` of the column's levels, and their (K, V) counts."""
    try:
        counts = counter.fit_transform([column.levels[code] for code in sample])
    except ValueError:  # There is no term at all.
        return [], sparse.csr_matrix((len(sample), 0))
    is_shared = people.count_terms(counts, sample, column.values) >= FEWEST_PEOPLE
    return counter.get_feature_names_out()[is_shared].tolist(), counts[:, is_shared]


def _counter(family: str, **options: Any) -> CountVectorizer:
    return CountVectorizer(preprocessor=_beginning, binary=True, dtype=np.float32, **_FAMILIES[family], **options)


def _beginning(text: str) -> str:
    return fold(text[:_MOST_CHARACTERS])


def _weighted(counts: dict[str, sparse.csr_matrix], idf: dict[str, np.ndarray]) -> sparse.csr_matrix:
    parts = [normalize(counts[family].multiply(idf[family]).tocsr()) for family in counts]
    return sparse.hstack(parts, format="csr") / np.float32(np.sqrt(len(parts)))
