"""Ranges of a number as published tables write them: 18-24, 65+, under 18."""

import math
import re

_NUMBER = r"(-?(?:\d+(?:\.\d+)?|inf))"
_UNIT = r"(?: ?(?:years?|yrs?))?"
_BETWEEN = re.compile(rf"[\[(]?{_NUMBER} ?(?:-|–|—|to|, ) ?{_NUMBER}{_UNIT}[\])]?")
_FROM = re.compile(rf"(?:>=|≥) ?{_NUMBER}|{_NUMBER}{_UNIT} ?(?:\+|(?:and|or|&) (?:over|above|older|more|up)){_UNIT}")
_ABOVE = re.compile(rf"(?:>|over|above|more than) ?{_NUMBER}{_UNIT}")
_UP_TO = re.compile(rf"(?:<=|≤|up to) ?{_NUMBER}{_UNIT}|{_NUMBER}{_UNIT} (?:and|or|&) (?:under|below|younger|less)")
_BELOW = re.compile(rf"(?:<|under|below|less than) ?{_NUMBER}{_UNIT}")


def read_range(text: str) -> tuple[float, float] | None:
    """The lowest and the highest number that folded ``text`` covers, or None if it is no range."""
    text = re.sub(r"[$€£]|(?<=\d),(?=\d{3}\b)", "", text).removeprefix("aged ")
    if match := re.fullmatch(_NUMBER + _UNIT, text):
        return float(match[1]), float(match[1])
    if match := _BETWEEN.fullmatch(text):
        low, high = float(match[1]), float(match[2])
        return _above(low) if text[0] == "(" else low, _below(high) if text[-1] == ")" else high
    if match := _FROM.fullmatch(text):
        return float(match[1] or match[2]), math.inf
    if match := _ABOVE.fullmatch(text):
        return _above(float(match[1])), math.inf
    if match := _UP_TO.fullmatch(text):
        return -math.inf, float(match[1] or match[2])
    if match := _BELOW.fullmatch(text):
        return -math.inf, _below(float(match[1]))
    return None


def _above(value: float) -> float:
    return math.nextafter(value, math.inf)


def _below(value: float) -> float:
    return math.nextafter(value, -math.inf)
