"""One look for every figure, drawn without pyplot's global state."""

import base64
import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from umauc_lightning.files import atomic_file
from umauc_lightning.research.results.names import METHODS

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000"]
_WITH_THEIR_OWN_COLOUR = ("umauc", "umauc_plus", "llp_vat_star", "llp_vat", "um_ssc_star", "um_ssc", "supervised")
_MOST_PANELS_ACROSS = 4


def colour_numbers(labels: Sequence[str]) -> dict[str, int]:
    """A different number for each label, to index `COLOURS` with. The main methods have theirs in every figure."""
    own = {METHODS[method]: number for number, method in enumerate(_WITH_THEIR_OWN_COLOUR)}
    numbers = {label: own[name] for label in labels if (name := label.removesuffix(" (oracle)")) in own}
    free = (number for number in itertools.count() if number not in numbers.values())
    return {label: numbers[label] if label in numbers else next(free) for label in labels}


def new_figure(columns: int = 1, rows: int = 1, size: tuple[float, float] = (4.6, 3.4)) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row. ``size`` is each panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), dpi=120, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, panels


def new_panels(count: int, alone: tuple[float, float], together: tuple[float, float]) -> tuple[Figure, list[Any], int]:
    """A figure, ``count`` axes, and how many stand in a row. The sizes are a panel's, alone and among others."""
    columns = min(_MOST_PANELS_ACROSS, count)
    figure, panels = new_figure(columns, math.ceil(count / columns), alone if count == 1 else together)
    for axes in panels[count:]:
        axes.set_visible(False)
    return figure, panels[:count], columns


def literal(text: str) -> str:
    """Users' text, safe from matplotlib's maths markup."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    """As PNG or PDF, by the suffix. Conferences refuse the Type 3 fonts that matplotlib would embed."""
    with atomic_file(path) as partial, rc_context({"pdf.fonttype": 42}):
        figure.savefig(partial, format=path.suffix.removeprefix("."))


def data_uri(png: Path) -> str:
    """A saved figure as an ``<img src>`` that needs no other file."""
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
