"""What each of the additive model's priors is worth on the 65 tables and the splits kept for tuning. Nothing is timed.

It also tunes with whole sources left out: each source gets the variant that does best on all the others.
Needs what benchmarks/natural_tables.py does.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import harness
from benchmarks.natural_groups import LABELS, breakdown, directions, slope
from benchmarks.natural_tables import forty, source, split, tuning
from umauc_lightning import UmAUCRanker
from umauc_lightning.analyst.additive import Breakdown, Direction, Evidence, Fit, Priors
from umauc_lightning.stats import auc

FIRST_SEED = 100
# For each kind of evidence, the priors that bear on it: switched off where they can be, and set otherwise.
VARIANTS = {
    "rates": {
        "column_size": (0.3, 2.0),
        "curvature": (0.0,),
        "two_values": (1.0,),
        "sparsity": (0.0,),
        "mixture": (0.0, 1.0),
        "sorting": (0.0,),
        "echo": (1 - 1e-9,),
        "context": (0.0,),
        "score_size": (0.4, 1.0),
        "confounding": (0.0,),
    },
    "directions": {"direction_size": (0.0,), "unseen": (0.01,)},
    "labels": {"unseen": (0.01, 0.5)},
    "breakdown": {"broken_down": (0.0,)},
}


def main() -> None:
    options = harness.arguments(__doc__, rounds=2)
    warnings.simplefilter("ignore")
    seeds = range(FIRST_SEED, FIRST_SEED + options.rounds)
    tables = ((name, split(rows, seed)) for name, rows in (forty() | tuning()).items() for seed in seeds)
    found = pd.DataFrame([{"source": source(name)} | record for name, parts in tables for record in measure(*parts)])
    found["worst"] = found.auc - found.auc.where(found.variant == "default").ffill()
    means = found.groupby(["knows", "variant"], sort=False).agg(
        auc=("auc", "mean"), change=("worst", "mean"), worst=("worst", "min"), off=("off", "sum")
    )
    means["off"] /= options.rounds
    left_out = {knows: with_sources_left_out(part) for knows, part in found.groupby("knows")}
    print(means.round(4).to_string(), f"\nTuned with each source left out: {left_out}")
    results = {"variants": means.round(4).reset_index().to_dict("records"), "with_sources_left_out": left_out}
    harness.save("priors", options, results)


def measure(train: pd.DataFrame, test: pd.DataFrame) -> list[dict[str, Any]]:
    x, group = train.drop(columns=["group", "label"]), pd.factorize(train.group)[0]
    rates = train.label.groupby(group).mean().to_numpy()
    encoder = UmAUCRanker(rates=True, random_state=0).fit(x, rates[group], group).model_.encoder
    rows, new = encoder.encode(x), encoder.encode(test[x.columns])
    x = x[[feature.name for feature in encoder.features]]
    evidence = {
        "rates": (base := Evidence(group, rates, rates)),
        "directions": replace(
            base, directions=[_direction(x[name], sign) for name, sign in directions(x, train.label).items()]
        ),
        "labels": replace(base, labels=train.label.where(train.index < LABELS).to_numpy()),
        "breakdown": replace(base, breakdowns=[_breakdown(x.iloc[:, 0], train.label)]),
    }
    records = []
    for knows, changes in VARIANTS.items():
        variants = {f"{name}={value:g}": Priors(**{name: value}) for name in changes for value in changes[name]}
        for variant, priors in ({"default": Priors()} | variants).items():
            scores = Fit(rows, encoder.layout(), evidence[knows], priors).model.score(new)
            found = {"auc": auc(scores, test.label).value, "off": not 0.5 <= slope(scores, test.label) <= 2}
            records.append({"knows": knows, "variant": variant} | found)
    return records


def with_sources_left_out(found: pd.DataFrame) -> float:
    aucs = []
    for name, own in found.groupby("source"):
        best = found[found.source != name].groupby("variant").auc.mean().idxmax()
        aucs += own.auc[own.variant == best].tolist()
    return round(float(np.mean(aucs)), 4)


def _direction(column: pd.Series, sign: Any) -> Direction:
    if isinstance(sign, dict):
        ((level, sign),) = sign.items()
        column = column == level
    return Direction(str(column.name), column.rank(pct=True).fillna(0.5).to_numpy(), sign)


def _breakdown(column: pd.Series, label: pd.Series) -> Breakdown:
    column = column if column.dtype.kind in "iuf" else pd.Series(pd.factorize(column)[0]).astype(str)
    rates = pd.Series(breakdown(column, label))
    return Breakdown("first", list(map(str, rates.index)), rates.to_numpy(), rates.index.get_indexer(column))


if __name__ == "__main__":
    main()
