"""Cells, laid out and named as the paper's two tables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from umauc_lightning.research.results.cells import Cell
from umauc_lightning.research.results.grid import Entry, Grid, mean_and_sd, usual_seeds
from umauc_lightning.research.results.names import DATASETS, METHODS, PRIORS, STAR_NOTE, rank
from umauc_lightning.research.results.paper import PAPER_BACKBONES, PAPER_EPOCHS

_SUBJECTS = {1: "distributions of the priors", 2: "bags of unequal size"}
_PRIORS_NOTE = "The priors are uniform (D_u), biased (D_b), concentrated (D_c), or biased and concentrated (D_bc)."


def paper_table(number: int, cells: Sequence[Cell]) -> Grid:
    """Table 1 has a column for each method, with the best in bold. Table 2 has one for each kind of imbalance."""
    several_methods = number == 2 and len({cell.place.method for cell in cells}) > 1
    rows: dict[tuple[str, ...], dict[str, Cell]] = defaultdict(dict)
    for cell in sorted(cells, key=_row_rank):
        rows[_row_heading(cell, several_methods)][_column_heading(cell)] = cell
    columns = {_column_heading(cell): cell for cell in sorted(cells, key=_column_rank)}
    seeds, spread = usual_seeds([len(cell.runs) for cell in cells if cell.runs])
    body = []
    for heading, row in rows.items():
        means = [cell.mean for cell in row.values() if cell.mean is not None and not cell.is_oracle]
        best = max(means) if number == 1 and len(means) > 1 else None
        body.append([*map(Entry, heading), *(_entry(row.get(column), best, seeds) for column in columns)])
    stub = ["Dataset", "Priors"] if number == 1 else ["Dataset", "m", "Method"][: 2 + several_methods]
    oracles = [index for index, cell in enumerate(columns.values(), len(stub)) if cell.is_oracle and number == 1]
    whose = "" if number == 1 or several_methods else f" of {method_name(cells[0])}"
    return Grid(
        caption=f"Test AUC{whose} for {_SUBJECTS[number]}, {spread}.",
        header=list(map(Entry, [*stub, *columns])),
        body=body,
        stub=len(stub),
        apart=min(oracles, default=None),
        footnotes=list(map(Entry, _notes(number, cells))),
    )


def other_settings(cells: Sequence[Cell]) -> Grid:
    """A row for each of ``cells`` that is set apart. A hash shows where nothing else tells two settings apart."""
    digests, hashes = defaultdict(set), defaultdict(set)
    for cell in filter(lambda cell: cell.runs, cells):
        digests[cell.place.dataset].add(cell.setting.data)
        hashes[cell.place.dataset, cell.place.method, cell.setting[:3]].add(cell.setting.settings)
    body, apart = [], [cell for cell in cells if cell.is_apart]
    for cell in sorted(apart, key=lambda cell: (rank(cell.place.dataset), cell.setting[:3], _row_rank(cell))):
        place, setting = cell.place, cell.setting
        parts = [setting.backbone, f"{setting.epochs} epochs", setting.variant, cell.code]
        if len(digests[place.dataset]) > 1:
            parts.append(f"data {setting.data}")
        if len(hashes[place.dataset, place.method, setting[:3]]) > 1:
            parts.append(f"settings {setting.settings}")
        bags = [f"m = {place.m}", place.prior, "" if place.table == 1 else place.sizes]
        heading = _dataset_name(cell), ", ".join(filter(None, parts)), ", ".join(filter(None, bags)), method_name(cell)
        body.append([*map(Entry, heading), _entry(cell, None, usual=0)])
    caption = "Test AUC under other settings, as the mean ± sd of as many seeds as stand in brackets."
    return Grid(caption, list(map(Entry, ["Dataset", "Settings", "Bags", "Method", "AUC"])), body, stub=4)


def method_name(cell: Cell) -> str:
    name = METHODS.get(cell.place.method, cell.place.method)
    return f"{name} (oracle)" if cell.is_oracle else name


def _dataset_name(cell: Cell) -> str:
    return DATASETS.get(cell.place.dataset, cell.place.dataset)


def _entry(cell: Cell | None, best: float | None, usual: int) -> Entry:
    if cell is None:
        return Entry("–", is_gap=True)
    aside = "" if cell.paper is None else f"paper {cell.paper.mean:.3f}"
    if cell.mean is None:
        return Entry("not run", aside=aside, is_gap=True)
    return Entry(
        mean_and_sd(cell.mean, cell.sd, len(cell.runs), usual),
        bold=cell.mean == best and not cell.is_oracle,
        aside=aside if cell.difference is None else f"{aside}, {cell.difference:+.3f}",
    )


def _notes(number: int, cells: Sequence[Cell]) -> list[str]:
    notes = [_PRIORS_NOTE] if number == 1 and any(cell.place.prior in PRIORS for cell in cells) else []
    if any(cell.place.method.endswith("_star") for cell in cells):
        notes.append(STAR_NOTE)
    unlike = {
        (_dataset_name(cell), cell.setting.backbone, cell.setting.epochs, rank(cell.place.method), method_name(cell))
        for cell in cells
        if (cell.setting.backbone, cell.setting.epochs) != (PAPER_BACKBONES.get(cell.place.dataset), PAPER_EPOCHS)
    }
    for (dataset, backbone, epochs), methods in groupby(sorted(unlike), key=lambda one: one[:3]):
        names = ", ".join(one[-1] for one in methods)
        notes.append(f"{names} on {dataset}: {backbone}, {epochs} epochs, and the method's other defaults.")
    versions = {f"{method_name(cell)} on {_dataset_name(cell)}: {cell.code}." for cell in cells if cell.code}
    return notes + sorted(versions)


def _row_heading(cell: Cell, with_method: bool) -> tuple[str, ...]:
    place = cell.place
    if place.table == 1:
        return f"{_dataset_name(cell)} (m = {place.m})", PRIORS.get(place.prior, place.prior)
    return (_dataset_name(cell), str(place.m), method_name(cell))[: 2 + with_method]


def _column_heading(cell: Cell) -> str:
    return method_name(cell) if cell.place.table == 1 else cell.place.sizes


def _row_rank(cell: Cell) -> tuple:
    """The paper's Table 1 goes by m first, and its Table 2 by the data set."""
    place = cell.place
    block = place.m if place.table == 1 and place.dataset in DATASETS else math.inf
    return block, rank(place.dataset), place.m, rank(place.prior), rank(place.method)


def _column_rank(cell: Cell) -> tuple:
    return -(cell.place.tau or 0), cell.place.imbalance, cell.is_oracle, rank(cell.place.method)
