"""Free text as vectors. The libraries for it take seconds to import, so each is imported where it is used."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from umauc_lightning.errors import InputError
from umauc_lightning.model.people import FEWEST_PEOPLE, People
from umauc_lightning.tables.columns import Column
from umauc_lightning.tables.text import fold

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import CountVectorizer

# Pieces carry over between a word's forms and misspellings, and to scripts that have no spaces.
_FAMILIES: dict[str, dict[str, Any]] = {
    "words": {"ngram_range": (1, 2), "token_pattern": r"\w+|[!?]"},
    "pieces": {"ngram_range": (3, 4), "analyzer": "char_wb"},
}
_WIDTH, _MOST_TERMS_OF_A_FAMILY, _MOST_TEXTS_TO_FIT = 384, 15_000, 20_000
_MOST_CHARACTERS = 10_000
_FIRST_SAFE_VERSION = 6  # Earlier ones run whatever code a local folder names.
_TEXTS_PER_CHUNK = 1024


@dataclass(eq=False)
class WordEncoder:
    """Latent semantic analysis of a text's words and their pieces, with no pretrained model.

    Each family's terms are weighted by TF-IDF and brought to length 1. Together they are projected on K axes.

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
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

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
    def _counters(self) -> dict[str, "CountVectorizer"]:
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
    counter: "CountVectorizer", column: Column, sample: np.ndarray, people: People
) -> tuple[list[str], "csr_matrix"]:
    """The V terms that enough people wrote in a (K,) ``sample`` of the column's levels, and their (K, V) counts."""
    from scipy.sparse import csr_matrix

    try:
        counts = counter.fit_transform([column.levels[code] for code in sample])
    except ValueError:  # There is no term at all.
        return [], csr_matrix((len(sample), 0))
    is_shared = people.count_terms(counts, sample, column.values) >= FEWEST_PEOPLE
    return counter.get_feature_names_out()[is_shared].tolist(), counts[:, is_shared]


def _counter(family: str, **options: Any) -> "CountVectorizer":
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(preprocessor=beginning, binary=True, dtype=np.float32, **_FAMILIES[family], **options)


def beginning(text: str) -> str:
    return fold(text[:_MOST_CHARACTERS])


def _weighted(counts: dict[str, "csr_matrix"], idf: dict[str, np.ndarray]) -> "csr_matrix":
    from scipy.sparse import hstack
    from sklearn.preprocessing import normalize

    parts = [normalize(counts[family].multiply(idf[family]).tocsr()) for family in counts]
    return hstack(parts, format="csr") / np.float32(np.sqrt(len(parts)))


@dataclass(eq=False)
class SentenceEncoder:
    """A frozen sentence-transformers model."""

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
        from umauc_lightning.networks.devices import default_device

        options = {"normalize_embeddings": True, "show_progress_bar": False}
        try:
            return self.network.encode(list(texts), device=str(default_device()), **options)
        finally:
            self.network.cpu()  # Training needs the GPU next.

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
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        return SentenceTransformer(name, device="cpu", trust_remote_code=False, **options).float()


TextEncoder = WordEncoder | SentenceEncoder


def text_inputs(encoder: TextEncoder, texts: Sequence[str]) -> np.ndarray:
    """(N, K) inputs whose mean square is 1 at most. A missing text gives zeros."""
    from tqdm import tqdm

    inputs = np.zeros((len(texts), encoder.width), np.float32)
    filled = [index for index, text in enumerate(texts) if text]
    for start in tqdm(range(0, len(filled), _TEXTS_PER_CHUNK), "Text", disable=None, leave=False, delay=2):
        chunk = filled[start : start + _TEXTS_PER_CHUNK]
        inputs[chunk] = encoder.embed([texts[index] for index in chunk]) * math.sqrt(encoder.width)
    return inputs


def read_text_encoder(content: dict[str, Any], path: Path) -> TextEncoder:
    kinds: dict[str, type[TextEncoder]] = {"words": WordEncoder, "sentence_transformer": SentenceEncoder}
    return kinds[content["kind"]].read(content, path)
