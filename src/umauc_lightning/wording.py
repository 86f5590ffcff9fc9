"""Messages advise in the flags of the `umauc` command. Callers in Python get the same advice in arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from umauc_lightning.errors import InputError

_ARGUMENTS = {
    r"--(exclude|include|categorical|missing) (VALUE|COLUMN|'[^']*'|\"[^\"]*\")": r"\1=[\2]",
    r"--(dates|decimal) (dmy|mdy|[.,])": r"\1='\2'",
    r"--(exclude|include|categorical|missing|dates|decimal|backbone)\b": r"\1=",
    r"--weights\b": "backbone_weights=",
    r"--overwrite\b": "overwrite=True",
}


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Reword an `InputError` that leaves the block: ``--dates dmy`` becomes ``dates='dmy'``."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for flag, argument in _ARGUMENTS.items():
            message = re.sub(rf"(?<!\S){flag}", argument, message)
        error.args = (message,)
        raise
