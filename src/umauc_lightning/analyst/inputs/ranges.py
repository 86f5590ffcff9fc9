"""Ranges of a number as published tables write them: 18-24, 65+, under 18."""

import re
from math import inf, nextafter

_NUMBER = r"-?(?:\d+(?:\.\d+)?|inf)"


def read_range(text: str) -> tuple[float, float] | None:
    """The lowest and the highest number that folded ``text`` covers, or None if it is no range."""
    text = re.sub(r"[$€£]|(?<=\d),(?=\d{3}\b)|^aged | ?(years?|yrs?)\b", "", text)
    if match := re.fullmatch(rf"[\[(]?({_NUMBER}) ?(?:-|–|—|to|, ) ?({_NUMBER})[\])]?", text):
        low, high = float(match[1]), float(match[2])
        return nextafter(low, inf) if text[0] == "(" else low, nextafter(high, -inf) if text[-1] == ")" else high
    value = float(found[0]) if (found := re.search(_NUMBER, text)) else 0
    forms = {
        "N": (value, value),
        r"(>=|≥) ?N|N ?(\+|(and|or|&) (over|above|older|more|up))": (value, inf),
        "(>|over|above|more than) ?N": (nextafter(value, inf), inf),
        "(<=|≤|up to) ?N|N (and|or|&) (under|below|younger|less)": (-inf, value),
        "(<|under|below|less than) ?N": (-inf, nextafter(value, -inf)),
    }
    return next((ends for form, ends in forms.items() if re.fullmatch(form.replace("N", _NUMBER), text)), None)
