"""Settings as Python callers give them, to fit and to score alike."""

from collections.abc import Iterable
from typing import Any

from umauc_lightning.errors import InputError
from umauc_lightning.tables.table import Conventions
from umauc_lightning.tables.text import cell_text


def as_list(setting: Any) -> list[Any]:
    """A setting that takes several values may be given one, or None."""
    if setting is None:
        return []
    return list(setting) if isinstance(setting, Iterable) and not isinstance(setting, str) else [setting]


def as_conventions(decimal: str | None, dates: str | None, missing: Any) -> Conventions:
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ','; got {decimal!r}.")
    if dates not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"dates must be 'dmy', 'mdy' or 'ymd'; got {dates!r}.")
    return Conventions(decimal=decimal, dates=dates, missing=tuple(map(cell_text, as_list(missing))))
