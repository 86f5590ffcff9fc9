"""One look for every figure, drawn without pyplot's global state."""

import base64
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from umauc_lightning.files import atomic_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000"]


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
