"""The verdict, the cautions and the drivers, through `umauc fit`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from helpers import umauc
from umauc_lightning.core.bags import Bags

RATES = np.linspace(0.9, 0.1, 6)


def mixture(rows):
    """Positives have a larger `up` and a smaller `down`. Group 0 has the highest rate."""
    rng = np.random.default_rng(0)
    group = rng.integers(len(RATES), size=rows)
    positive = rng.random(rows) < RATES[group]
    columns = {"up": rng.normal(1.5 * positive), "down": rng.normal(-1.5 * positive), "noise": rng.normal(size=rows)}
    return pd.DataFrame({"group": group, **columns})


def fit(rows):
    rows.to_csv("rows.csv", index=False)
    pd.Series(RATES, name="rate").rename_axis("group").to_csv("order.csv")
    flags = ["--group=group", "--order=order.csv", "--most-positive=highest", "--epochs=12", "--overwrite"]
    result = umauc("fit", "rows.csv", *flags)
    assert result.code == 0, result.text
    return json.loads(Path("model/summary.json").read_text()), result.text


def test_the_verdicts_rows_have_no_part_in_training_or_choosing():
    rows = mixture(1_000)
    bags = Bags.of_rows(torch.tensor(rows.to_numpy()), torch.tensor(rows["group"].to_numpy()))
    held_out = bags.hold_out(0.2, seed=0, most=len(rows))[1].source.numpy()
    # Shuffled among themselves, they leave each column's scaling as it was.
    shuffled, columns = rows.copy(), ["up", "down", "noise"]
    shuffled.loc[held_out, columns] = rows.loc[np.random.default_rng(0).permutation(held_out), columns].to_numpy()
    (before, _), (after, _) = fit(rows), fit(shuffled)
    assert (before["verdict"], after["verdict"]) == ("signal", "no_signal")
    assert before["held_out_rows"] == len(held_out)
    assert len(before["candidates"]) > 1
    assert (after["candidates"], after["epochs"]) == (before["candidates"], before["epochs"])


def test_groups_that_differ_in_several_ways_draw_a_caution_everywhere():
    rows = mixture(2_000)
    assert fit(rows)[0]["cautions"] == []
    summary, printed = fit(rows.assign(noise=rows["noise"] + rows["group"] % 2))
    (caution,) = summary["cautions"]
    assert "differ in several ways at once" in caution
    assert f"Caution: {caution}" in printed
    assert caution in Path("model/report.html").read_text()


def test_drivers_point_the_way_that_the_outcome_does():
    rows = mixture(2_000)
    rows["smoker"] = np.where(rows["up"] - rows["down"] > 1.5, "yes", "no")
    directions = {driver["column"]: driver["direction"] for driver in fit(rows)[0]["drivers"]}
    assert directions["up"] == "larger values score higher"
    assert directions["down"] == "smaller values score higher"
    assert directions["smoker"] == "highest for “yes”, lowest for “no”"
