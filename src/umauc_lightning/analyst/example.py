"""Made-up people in made-up counties, with a hidden outcome, to try the product on."""

from pathlib import Path

import numpy as np
import pandas as pd

from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable, write_text
from umauc_lightning.tables.spreadsheet import write_table
from umauc_lightning.tables.table_files import read_table

_COUNTIES = "Alder Birch Cedar Elm Fir Hazel Juniper Larch Linden Maple Oak Pine Poplar Rowan Spruce Willow"


def example_tables(rows: int = 8_000, seed: int = 0) -> dict[str, pd.DataFrame]:
    """``people`` and ``counties`` to fit on, ``new`` to score, and ``audited`` with true outcomes to evaluate on.

    A fit may also use ``by_smoker``, a breakdown, and ``tested``, the true outcomes of a few of the people.
    ``outcomes`` has everyone's, and is the only one that is not written to a file.
    """
    rng = np.random.default_rng(seed)
    names = np.array(_COUNTIES.split())
    rates = rng.permutation(np.linspace(0.05, 0.55, len(names)))
    clinics = (12 - 15 * rates + rng.normal(0, 0.5, len(names))).round(1)  # Describes counties, not people.
    count = rows + 1_400
    county = rng.integers(len(names), size=count)
    ill = rng.random(count) < rates[county]
    everyone = pd.DataFrame(
        {
            "person": [f"{number:06d}" for number in range(1, count + 1)],
            "county": names[county],
            "age": rng.normal(44 + 12 * ill, 13).clip(18, 95).astype(int),
            "bmi": np.where(rng.random(count) < 0.05, np.nan, rng.normal(25.5 + 4 * ill, 4).round(1)),
            "smoker": np.where(rng.random(count) < 0.15 + 0.3 * ill, "yes", "no"),
            "exercise": np.array(["never", "weekly", "daily"])[rng.binomial(2, 0.55 - 0.25 * ill)],
            "last_visit": np.datetime64("2025-01-01") + rng.integers(365, size=count).astype("timedelta64[D]"),
            "clinics_per_10k": clinics[county],
            "outcome": np.where(ill, "yes", "no"),
        }
    )
    return {
        "people": everyone[:rows].drop(columns="outcome"),
        "counties": pd.DataFrame({"county": names, "rate": rates.round(3)}),
        "new": everyone[rows:-400].drop(columns=["county", "outcome"]),
        "audited": everyone[-400:],
        "by_smoker": pd.Series(ill, name="rate").groupby(everyone["smoker"]).mean().round(3).reset_index(),
        "tested": everyone[:rows][:200][["person", "outcome"]],
        "outcomes": everyone[:rows][["person", "outcome"]],
    }


def write_example(folder: Path) -> list[Path]:
    texts = {
        folder / f"{name}.csv": table.to_csv(index=False, lineterminator="\n")
        for name, table in example_tables().items()
        if name != "outcomes"
    }
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} already exists. Name another folder.")
    require_writable(folder)
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def fill_outcomes(path: Path) -> None:
    """Stands in for going out to check those of the example's people whom `umauc sample` named."""
    table = read_table(path)
    outcomes = table.text("person").map(example_tables()["outcomes"].set_index("person")["outcome"])
    if outcomes.isna().any() or not table.has("clinics_per_10k") or (table.text("outcome") != "").any():
        raise InputError(f"--fill takes a sample of the example's people.csv with no outcome yet, which {path} is not.")
    write_table([table.frame.assign(outcome=outcomes)], path)
