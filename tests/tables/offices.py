"""Tiny files as offices publish them, and `umauc fit` up to where training would start."""

from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

from helpers import umauc
from umauc_lightning.analyst import ranker
from umauc_lightning.analyst.inputs.preparation import Prepared, prepare

NAMES = ["Ash", "Birch", "Cedar", "Elm"]
CODES = ["03901", "03903", "07905", "43909"]
RATES = [31.4, 68.2, 12.5, 55.9]
BY_RATE = [1, 3, 0, 2]
ROWS = 120


class Reading(NamedTuple):
    code: int
    text: str
    prepared: Prepared | None

    def feature(self, name):
        return next(feature for feature in self.prepared.table.features if feature.name == name)


def people(groups=NAMES, **columns):
    rng = np.random.default_rng(0)
    traits = {"marker": rng.normal(6, 1, ROWS).round(2), "smoker": rng.choice(["yes", "no"], ROWS)}
    return pd.DataFrame({"county": np.resize(groups, ROWS), **traits, **columns})


def lines(header, template, *columns):
    return header + "\n" + "".join(template.format(*cells) + "\n" for cells in zip(*columns, strict=True))


ORDER = lines("county,rate", "{},{}", NAMES, RATES)


def saved(content, name):
    if isinstance(content, Path):
        return content
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def read(*flags, data=None, order=ORDER):
    found = []

    def keep(*arguments):
        found.append(prepare(*arguments))
        return found[0]

    files = saved(people() if data is None else data, "people.csv"), "--order", saved(order, "order.csv")
    with patch.object(ranker, "prepare", keep), patch.object(ranker, "learn", side_effect=SystemExit):
        code, text = umauc("fit", *files, "--group", "county", "--most-positive", "highest", *flags)
    return Reading(code, text, found[0] if found else None)


def assert_order(reading, groups=NAMES, places=BY_RATE):
    assert reading.code == 0, reading.text
    assert reading.prepared.groups.names == [groups[place] for place in places]
    assert reading.prepared.groups.bag_of_group.tolist() == list(range(len(places)))
