"""Three sets of areas whose subgroups' true rates are known, from $UMAUC_DATA_DIR/ecological.

registration.csv is `matproii` of R's ei (King 1997), literacy_1910.csv `census` of eco (Imai, Lu and Strauss), and
party_2001.csv `senc` of eiPack (Lau, Moore and Kellermann), each saved with its own column names.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Areas:
    """``people`` and ``truth`` are (areas, subgroups). ``rates`` is what each area publishes."""

    subgroups: list[str]
    people: np.ndarray
    rates: np.ndarray
    truth: np.ndarray

    def overall(self, cells: np.ndarray) -> np.ndarray:
        """(…, areas, subgroups) rates → each subgroup's rate over all the areas."""
        return (cells * self.people).sum(-2) / self.people.sum(0)

    def errors(self, cells: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, float]:
        """Of estimates for each area and subgroup, with 90% intervals. Cells of under ten people are left out."""
        shown = self.people >= 10
        return {
            "cell_error": float(np.abs(cells - self.truth)[shown].mean()),
            "cell_coverage": float(((low <= self.truth) & (self.truth <= high))[shown].mean()),
            "cell_width": float((high - low)[shown].mean()),
        }


def all_areas() -> dict[str, Areas]:
    folder = Path(os.environ["UMAUC_DATA_DIR"]) / "ecological"
    party = pd.read_csv(folder / "party_2001.csv")
    people = party[["white", "black", "natam"]].to_numpy()
    democrats = party[["whdem", "bldem", "natamdem"]].to_numpy()
    return {
        "registration": _by_race(pd.read_csv(folder / "registration.csv")[["x", "t", "n", "tb", "tw"]]),
        "literacy": _by_race(pd.read_csv(folder / "literacy_1910.csv")[["X", "Y", "N", "W1", "W2"]]),
        "party": Areas(
            ["White", "Black", "Native American"],
            people,
            democrats.sum(1) / people.sum(1),
            democrats / np.maximum(people, 1),
        ),
    }


def _by_race(columns: pd.DataFrame) -> Areas:
    share, rate, size, *truth = columns.to_numpy().T
    black = (share * size).round()
    return Areas(["Black", "White"], np.column_stack([black, size - black]).astype(int), rate, np.column_stack(truth))
