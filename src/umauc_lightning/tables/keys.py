"""Matching the names of groups that two files write in different forms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache

from umauc_lightning.tables.text import fold, table_name

Form = tuple[str, ...]
_KINDS_OF_PLACE = {"county", "co", "parish", "borough", "city", "town", "township", "village", "municipality"}
_KINDS_OF_PLACE |= {"municipio", "district", "census", "area", "region", "province", "school", "kreis", "landkreis"}


def match_keys(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """Indices into ``ours`` → indices into ``theirs``: first the equal ones, then looser forms where one to one."""
    pairs: dict[int, int] = {}

    def match(left: Sequence[object], right: Sequence[object]) -> None:
        taken = set(pairs.values())
        free_left = {index: form for index, form in enumerate(left) if form and index not in pairs}
        free_right = {index: form for index, form in enumerate(right) if form and index not in taken}
        counts = Counter(free_left.values()), Counter(free_right.values())
        places = {form: index for index, form in free_right.items()}
        pairs.update({i: places[form] for i, form in free_left.items() if counts[0][form] == counts[1][form] == 1})

    match(list(map(fold, ours)), list(map(fold, theirs)))
    equal = set(pairs)
    if len(pairs) < min(len(ours), len(theirs)):
        left, right = list(map(form_of, ours)), list(map(form_of, theirs))
        match(left, right)
        match(list(map(_digits, ours)), list(map(_digits, theirs)))
        if len(pairs) < min(len(ours), len(theirs)) / 2:
            match(list(map(_digits, ours)), _without_check_digit(theirs))
            match(_without_check_digit(ours), list(map(_digits, theirs)))
        # From one side at a time, so that Richmond city is never Richmond County.
        for short_left, short_right in zip(_shortened(left), _shortened(right), strict=True):
            match(left, short_right)
            match(short_left, right)
        if len(equal) < len(pairs) / 2:  # Where most have a suffix, Utah beside Utah County may be the state's row.
            taken = set(pairs.values())
            unclaimed = {_without_kind(form) for index, form in enumerate(right) if index not in taken}
            return {index: other for index, other in pairs.items() if not (index in equal and left[index] in unclaimed)}
    return pairs


def nearest(name: str, candidates: Sequence[str]) -> list[str]:
    """Those that hold all of its words, or else those that are spelt most like it."""
    own, folded = set(form_of(name)), {fold(candidate): candidate for candidate in candidates}
    holding = [candidate for candidate in candidates if own <= set(form_of(candidate))]
    return holding[:3] or [folded[key] for key in get_close_matches(fold(name), folded, cutoff=0.7)]


@lru_cache(1 << 17)
def form_of(name: str) -> Form:
    """Its words and numbers, without accents, punctuation, leading zeros or the prefix of a census GEO_ID."""
    text = re.sub(r"['\u0300-\u036f]", "", unicodedata.normalize("NFD", fold(name)))
    text = re.sub(r"^\d{3}\w{4}us(?=\d)", "", text)
    text = re.sub(r"(?<=\D\D)[(\[]\w[)\]]$", "", text)  # A footnote's mark.
    return tuple(map(_plain, re.findall(r"^-\d+|\d+(?:\.\d+)?|[^\W\d_]+|[<>+]", table_name(text))))


def _plain(token: str) -> str:
    """The tract 0101.10 is 101.1, and not 101.01."""
    whole, _, fraction = token.partition(".")
    if not whole.isdigit():
        return token.replace("saint", "st")
    return f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")


def _digits(name: str) -> str:
    """A code in parts, such as a state's 03 and a county's 901, as the one number that they make."""
    parts = re.fullmatch(r"(?:\d{3}\w{4}US)?(\d+(?:, \d+)*)", name)
    return parts[1].replace(", ", "").lstrip("0") if parts else ""


def _without_check_digit(names: Sequence[str]) -> list[str]:
    """Only if the codes stay distinct without it. Otherwise it numbers the parts of a larger area."""
    codes = [found[1].lstrip("0") if (found := re.fullmatch(r"(\d{4,})-?[\dxX]", name)) else "" for name in names]
    return codes if len(set(codes) - {""}) == sum(map(bool, codes)) else []


def _shortened(forms: list[Form]) -> Iterator[list[Form]]:
    """Ever shorter: without a word for a kind of place, or two, and without the words that most start or end with."""
    once = list(map(_without_kind, forms))
    yield from (once, list(map(_without_kind, once)))
    for end, rest in ((-1, slice(-1)), (0, slice(1, None))):
        while common := Counter(form[end] for form in forms if len(form) > 1).most_common(1):
            word, count = common[0]
            if count < 2 or count <= len(forms) / 2 or re.fullmatch(r"\d+|(wo)?men|(fe)?males?", word):
                break
            forms = [form[rest] if len(form) > 1 and form[end] == word else form for form in forms]
        yield from (forms, list(map(_without_kind, forms)))


def _without_kind(form: Form) -> Form:
    last = max((index for index, word in enumerate(form) if word in _KINDS_OF_PLACE), default=len(form))
    return form[:last] + form[last + 1 :]
