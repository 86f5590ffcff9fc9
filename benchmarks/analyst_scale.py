"""Time and peak memory of the `umauc fit` command, on 100,000 and 1,000,000 rows of 30 columns in 3,000 groups."""

import multiprocessing
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks import harness

ROWS, GROUPS, NUMBERS, CATEGORIES = (100_000, 1_000_000), 3_000, 24, 6


def main() -> None:
    options = harness.arguments(__doc__, rounds=1)
    gigabytes: dict[int, float] = {}

    def fit(folder: Path, rows: int) -> float:
        command = [str(Path(sys.executable).with_name("umauc")), "fit", f"{folder}/{rows}.csv", "--group=group"]
        command += [f"--order={folder}/order.csv", "--most-positive=highest", f"--out={folder}/model", "--overwrite"]
        start = time.perf_counter()
        child = os.posix_spawn(command[0], command, os.environ | {"OMP_NUM_THREADS": str(options.threads)})
        _, status, usage = os.wait4(child, 0)
        if status:
            raise SystemExit("umauc fit failed.")
        gigabytes[rows] = usage.ru_maxrss * 1024 / 1e9
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as name:
        # In a process of their own: a child's peak memory starts from its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_write_tables, (Path(name),))
        samples = harness.interleave({str(rows): partial(fit, Path(name), rows) for rows in ROWS}, options.rounds)
    ratio = harness.ratio(samples, str(ROWS[1]), str(ROWS[0]))
    print(f"seconds {samples}, ratio {ratio['median']:.1f}, peak GB {gigabytes}")
    harness.save("analyst_scale", options, {"seconds": samples, "ratio": ratio, "peak_gigabytes": gigabytes})


def _write_tables(folder: Path) -> None:
    rng = np.random.default_rng(0)
    rates, count = rng.uniform(0.05, 0.6, GROUPS), max(ROWS)
    group = rng.integers(GROUPS, size=count)
    positive = rng.random(count) < rates[group]
    columns = {"group": group} | {f"x{i}": rng.normal(positive * 0.4, 1).round(6) for i in range(NUMBERS)}
    levels = np.array([f"level {index}" for index in range(10)])
    columns |= {f"c{i}": levels[rng.binomial(9, 0.45 + 0.05 * positive)] for i in range(CATEGORIES)}
    for rows in ROWS:
        csv.write_csv(pa.table(columns).slice(0, rows), folder / f"{rows}.csv")
    pd.Series(rates, name="rate").rename_axis("group").to_csv(folder / "order.csv")


if __name__ == "__main__":
    main()
