"""Runs, pooled over their seeds and sorted into the paper's two tables or set apart from them."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from umauc_lightning.research.records.identity import code_settings
from umauc_lightning.research.records.rows import Row
from umauc_lightning.research.results.paper import PAPER_BACKBONES, PAPER_EPOCHS, PaperFigure, Place, paper_figures
from umauc_lightning.tables.spreadsheet import write_csv

_CSV_COLUMNS = (
    *Place._fields,
    *("backbone", "epochs", "variant", "settings", "data", "oracle", "seeds"),
    *("mean_auc", "sd", "paper_auc", "paper_sd", "difference", "set_apart"),
)


class Setting(NamedTuple):
    """How a cell's runs were trained. ``settings`` and ``data`` are hashes."""

    backbone: str
    epochs: int
    variant: str = ""
    settings: str = ""
    data: str = ""


@dataclass
class Cell:
    """Runs that differ in nothing but their seed. With none, it is a gap in the paper's grid."""

    place: Place
    setting: Setting
    runs: list[Row] = field(default_factory=list)
    is_apart: bool = False

    @property
    def mean(self) -> float | None:
        return statistics.mean(run.auc for run in self.runs) if self.runs else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(run.auc for run in self.runs) if len(self.runs) > 1 else None

    @property
    def is_oracle(self) -> bool:
        return any(run.oracle for run in self.runs)

    @property
    def code(self) -> str:
        """Which version of the user's code ran, where a run's record says."""
        configs = (run.record["config"] for run in self.runs if run.record)
        return ", ".join(f"{key}={value}" for key, value in code_settings(next(configs, {})).items())

    @property
    def paper(self) -> PaperFigure | None:
        return paper_figures().get(self.place)

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.paper is None else self.mean - self.paper.mean


def build_cells(rows: Sequence[Row]) -> list[Cell]:
    """In the tables, a method has one setting for each data set. The paper's data sets have their gaps, once begun."""
    cells = _pooled(rows)
    usual = [cell for cell in cells if _could_be_in_a_table(cell)]
    data = _commonest((cell.place.dataset, run.data) for cell in usual for run in cell.runs)
    usual = [cell for cell in usual if cell.setting.data == data[cell.place.dataset]]
    chosen = _commonest(((cell.place.dataset, cell.place.method), cell.setting) for cell in usual for _ in cell.runs)
    for cell in cells:
        cell.is_apart = cell not in usual or cell.setting != chosen[cell.place.dataset, cell.place.method]
    filled = {cell.place for cell in cells if not cell.is_apart}
    begun = {(place.table, place.dataset) for place in filled}
    gaps = [place for place in paper_figures() if (place.table, place.dataset) in begun and place not in filled]
    return cells + [Cell(place, Setting(PAPER_BACKBONES[place.dataset], PAPER_EPOCHS)) for place in gaps]


def _pooled(rows: Sequence[Row]) -> list[Cell]:
    spellings = defaultdict(set)  # The same settings may be spelt in several ways, such as by restating a default.
    for row in rows:
        spellings[row.key.settings or row.variant].add(row.variant)
    runs = defaultdict(list)
    for row in rows:
        key, variant = row.key, min(sorted(spellings[row.key.settings or row.variant]), key=len)
        place = Place(**{name: getattr(key, name) for name in Place._fields})
        runs[place, Setting(key.backbone, key.epochs, variant, key.settings, row.data)].append(row)
    return [Cell(place, setting, seeds) for (place, setting), seeds in runs.items()]


def _could_be_in_a_table(cell: Cell) -> bool:
    place, setting = cell.place, cell.setting
    is_the_papers = any((other.dataset, other.method) == (place.dataset, place.method) for other in paper_figures())
    return (
        not setting.variant
        and setting.backbone == PAPER_BACKBONES.get(place.dataset, setting.backbone)
        and (setting.epochs == PAPER_EPOCHS or not is_the_papers)
        and (place.table == 1 or place.prior == "uniform")
    )


def _commonest(pairs: Iterable[tuple]) -> dict:
    """For each key, the value that it has most often."""
    return {key: value for (key, value), _ in reversed(Counter(sorted(pairs)).most_common())}


def write_cells(path: Path, cells: Sequence[Cell]) -> None:
    write_csv(path, _CSV_COLUMNS, [[values.get(name) for name in _CSV_COLUMNS] for values in map(_values, cells)])


def _values(cell: Cell) -> dict[str, object]:
    values = cell.place._asdict() | cell.setting._asdict() | {"seeds": len(cell.runs), "set_apart": cell.is_apart}
    figures = {"mean_auc": cell.mean, "sd": cell.sd, "difference": cell.difference}
    if cell.runs:
        values["oracle"] = cell.is_oracle
    if cell.paper:
        figures.update(paper_auc=cell.paper.mean, paper_sd=cell.paper.sd)
    return values | {name: round(figure, 4) for name, figure in figures.items() if figure is not None}
