"""Made-up people in towns, whose outcomes and towns' rates are known exactly."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from helpers import umauc

OUTCOMES = ("--label=outcome", "--positive=yes")


def _people(count=9_000, towns=40):
    rng = np.random.default_rng(0)
    town = rng.integers(towns, size=count)
    age = (rng.normal(48, 8, towns)[town] + rng.normal(0, 14, count)).round()
    smokes = rng.random(count) < rng.uniform(0.1, 0.6, towns)[town]
    bmi = (rng.normal(26, 2, towns)[town] + rng.normal(0, 4, count)).round(1)
    rents = rng.random(count) < 0.4
    log_odds = -1.9 + (age - 48) / 16 + 1.3 * smokes + (bmi - 26) / 5 + 0.5 * rents + rng.normal(0, 0.3, towns)[town]
    return pd.DataFrame(
        {
            "person": [f"{number:05d}" for number in range(count)],
            "town": [f"town {number}" for number in town],
            "age": age.clip(5).astype(int),
            "bmi": bmi,
            "smoker": np.where(smokes, "yes", "no"),
            "home": np.where(rents, "rents", "owns"),
            "outcome": np.where(rng.random(count) < expit(log_odds), "yes", "no"),
        }
    )


EVERYONE = _people()
PEOPLE, FRESH = EVERYONE[:6_000], EVERYONE[6_000:]
X, ILL = PEOPLE[["age", "bmi", "smoker"]], PEOPLE["outcome"] == "yes"
RATES = ILL.groupby(PEOPLE["town"]).mean().rename("rate")


def fit(folder, *flags, people=PEOPLE, rates=RATES):
    """The model never sees the column `home`."""
    folder = Path(folder)
    people.drop(columns="outcome").to_csv(folder / "people.csv", index=False)
    rates.to_csv(folder / "towns.csv")
    files = folder / "people.csv", "--order", folder / "towns.csv", "--out", folder / "model"
    result = umauc("fit", *files, "--group=town", "--id=person", "--exclude=home", "--overwrite", *flags)
    assert result.code == 0, result.text
    return folder / "model"


def page_text(path):
    html = Path(path).read_text(encoding="utf-8").partition("</style>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())
