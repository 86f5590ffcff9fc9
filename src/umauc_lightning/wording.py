"""How messages and pages put things: rates as percentages, and advice in flags or, for Python, in arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from umauc_lightning.errors import InputError

_ARGUMENTS = {
    r"--(exclude|include|categorical|numeric|missing) (VALUE|COLUMN|'[^']*'|\"[^\"]*\")": r"\1=[\2]",
    r"--(dates|decimal) (dmy|mdy|[.,])": r"\1='\2'",
    r"--(exclude|include|categorical|numeric|missing|dates|decimal|backbone)\b": r"\1=",
    r"--weights\b": "backbone_weights=",
    r"--weight\b": "weights=",
    r"--overwrite\b": "overwrite=True",
}


def percent(share: float) -> str:
    """A rare outcome keeps two digits, and only certainty reads 100%."""
    if share < 0.095:
        return f"{float(f'{100 * share:.2g}'):g}%" if share == 0 or share >= 1e-5 else "<0.001%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def in_arguments(message: str) -> str:
    """``--dates dmy`` becomes ``dates='dmy'``."""
    for flag, argument in _ARGUMENTS.items():
        message = re.sub(rf"(?<!\S){flag}", argument, message)
    return message.replace("] missing=[", ", ")


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Reword an `InputError` that leaves the block."""
    try:
        yield
    except InputError as error:
        error.args = (in_arguments(str(error)),)
        raise
