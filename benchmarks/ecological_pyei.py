"""PyEI on the areas of `benchmarks.ecological`, which reads what this records. Run it where `pyei` is installed.

The model is King's with Pareto priors, as in PyEI's own tests, or for three subgroups its multinomial-Dirichlet. One
short chain stands in for the default of several chains of 2,500 steps, so the time is far below what a user waits.
"""

import json
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pyei.r_by_c import RowByColumnEI
from pyei.two_by_two import TwoByTwoEI

from benchmarks.areas import Areas, all_areas

SAMPLING = {"chains": 1, "tune": 400, "draws": 300, "target_accept": 0.9, "random_seed": 0, "progressbar": False}


def sample(areas: Areas) -> tuple[np.ndarray, int]:
    """(draws, areas, subgroups) rates, and the number of divergences."""
    sizes = areas.people.sum(1)
    shares = areas.people.T / sizes
    if len(shares) == 2:
        model = TwoByTwoEI("king99_pareto_modification", pareto_scale=8, pareto_shape=2)
        model.fit(shares[0], areas.rates, sizes, **SAMPLING)
        draws = np.stack([model.sim_trace["posterior"][name].values[0] for name in ("b_1", "b_2")], axis=-1)
    else:
        model = RowByColumnEI("multinomial-dirichlet")
        model.fit(shares, np.stack([areas.rates, 1 - areas.rates]), sizes, **SAMPLING)
        draws = model.sim_trace["posterior"]["b"].values[0, ..., 0]
    return draws, int(model.sim_trace["sample_stats"]["diverging"].sum())


def measure(areas: Areas) -> dict[str, Any]:
    start = time.process_time()
    draws, divergences = sample(areas)
    seconds = time.process_time() - start
    # PyEI's own summary weighs areas by all their people, which is not the subgroup's rate.
    overall = areas.overall(draws)
    low, high = np.quantile(overall, [0.05, 0.95], axis=0)
    cells = areas.errors(draws.mean(0), *np.quantile(draws, [0.05, 0.95], axis=0))
    rates = {"rate": overall.mean(0).tolist(), "low": low.tolist(), "high": high.tolist()}
    return {**rates, **cells, "cpu_seconds": seconds, "divergences": divergences}


if __name__ == "__main__":
    results = {"version": version("pyei"), "sampling": SAMPLING}
    for name, areas in all_areas().items():
        results[name] = measure(areas)
        print(name, results[name], flush=True)
    Path("results/benchmarks/ecological_pyei-cpu.json").write_text(json.dumps(results, indent=2) + "\n")
