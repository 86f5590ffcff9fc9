"""A comparison's files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from umauc_lightning.errors import InputError, listing
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.pages.rendering import render_page
from umauc_lightning.pages.style import data_uri, save_figure
from umauc_lightning.research.results.comparison.arrangement import Access, Arrangement, Cell
from umauc_lightning.research.results.comparison.grids import cells_grid, differences_grid, standings
from umauc_lightning.research.results.comparison.labels import Labels
from umauc_lightning.research.results.comparison.metrics import Metric
from umauc_lightning.research.results.comparison.plots import plot_against
from umauc_lightning.research.results.grid import LATEX_NEEDS, latex, markdown
from umauc_lightning.tables.spreadsheet import write_csv

FILES = tuple(f"comparison.{kind}" for kind in ("md", "tex", "csv", "html"))
_ORACLES = {Access.NONE: "", Access.TUNING: "tuning", Access.TRAINING: "training"}


@dataclass(frozen=True)
class Written:
    """The Markdown, the CSV file's header and rows, and each plot's file."""

    text: str
    header: list[str]
    rows: list[list[object]]
    plots: dict[str, Path]


def write_comparison(
    out: Path,
    arrangement: Arrangement,
    metric: Metric,
    *,
    names: Mapping[str, str],
    against: str | None,
    plotted: Sequence[str],
    notes: Sequence[str],
) -> Written:
    labels = Labels(arrangement, names)
    differences = differences_grid(arrangement, labels, metric, _reference(arrangement, labels, against))
    grids = [cells_grid(arrangement, labels, metric), *filter(None, [differences])]
    require_writable(out)
    plots, images = {}, {}
    for key in plotted:
        figure, plots[key] = plot_against(key, arrangement, labels, metric), out / _file_name(key)
        for suffix in (".png", ".pdf"):
            save_figure(figure, plots[key].with_suffix(suffix))
        images[f"{metric.title} against {key}"] = data_uri(plots[key])
    text = "\n\n".join(map(markdown, grids))
    write_text(out / "comparison.md", "\n\n".join([text, *(f"![]({path.name})" for path in plots.values())]) + "\n")
    write_text(
        out / "comparison.tex", "\n\n".join([LATEX_NEEDS, *map(latex, grids, ["comparison", "differences"])]) + "\n"
    )
    write_text(out / "comparison.html", render_page("comparison.html", grids=grids, images=images, notes=notes))
    header, rows = _long_table(arrangement, metric)
    write_csv(out / "comparison.csv", header, rows)
    return Written(text, header, rows, plots)


def _file_name(key: str) -> str:
    return "against-" + re.sub(r"[^\w.]", "-", key) + ".png"


def _reference(arrangement: Arrangement, labels: Labels, against: str | None) -> list[Cell]:
    """The rival of that label or method; by default Um-AUC, or else any, in either case with the most runs."""
    rivals = arrangement.rivals()
    named = [rival for rival in rivals if labels.rival(rival[0]) == against]
    named = named or [rival for rival in rivals if rival[0].at(["method"]) == (against or "umauc",)]
    if against is not None and len(named) != 1:
        choices = listing([labels.rival(rival[0]) for rival in named or rivals], 20)
        raise InputError(f"--against must name one of {choices}; got {against!r}.")
    return max(named or rivals, key=lambda rival: sum(len(cell.runs) for cell in rival))


def _long_table(arrangement: Arrangement, metric: Metric) -> tuple[list[str], list[list[object]]]:
    axes, (winners, p_values) = [*arrangement.rows, *arrangement.columns], standings(arrangement, metric)
    rows: list[list[object]] = [
        [
            *cell.at(axes),
            *(_ORACLES[cell.access], len(cell.runs), cell.mean, cell.sd, cell in winners, p_values.get(cell)),
            " ".join(f"{key}={value}" for key, value in cell.recipe if "_target_" not in key),
        ]
        for cell in arrangement.cells
    ]
    return [*axes, "oracle", "seeds", "mean", "sd", "best", "p_against_best", "other_settings"], rows
