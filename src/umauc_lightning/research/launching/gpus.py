"""Sharing a machine's cards out among the jobs of ``launcher=parallel``."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from umauc_lightning.errors import InputError, require_integer

_ONE_FOR_EACH_CORE = -1
# A worker keeps its place for the whole sweep, or it would leave a CUDA context on every card.
_places: dict[Path, tuple[int, Any]] = {}


def card_count(accelerator: str) -> int:
    import torch  # Only a sweep that is about to train asks.

    return torch.cuda.device_count() if accelerator != "cpu" and torch.cuda.is_available() else 0


def jobs_at_once(asked: int, jobs_per_card: int | None, cards: int) -> int:
    """joblib's ``n_jobs``. ``asked`` is ``hydra.launcher.n_jobs``."""
    if jobs_per_card is not None:
        require_integer("parallel.jobs_per_card", jobs_per_card, 1)
        if not cards:
            raise InputError("parallel.jobs_per_card needs a GPU. On a CPU, set hydra.launcher.n_jobs.")
        if asked != _ONE_FOR_EACH_CORE:
            raise InputError("Set parallel.jobs_per_card or hydra.launcher.n_jobs, not both.")
    return cards * (jobs_per_card or 1) if cards and asked == _ONE_FOR_EACH_CORE else asked


def claim_card(sweep_folder: Path, cards: int) -> int:
    """This worker's card. Workers take the first free place, and places go round the cards."""
    if cards < 2:
        return 0
    places = count()
    while sweep_folder not in _places:
        place = next(places)
        with suppress(Timeout):
            _places[sweep_folder] = place, FileLock(sweep_folder / f"worker-{place}.lock").acquire(timeout=0)
    return _places[sweep_folder][0] % cards
