"""The figures of Xie, Liu and Li, "AUC Optimization from Multiple Unlabeled Datasets", from ``paper.csv``."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

PAPER_BACKBONES = {"kmnist": "mlp", "cifar10": "resnet32", "cifar100": "resnet32"}
PAPER_EPOCHS = 150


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
        return self.imbalance.capitalize() if self.tau is None else f"τ = {self.tau:g}"


class PaperFigure(NamedTuple):
    mean: float
    sd: float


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
