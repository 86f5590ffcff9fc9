"""Our runs, arranged as the paper's two tables.

``paper.csv`` holds the figures of Xie, Liu and Li, "AUC Optimization from Multiple Unlabeled Datasets".
"""

import csv
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from umauc_lightning.runs.rows import Row

PAPER_BACKBONES = {"kmnist": "mlp", "cifar10": "resnet32", "cifar100": "resnet32"}
PAPER_EPOCHS = 150
_ORDER = [
    *("uniform", "biased", "concentrated", "biased_concentrated"),
    *("llp_vat_star", "llp_vat", "um_ssc_star", "um_ssc", "umauc", "umauc_pairwise", "umauc_adamw", "umauc_plus"),
    *("dllp", "easy_llp", *PAPER_BACKBONES),
]


class Place(NamedTuple):
    """A cell of the paper's grids."""

    dataset: str
    m: int
    prior: str
    imbalance: str
    tau: float | None
    method: str

    @property
    def table(self) -> int:
        return 1 if self.imbalance == "none" else 2

    @property
    def sizes(self) -> str:
        return self.imbalance if self.tau is None else f"tau = {self.tau:g}"


class PaperFigure(NamedTuple):
    mean: float
    sd: float


@dataclass
class Cell:
    """Runs that differ in nothing but their seed. With none, it is a gap."""

    place: Place
    label: str
    runs: list[Row] = field(default_factory=list)

    @property
    def mean(self) -> float | None:
        return statistics.mean(run.test_auc for run in self.runs) if self.runs else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(run.test_auc for run in self.runs) if len(self.runs) > 1 else None

    @property
    def paper(self) -> PaperFigure | None:
        return paper_figures().get(self.place)

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.paper is None else self.mean - self.paper.mean

    def lines(self) -> list[str]:
        ours = "not run"
        if self.runs:
            spread = "" if self.sd is None else f" ± {self.sd:.3f}"
            ours = f"{self.mean:.3f}{spread} (n={len(self.runs)})"
        if self.paper is None:
            return [ours]
        difference = "" if self.difference is None else f", {self.difference:+.3f}"
        return [ours, f"paper {self.paper.mean:.3f}{difference}"]


class Setting(NamedTuple):
    dataset: str
    backbone: str
    epochs: int
    variant: str = ""
    data: str = ""

    def __str__(self) -> str:
        data = f"data {self.data}" if self.data else ""
        parts = [self.dataset, self.backbone, f"{self.epochs} epochs", self.variant, data]
        return ", ".join(filter(None, parts))


@dataclass
class Block:
    """The part of one table that was trained in one way."""

    table: int
    setting: Setting
    cells: list[Cell]

    def grid(self) -> tuple[list[str], list[list[list[str]]]]:
        """The header, and for each row and column the lines of text in it."""
        placed: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
        for cell in sorted(self.cells, key=lambda cell: (cell.place.m, _rank(cell.place.prior), _column_rank(cell))):
            placed[self._row_heading(cell)][self._column_heading(cell)] = cell.lines()
        columns = list(dict.fromkeys(map(self._column_heading, sorted(self.cells, key=_column_rank))))
        body = [
            [[text] for text in heading] + [lines.get(column, ["not run"]) for column in columns]
            for heading, lines in placed.items()
        ]
        stub = ["m", "prior"] if self.table == 1 else ["m", "prior", "method"]
        return [*stub, *columns], body

    def _row_heading(self, cell: Cell) -> tuple[str, ...]:
        heading = (str(cell.place.m), cell.place.prior)
        return heading if self.table == 1 else (*heading, cell.label)

    def _column_heading(self, cell: Cell) -> str:
        return cell.label if self.table == 1 else cell.place.sizes


@cache
def paper_figures() -> dict[Place, PaperFigure]:
    """Table 2 names no prior; we take it as uniform."""
    figures = {}
    for line in csv.DictReader((files(__package__) / "paper.csv").read_text().splitlines()):
        place = Place(
            dataset=line["dataset"],
            m=int(line["m"]),
            prior=line["prior"] or "uniform",
            imbalance=line["imbalance"],
            tau=float(line["tau"]) if line["tau"] else None,
            method=line["method"],
        )
        figures[place] = PaperFigure(mean=float(line["mean_auc"]), sd=float(line["std"]))
    return figures


def build_blocks(rows: Sequence[Row]) -> list[Block]:
    """Our runs, and a gap for each of the paper's cells that they leave out."""
    cells: dict[tuple[int, Setting], list[Cell]] = defaultdict(list)
    for setting, members in _by_setting(rows).items():
        for cell in _pooled(members):
            cells[cell.place.table, setting].append(cell)
    for place in paper_figures():
        setting = Setting(dataset=place.dataset, backbone=PAPER_BACKBONES[place.dataset], epochs=PAPER_EPOCHS)
        if all(cell.place != place for cell in cells[place.table, setting]):
            cells[place.table, setting].append(Cell(place=place, label=place.method))
    blocks = [Block(table=table, setting=setting, cells=content) for (table, setting), content in cells.items()]
    return sorted(blocks, key=_block_rank)


def _pooled(rows: Sequence[Row]) -> list[Cell]:
    """The cells of runs with one `Setting`. A method that ran with several settings shows the hash of each."""
    hashes = _grouped((row.key.method, row.key.settings) for row in rows)
    runs = defaultdict(list)
    for row in rows:
        key = row.key
        place = Place(
            dataset=key.dataset, m=key.m, prior=key.prior, imbalance=key.imbalance, tau=key.tau, method=key.method
        )
        label = f"{key.method} (oracle)" if row.oracle else key.method
        if len(hashes[key.method]) > 1:
            label += f" [{key.settings}]"
        runs[place, label].append(row)
    return [Cell(place=place, label=label, runs=seeds) for (place, label), seeds in runs.items()]


def _by_setting(rows: Sequence[Row]) -> dict[Setting, list[Row]]:
    digests = _grouped((row.key.dataset, row.data) for row in rows)
    # The same settings may be spelt in several ways, such as by restating a default.
    spellings = _grouped((row.key.settings or row.variant, row.variant) for row in rows)
    members = defaultdict(list)
    for row in rows:
        setting = Setting(
            dataset=row.key.dataset,
            backbone=row.key.backbone,
            epochs=row.key.epochs,
            variant=min(sorted(spellings[row.key.settings or row.variant]), key=len),
            data=row.data if len(digests[row.key.dataset]) > 1 else "",
        )
        members[setting].append(row)
    return members


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for key, value in pairs:
        groups[key].add(value)
    return groups


def _rank(name: str) -> tuple[int, str]:
    return _ORDER.index(name) if name in _ORDER else len(_ORDER), name


def _column_rank(cell: Cell) -> tuple:
    return -(cell.place.tau or 0), cell.place.imbalance, _rank(cell.place.method), cell.label


def _block_rank(block: Block) -> tuple:
    empty = not any(cell.runs for cell in block.cells)
    return block.table, empty, _rank(block.setting.dataset), -block.setting.epochs, block.setting
