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

from umauc_lightning.runs.ledger import Row

PAPER_BACKBONES = {"kmnist": "mlp", "cifar10": "resnet32", "cifar100": "resnet32"}
PAPER_EPOCHS = 150
_ORDER = [
    *("uniform", "biased", "concentrated", "biased_concentrated"),
    *("llp_vat_star", "llp_vat", "um_ssc_star", "um_ssc", "umauc", "umauc_pairwise", "umauc_adamw", "umauc_plus"),
    *PAPER_BACKBONES,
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
    def paper(self) -> tuple[float, float] | None:
        return paper_figures().get(self.place)

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.paper is None else self.mean - self.paper[0]

    def lines(self) -> list[str]:
        ours = "not run"
        if self.runs:
            ours = f"{self.mean:.3f}" + ("" if self.sd is None else f" ± {self.sd:.3f}") + f" (n={len(self.runs)})"
        if self.paper is None:
            return [ours]
        return [ours, f"paper {self.paper[0]:.3f}" + ("" if self.difference is None else f", {self.difference:+.3f}")]


class Setting(NamedTuple):
    dataset: str
    backbone: str
    epochs: int
    variant: str = ""
    data: str = ""

    def __str__(self) -> str:
        parts = [self.dataset, self.backbone, f"{self.epochs} epochs", self.variant, self.data and f"data {self.data}"]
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
            stub = (str(cell.place.m), cell.place.prior)
            row, column = (stub, cell.label) if self.table == 1 else ((*stub, cell.label), cell.place.sizes)
            placed[row][column] = cell.lines()
        in_order = sorted(self.cells, key=_column_rank)
        columns = list(dict.fromkeys(cell.label if self.table == 1 else cell.place.sizes for cell in in_order))
        body = [
            [[text] for text in row] + [lines.get(column, ["not run"]) for column in columns]
            for row, lines in placed.items()
        ]
        return ["m", "prior", *(["method"] if self.table == 2 else []), *columns], body


@cache
def paper_figures() -> dict[Place, tuple[float, float]]:
    """Mean and standard deviation. Table 2 names no prior; we take it as uniform."""
    figures = {}
    for line in csv.DictReader((files(__package__) / "paper.csv").read_text().splitlines()):
        tau = float(line["tau"]) if line["tau"] else None
        place = Place(
            line["dataset"], int(line["m"]), line["prior"] or "uniform", line["imbalance"], tau, line["method"]
        )
        figures[place] = float(line["mean_auc"]), float(line["std"])
    return figures


def build_blocks(rows: Sequence[Row]) -> list[Block]:
    cells: dict[tuple[int, Setting], dict[tuple[Place, str], Cell]] = defaultdict(dict)
    for setting, members in _by_setting(rows).items():
        for row in members:
            place = Place(*(getattr(row.key, name) for name in Place._fields))
            label = row.key.method + " (oracle)" * row.oracle
            if len({other.key.settings for other in members if other.key.method == row.key.method}) > 1:
                label += f" [{row.key.settings}]"
            cells[place.table, setting].setdefault((place, label), Cell(place, label)).runs.append(row)
    for place in paper_figures():
        block = cells[place.table, Setting(place.dataset, PAPER_BACKBONES[place.dataset], PAPER_EPOCHS)]
        if all(other != place for other, _ in block):
            block[place, place.method] = Cell(place, place.method)
    blocks = [Block(table, setting, list(content.values())) for (table, setting), content in cells.items()]
    return sorted(blocks, key=_block_rank)


def _by_setting(rows: Sequence[Row]) -> dict[Setting, list[Row]]:
    digests = _grouped((row.key.dataset, row.data) for row in rows)
    # The same settings may be spelt in several ways, such as by restating a default.
    spellings = _grouped((row.key.settings or row.variant, row.variant) for row in rows)
    members = defaultdict(list)
    for row in rows:
        variant = min(sorted(spellings[row.key.settings or row.variant]), key=len)
        data = row.data if len(digests[row.key.dataset]) > 1 else ""
        members[Setting(row.key.dataset, row.key.backbone, row.key.epochs, variant, data)].append(row)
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
