"""The errors that users are meant to read."""

import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """A setting or a file is wrong. Commands print the message and exit with code 2."""


class AmbiguityError(InputError):
    """Cells can be read in two ways, and no other cell at hand settles it. More of the same file might."""


class NewerFormatError(InputError):
    """A file was written by a later release."""


class AlreadyRunningError(InputError):
    """Another process holds a run's folder."""


class TrainingError(RuntimeError):
    """Training diverged, or collapsed to a constant score."""


def require_integer(name: str, value: object, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, at least {minimum}; got {value!r}.")


def require_seed(seed: object) -> None:
    require_integer("seed", seed, 0)
    if isinstance(seed, Integral) and int(seed) >= 2**64:  # Torch's limit.
        raise InputError(f"seed must be below 2**64; got {seed!r}.")


def require_number(name: str, value: object, interval: str) -> None:
    """Check ``value`` against an interval written as in maths, such as ``"(0, 1]"``."""
    low, high = (float(end) for end in interval[1:-1].split(","))
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    above = number >= low if interval[0] == "[" else number > low
    below = number <= high if interval[-1] == "]" else number < high
    if not (above and below):
        raise InputError(f"{name} must be a number in {interval}; got {value!r}.")


def listing(names: Iterable[object], most: int = 8) -> str:
    """The culprits for a message: ``'a', 'b' and 40 more``."""
    quoted = [repr(str(name)[:60]) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
