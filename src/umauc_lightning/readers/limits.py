"""The largest input that is accepted. Each limit is well above real use, and checked before the costly work."""

import os
from contextlib import suppress
from pathlib import Path

from umauc_lightning.errors import InputError

MOST_COLUMNS = 5_000
MOST_CATEGORIES = 50_000
MOST_IMAGE_PIXELS = 80_000_000
MOST_IMAGE_SIDE = 1_024
_USABLE_SHARE_OF_MEMORY = 0.7


def require_columns(count: int, source: object) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{source} has {count:,} columns; the limit is {MOST_COLUMNS:,}.")


def require_memory(needed: float, what: object) -> None:
    if needed > (usable := _USABLE_SHARE_OF_MEMORY * _memory()):
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory; the limit on this machine is {usable / 1e9:.1f} GB. "
            "Fit on a sample: predict takes a table of any length."
        )


def _memory() -> float:
    sizes = [float("inf")]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf.
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # A container's share.
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes)
