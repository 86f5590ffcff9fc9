"""What a column's header says, in any script."""

import re
import unicodedata


def header_words(name: str) -> list[str]:
    """In lower case and without accents: ``numero`` and ``patient`` for ``NuméroPatient_2``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    bare = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced)))
    return [word for word in re.split(r"[\s\d_.,:;/()\[\]'’-]+", bare) if word]


def word_set(words: str) -> frozenset[str]:
    return frozenset(header_words(words))
