"""UCI Adult and Bank Marketing, grouped as an analyst might have them.

Adult: Becker and Kohavi (1996), doi:10.24432/C5XW20. Bank Marketing: Moro, Rita and Cortez, doi:10.24432/C5K306.
The label serves only to order the groups, and to measure the AUC at the end.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

TASKS = ("Adult / occupation", "Adult / 10 simulated bags", "Bank / job", "Bank / month")
_ADULT_COLUMNS = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex "
    "capital-gain capital-loss hours-per-week native-country label"
)


@dataclass
class Task:
    train: pd.DataFrame
    group: pd.Series
    rates: pd.Series
    test: pd.DataFrame
    test_labels: np.ndarray


def load_task(name: str, folder: Path, seed: int, tuning: bool = False) -> Task:
    """A quarter of the rows are held out. For tuning, that quarter is dropped and another is held out."""
    table, grouping = name.split(" / ")
    rows = _adult(folder) if table == "Adult" else _bank(folder)
    rng = np.random.default_rng(seed)
    for _ in range(1 + tuning):
        rows = rows.iloc[rng.permutation(len(rows))]
        test, rows = rows.iloc[: len(rows) // 4], rows.iloc[len(rows) // 4 :]
    if grouping not in rows:
        rows, grouping = _simulated_bags(rows, rng), "bag"
    rates = rows.groupby(grouping)["label"].mean()
    features = [column for column in rows if column not in ("label", grouping)]
    return Task(rows[features], rows[grouping], rates, test[features], test["label"].to_numpy())


def _adult(folder: Path) -> pd.DataFrame:
    options = {"names": _ADULT_COLUMNS.split(), "skipinitialspace": True, "comment": "|"}
    rows = pd.concat([pd.read_csv(folder / name, **options) for name in ("adult.data", "adult.test")])
    return rows.assign(label=rows["label"].str.startswith(">")).drop(columns="fnlwgt")  # A survey weight.


def _bank(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / "bank-full.csv", sep=";")
    return rows.assign(label=rows["y"] == "yes").drop(columns=["y", "duration"])  # duration leaks the label.


def _simulated_bags(rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Ten equal bags with priors from 0.5 to 0.05, as large as they can be with no row used twice."""
    priors = np.linspace(0.5, 0.05, 10)
    size = int(rows["label"].sum() / priors.sum())
    positives = (size * priors).astype(int)
    parts = []
    for label, counts in ((True, positives), (False, size - positives)):
        parts.append(rows[rows["label"] == label].head(counts.sum()).assign(bag=np.repeat(np.arange(10), counts)))
    bags = pd.concat(parts)
    return bags.iloc[rng.permutation(len(bags))]
