"""How messages and pages put things: rates as percentages, and advice in flags, arguments or config keys."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from umauc_lightning.errors import InputError

_ARGUMENTS = {
    r"--(exclude|include|categorical|numeric|text|missing|shifted) (VALUE|COLUMN|'[^']*'|\"[^\"]*\")": r"\1=[\2]",
    r"--(dates|decimal) (dmy|mdy|ymd|[.,])": r"\1='\2'",
    r"--(text|image)-(model|size)\b": r"\1_\2=",
    r"--(exclude|include|categorical|numeric|text|missing|dates|decimal|backbone)\b": r"\1=",
    r"--groups-span ('[^']*'|\"[^\"]*\")": r"groups_span=[\1]",
    r"--rises '([^']*)=LEVEL'": r"directions={'\1': {LEVEL: 1}}",
    r"--show-examples\b": "show_examples=True",
    r"--weights\b": "backbone_weights=",
    r"--weight\b": "weights=",
    r"--overwrite\b": "overwrite=True",
}


def percent(share: float) -> str:
    """A rare outcome keeps two digits, and only certainty reads 100%."""
    if share < 0.095:
        return f"{float(f'{100 * share:.2g}'):g}%" if share == 0 or share >= 1e-5 else "<0.001%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def with_interval(auc: float, interval: Sequence[float]) -> str:
    return f"{auc:.3f} (95% interval {interval[0]:.3f} to {interval[1]:.3f})"


def in_arguments(message: str) -> str:
    """``--dates dmy`` becomes ``dates='dmy'``."""
    for flag, argument in _ARGUMENTS.items():
        message = re.sub(rf"(?<!\S){flag}", argument, message)
    return message.replace("] missing=[", ", ").replace("] shifted=[", ", ")


def in_keys(message: str) -> str:
    """``--exclude 'age'`` becomes ``dataset.exclude=['age']``."""
    keys = "exclude|include|categorical|numeric|text|text_model|missing|decimal|dates"
    reworded = re.sub(rf"\b({keys})=", r"dataset.\1=", in_arguments(message))
    return re.sub(r"--(positive|sheet|encoding)\b", r"dataset.\1", reworded)


def naming_arguments() -> AbstractContextManager[None]:
    return _rewording(in_arguments)


def naming_keys() -> AbstractContextManager[None]:
    return _rewording(in_keys)


@contextmanager
def _rewording(reword: Callable[[str], str]) -> Iterator[None]:
    """For an `InputError` that leaves the block."""
    try:
        yield
    except InputError as error:
        error.args = (reword(str(error)),)
        raise
