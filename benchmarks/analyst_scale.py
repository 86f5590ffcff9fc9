"""Time and peak memory of the whole `umauc fit` and `umauc predict` commands, against rows, groups and columns.

With ``against=COMMIT``, that commit of this repository takes turns with today's code on the first two tables.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks import harness
from umauc_lightning.analyst.example import example_tables

ROOT = Path(__file__).parents[1]


class Shape(NamedTuple):
    rows: int = 300_000
    groups: int = 3_000
    numbers: int = 24
    categories: int = 6
    levels: int = 10


EXAMPLE, BASE = "the example", "300,000 rows"
TABLES = {
    EXAMPLE: None,
    BASE: Shape(),
    "3,000,000 rows": Shape(rows=3_000_000),
    "50,000 groups": Shape(groups=50_000),
    "500 columns": Shape(rows=3_000, groups=30, numbers=400, categories=100),
    "2,000 columns": Shape(rows=3_000, groups=30, numbers=1_600, categories=400),
    "200 category columns": Shape(rows=5_000, groups=30, numbers=0, categories=200, levels=250),
}
EARLIER = {f"{name}, earlier": name for name in (EXAMPLE, BASE)}
RATIOS = [*EARLIER.items(), ("3,000,000 rows", BASE), ("50,000 groups", BASE), ("2,000 columns", "500 columns")]


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    commit = harness.setting(options, "against")
    gigabytes: dict[str, float] = {}

    def timed(name: str, arguments: list[str], source: Path) -> float:
        environment = os.environ | {"OMP_NUM_THREADS": str(options.threads), "PYTHONPATH": str(source / "src")}
        seconds, gigabytes[name] = harness.measure_python([*harness.UMAUC, *arguments], environment)
        print(f"{name}: {seconds:.1f} s, {gigabytes[name]:.2f} GB", flush=True)
        return seconds

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, shape in TABLES.items():
            _write_table(folder / name, shape)
        cases = {name: (folder / name, ROOT) for name in TABLES}
        if commit:
            subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder / "earlier"], check=True)
            subprocess.run(["git", "-C", folder / "earlier", "checkout", "--quiet", commit], check=True)
            cases = {name: (folder / table, folder / "earlier") for name, table in EARLIER.items()} | cases
        samples: harness.Samples = {}
        for command in ("fit", "predict"):
            contenders = {
                f"{command}, {name}": partial(
                    timed, f"{command}, {name}", _arguments(command, table, folder / f"model of {name}"), source
                )
                for name, (table, source) in cases.items()
            }
            samples |= harness.interleave(contenders, options.rounds)
    ratios = {
        f"{command}, {top} ÷ {bottom}": harness.ratio(samples, f"{command}, {top}", f"{command}, {bottom}")
        for command in ("fit", "predict")
        for top, bottom in RATIOS
        if top in cases
    }
    seconds = {name: harness.spread(values) for name, values in samples.items()}
    harness.print_spreads(seconds | ratios)
    figures = {"against": commit, "seconds": seconds, "peak_gigabytes": gigabytes, "ratios": ratios}
    harness.save("analyst_scale", options, figures)


def _arguments(command: str, table: Path, model: Path) -> list[str]:
    if command == "predict":
        return [command, str(model), f"{table}/rows.csv", f"--out={model} scores.csv"]
    order = [f"--order={table}/order.csv", "--most-positive=highest"]
    return [command, f"{table}/rows.csv", "--group=group", *order, f"--out={model}", "--overwrite"]


def _write_table(folder: Path, shape: Shape | None) -> None:
    folder.mkdir()
    if shape is None:
        tables = example_tables()
        for name, file in (("people", "rows.csv"), ("counties", "order.csv")):
            tables[name].rename(columns={"county": "group"}).to_csv(folder / file, index=False)
        return
    rng = np.random.default_rng(0)
    rates, group = rng.uniform(0.05, 0.6, shape.groups), rng.permutation(shape.rows) % shape.groups
    positive = rng.random(shape.rows) < rates[group]
    columns = {"group": group} | {f"x{i}": rng.normal(positive * 0.4, 1).round(6) for i in range(shape.numbers)}
    levels = np.array([f"level {index}" for index in range(shape.levels)])
    for index in range(shape.categories):  # Positives lean to the later levels.
        columns[f"c{index}"] = levels[(shape.levels * rng.beta(1 + 0.2 * positive, 1)).astype(int)]
    csv.write_csv(pa.table(columns), folder / "rows.csv")
    pd.Series(rates, name="rate").rename_axis("group").to_csv(folder / "order.csv")


if __name__ == "__main__":
    main()
