"""`umauc fit` with its defaults: AUC on real tables, and false alarms on groups that don't differ. Nothing is timed.

Needs adult.data, adult.test and bank-full.csv in $UMAUC_DATA_DIR/tables. Adult: Becker and Kohavi (1996),
doi:10.24432/C5XW20. Bank Marketing: Moro, Rita and Cortez, doi:10.24432/C5K306.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import harness
from benchmarks.natural_tables import data_folder
from umauc_lightning import UmAUCRanker
from umauc_lightning.analyst.commands.fitting import fit_files
from umauc_lightning.analyst.inputs.files import Files
from umauc_lightning.analyst.inputs.ranking import Order
from umauc_lightning.model.trained import Model, load

NULL_TRIES, NULL_ROWS = 20, 5_000
TASKS = ("Adult / occupation", "Adult / 10 simulated bags", "Bank / 10 simulated bags", "Bank / job", "Bank / month")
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


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    folder = data_folder()
    results: dict[str, Any] = {}
    for name in TASKS:
        runs = pd.DataFrame([_measure(load_task(name, folder, seed), seed) for seed in range(options.rounds)])
        results[name] = runs.to_dict("list")
        print(name, runs.mean(numeric_only=True).round(4).to_dict(), set(runs["chosen"]), flush=True)
    verdicts = [_null_verdict(load_task(TASKS[0], folder, 0), seed) for seed in range(NULL_TRIES)]
    results["no_signal"] = {"tries": NULL_TRIES, "count": verdicts.count("no_signal")}
    print(results["no_signal"])
    harness.save("analyst_auc", options, results)


def _fit(rows: pd.DataFrame, rates: pd.Series, seed: int, method: str = "auto") -> tuple[Model, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows.to_csv(folder / "rows.csv", index=False)
        rates.rename("rate").rename_axis("group").to_csv(folder / "order.csv")
        files = Files([folder / "rows.csv"], Order(folder / "order.csv"), "group")
        summary = fit_files(files, UmAUCRanker(method, random_state=seed), folder / "model")
        return load(folder / "model"), summary


def _measure(task: Task, seed: int) -> dict[str, Any]:
    rows, rng = task.train.assign(group=task.group), np.random.default_rng(seed)
    model, summary = _fit(rows, task.rates, seed)
    # A column that describes the group, and tracks its rate. New rows are all of one group.
    tracker = task.rates + rng.normal(0, 0.3 * task.rates.std(), len(task.rates))
    misled, _ = _fit(rows.assign(tracker=task.group.map(tracker)), task.rates, seed)
    noise = 0.6 * tracker.std()  # The same, as if measured anew for each row.
    noisily_misled, _ = _fit(rows.assign(tracker=rng.normal(task.group.map(tracker), noise)), task.rates, seed)
    trackers = np.full(len(task.test), tracker.median())
    encode = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    ridge = make_pipeline(encode, Ridge()).fit(task.train, task.group.map(task.rates.rank()))
    scores = {
        "auto": model.decision_function(task.test),
        "with_group_level_column": misled.decision_function(task.test.assign(tracker=trackers)),
        "with_noisy_one": noisily_misled.decision_function(task.test.assign(tracker=rng.normal(trackers, noise))),
        "umauc_plus": _fit(rows, task.rates, seed, "umauc_plus")[0].decision_function(task.test),
        "ridge_on_rank": ridge.predict(task.test),
    }
    aucs = {name: float(roc_auc_score(task.test_labels, values)) for name, values in scores.items()}
    return aucs | {"chosen": f"{summary['method']} with {summary['network']}", "cautions": len(summary["cautions"])}


def _null_verdict(task: Task, seed: int) -> str:
    rng = np.random.default_rng(seed)
    rows = task.train.sample(NULL_ROWS, random_state=rng).assign(group=rng.integers(10, size=NULL_ROWS))
    return _fit(rows, pd.Series(range(10)), seed)[1]["verdict"]


def load_task(name: str, folder: Path, seed: int) -> Task:
    """A quarter of the rows are held out."""
    table, grouping = name.split(" / ")
    rows = _adult(folder) if table == "Adult" else _bank(folder)
    rng = np.random.default_rng(seed)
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


if __name__ == "__main__":
    main()
