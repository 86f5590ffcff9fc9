"""Subgroups' rates from tables of counts, beside Goodman's regression and what `ecological_pyei` recorded."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.areas import Areas, all_areas
from benchmarks.harness import arguments, save
from umauc_lightning import UmAUCRanker


def ours(areas: Areas) -> dict[str, Any]:
    counts = pd.DataFrame(areas.people, columns=areas.subgroups).stack().rename_axis(["area", "race"])
    counts = counts.reset_index(name="people")
    rows, known = counts[["race"]], {"groups": counts["area"], "weights": counts["people"]}
    start = time.process_time()
    ranker = UmAUCRanker(rates=True, random_state=0).fit(rows, areas.rates[counts["area"]], **known)
    overall = ranker.estimate(rows, "race", **known).loc[areas.subgroups]
    within = ranker.estimate(rows, "race", within_groups=True, **known)
    seconds = time.process_time() - start
    cells = [within[name].unstack()[areas.subgroups].to_numpy() for name in ("rate", "low", "high")]
    return {**overall.drop(columns="people").to_dict("list"), **areas.errors(*cells), "cpu_seconds": seconds}


def goodman(areas: Areas, is_weighted: bool) -> dict[str, Any]:
    """Least squares of the areas' rates on their subgroups' shares, with areas weighted by their people or alike."""
    sizes = areas.people.sum(1)
    roots = np.sqrt(sizes) ** is_weighted
    return {"rate": np.linalg.lstsq(areas.people * (roots / sizes)[:, None], areas.rates * roots)[0].tolist()}


if __name__ == "__main__":
    options, results = arguments(__doc__, rounds=1), {}
    pyei = json.loads(Path("results/benchmarks/ecological_pyei-cpu.json").read_text())
    for name, areas in all_areas().items():
        truth, found = areas.overall(areas.truth), {"ours": ours(areas), "pyei": pyei[name]}
        found |= {"goodman": goodman(areas, False), "goodman_weighted": goodman(areas, True)}
        print(name, areas.subgroups, truth.round(3))
        for method, figures in found.items():
            figures["error"] = float(np.abs(figures["rate"] - truth).mean())
            print(f"  {method:8}", *(f"{key} {np.round(value, 3)}" for key, value in figures.items()))
        results[name] = {"subgroups": areas.subgroups, "truth": truth.tolist(), **found}
    save("ecological", options, results)
