"""The largest input that is accepted. Each limit is well above real use, and checked before the costly work."""

import os
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from umauc_lightning.errors import InputError

MOST_COLUMNS = 5_000
MOST_CATEGORIES = 50_000
MOST_ROW_CHARACTERS = 1 << 24
MOST_IMAGE_PIXELS = 80_000_000
MOST_IMAGE_SIDE = 1_024
_USABLE_SHARE_OF_MEMORY = 0.7
_FIT_ON_A_SAMPLE = "Fit on a sample: predict takes a table of any length."


def require_columns(count: int, source: object) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"{source} has {count:,} columns; the limit is {MOST_COLUMNS:,}.")


def require_image_side(height: int, width: int) -> None:
    if max(height, width) > MOST_IMAGE_SIDE:
        raise InputError(f"The images are {height}×{width}; the limit is {MOST_IMAGE_SIDE} a side.")


def require_image_size(name: str, side: object) -> None:
    if side is not None and not (isinstance(side, Integral) and 1 <= int(side) <= MOST_IMAGE_SIDE):
        raise InputError(f"{name} must be from 1 to {MOST_IMAGE_SIDE}; got {side!r}.")


def most_unpacked_bytes(archive: Path) -> int:
    """Real tables shrink by much less than this."""
    return max(100 * archive.stat().st_size, 100_000_000)


def require_memory(needed: float, what: object, remedy: str = _FIT_ON_A_SAMPLE) -> None:
    if needed > (usable := _USABLE_SHARE_OF_MEMORY * _memory()):
        problem = f"{what} needs about {needed / 1e9:.1f} GB of memory"
        raise InputError(f"{problem}; the limit on this machine is {usable / 1e9:.1f} GB. {remedy}")


def _memory() -> float:
    sizes = [float("inf")]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf.
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # A container's share.
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(ImportError):  # What ulimit -v allows.
        import resource

        sizes += [limit for limit in resource.getrlimit(resource.RLIMIT_AS) if limit != resource.RLIM_INFINITY]
    return min(sizes)
