"""Messages advise in the flags of the `umauc` command. Callers in Python get the same advice in arguments."""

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
