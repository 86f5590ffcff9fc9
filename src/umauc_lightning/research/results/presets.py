"""What a preset still lacks."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from umauc_lightning.research.configs import compose_config, plain_config
from umauc_lightning.research.launching.grid import grid_cells
from umauc_lightning.research.records.rows import Row, is_among

_AXES = ("prior", "m", "seed")


def lacking(preset: str, narrowing: Sequence[str], finished: Sequence[Row]) -> tuple[list[str], int]:
    """The overrides of each cell with no finished run under today's settings, and the number of cells."""
    choice = f"experiment={preset}"
    cells = grid_cells(compose_config([choice]), narrowing)
    composed = cache(lambda overrides: plain_config([choice, *overrides]))  # Composing is the slow part.
    missing = []
    for cell in cells:
        pairs = [override.partition("=") for override in cell]
        axes: dict[str, Any] = {key: text if key == "prior" else int(text) for key, _, text in pairs if key in _AXES}
        config = composed(tuple("".join(pair) for pair in pairs if pair[0] not in _AXES))
        if not is_among(config, finished, **axes):
            missing.append(" ".join(cell))
    return missing, len(cells)
