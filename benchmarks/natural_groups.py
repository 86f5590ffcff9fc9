"""Accuracy, calibration and verdicts of `UmAUCRanker` on real groups, for each thing that an analyst may know.

Each round is another split. The first also gives each table a breakdown by each of its columns in turn. The training
rows' labels give the rates, the directions, the breakdowns and the few labels, and nothing else. Nothing is timed.
Needs what benchmarks/natural_tables.py does.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from benchmarks import harness
from benchmarks.natural_tables import auc_within_groups, forty, split, untuned
from umauc_lightning import UmAUCRanker
from umauc_lightning.stats import auc

LABELS, DIRECTIONS, BANDS, RANDOM_ORDERS, WORLDS = 100, 3, 5, 2, 20
NOTICEABLE = 0.08  # The least correlation with the outcome whose sign an expert would know.


def main() -> None:
    options = harness.arguments(__doc__, rounds=2)
    warnings.simplefilter("ignore")
    results: dict[str, Any] = {}
    for suite in (forty, untuned):
        records = []
        for name, rows in suite().items():
            rows = rows.astype(dict.fromkeys(rows.select_dtypes(object), "string"))  # Which is quicker to read.
            for seed in range(options.rounds):
                records.append({"table": name, "seed": seed} | measure(*split(rows, seed), seed))
            print(name, f"{records[-1]['rates']:.3f}", flush=True)
        found = pd.DataFrame(records).round(4)
        results[suite.__name__] = {"summary": summarise(found), "tables": found.replace(np.nan, None).to_dict("list")}
    costs = [cost_of_a_noisy_copy(seed) for seed in range(WORLDS)]
    results["cost_of_a_noisy_copy"] = {"median": np.median(costs), "mean": np.mean(costs), "worlds": costs}
    print(pd.DataFrame({suite: results[suite]["summary"] for suite in ("forty", "untuned")}).round(4).to_markdown())
    print(results["cost_of_a_noisy_copy"])
    harness.save("natural_groups", options, results)


def measure(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, Any]:
    x, new = (part.drop(columns=["group", "label"]) for part in (train, test))
    rates, random = train.groupby("group").label.mean(), np.random.default_rng([seed, len(train)])

    def fit(y: pd.Series = rates, are_rates: bool = True, **known: Any) -> UmAUCRanker:
        return UmAUCRanker(rates=are_rates, random_state=seed).fit(x, train.group.map(y), train.group, **known)

    def accuracy(ranker: UmAUCRanker) -> float:
        return auc(ranker.decision_function(new), test.label).value

    def is_signal(ranker: UmAUCRanker) -> bool:
        return ranker.summary_["verdict"] == "signal"

    rated, labelled = fit(), fit(labels=train.label.where(train.index < LABELS))
    scores, with_group = rated.decision_function(new), rated.decision_function(new, test.group)
    used = x.drop(columns=list(rated.left_out_))
    shuffles = [pd.Series(random.permutation(len(rates)), rates.index) for _ in range(RANDOM_ORDERS)]
    found = {
        "rates": accuracy(rated),
        "order": accuracy(fit(are_rates=False)),
        "directions": accuracy(fit(directions=directions(used, train.label))),
        "labels": accuracy(labelled),
        "with_group": auc(with_group, test.label).value,
        "slope": slope(scores, test.label),
        "slope_with_group": slope(with_group, test.label),
        "brier_beside_rate": np.mean((expit(with_group) - test.label) ** 2 - (test.group.map(rates) - test.label) ** 2),
        "signal": is_signal(rated),
        "signal_with_labels": is_signal(labelled),
        "random_signals": np.mean([is_signal(fit(order, are_rates=False)) for order in shuffles]),
    }
    if seed == 0:
        published = {name: one for name in used if len(one := breakdown(used[name], train.label)) > 1}
        gains = [accuracy(fit(breakdowns={name: one})) - found["rates"] for name, one in published.items()]
        found |= {"breakdown_gain": np.mean(gains), "least_breakdown_gain": min(gains)}
    return found


def summarise(found: pd.DataFrame) -> dict[str, float]:
    """Counts of tables are means over the rounds."""
    rounds = found.seed.nunique()
    counts = {
        "log odds off by over 2x": ~found.slope.between(0.5, 2),
        "likewise with the group": ~found.slope_with_group.between(0.5, 2),
        "worse Brier score than the group's rate": found.brier_beside_rate > 0,
        "signal": found.signal,
        "lose signal with labels": found.signal & ~found.signal_with_labels,
    }
    return {
        **{f"AUC, {name}": found[name].mean() for name in ("order", "rates", "directions", "labels", "with_group")},
        **{f"tables, {name}": float(is_one.sum() / rounds) for name, is_one in counts.items()},
        "share of random orders with signal": found.random_signals.mean(),
        "mean gain from a breakdown": found.breakdown_gain.mean(),
        "least gain from any breakdown": found.least_breakdown_gain.min(),
        "tables, some breakdown costs over 0.01": float((found.least_breakdown_gain < -0.01).sum()),
    }


def slope(log_odds: np.ndarray, labels: pd.Series) -> float:
    """What the log odds would have to be multiplied by, to be right."""
    return float(LogisticRegression(C=1e6).fit(log_odds[:, None].astype(float), labels).coef_[0, 0])


def directions(x: pd.DataFrame, label: pd.Series) -> dict[str, Any]:
    """The true signs of the numbers and two-level columns that go most with the outcome."""
    found = []
    for name, column in x.items():
        level = None if column.dtype.kind in "iuf" and column.nunique() > 2 else column.dropna().iloc[0]
        if level is None or column.nunique() == 2:
            correlation = label.corr(column if level is None else column == level)
            sign = 1 if correlation > 0 else -1
            found.append((abs(correlation), name, sign if level is None else {level: sign}))
    return {name: sign for size, name, sign in sorted(found, reverse=True)[:DIRECTIONS] if size > NOTICEABLE}


def breakdown(column: pd.Series, label: pd.Series) -> dict[Any, float]:
    """Rates by level, or for a number with many values, by fifths."""
    if column.dtype.kind in "iuf" and column.nunique() > 2 * BANDS:
        inner = column.quantile(np.arange(1, BANDS) / BANDS, interpolation="lower").unique()
        column = pd.cut(column, [-np.inf, *inner, np.inf], precision=15)
    elif pd.api.types.infer_dtype(column) == "string":
        column = column.str.strip().str.lower()  # Some tables spell one level in two ways.
    return label.groupby(column, observed=True).mean().to_dict()


def cost_of_a_noisy_copy(seed: int, counties: int = 40, people: int = 200) -> float:
    """The AUC within made-up counties that is lost to a column of their standardised log odds, plus 3 times noise."""
    random, county = np.random.default_rng(seed), np.tile(np.arange(counties).repeat(people), 2)
    age, bmi, habit = random.normal(0.5 * random.normal(size=(3, counties))[:, county])
    x = pd.DataFrame({"age": age, "bmi": bmi, "smoker": habit > 0.6, "noise": random.normal(size=len(county))})
    logits = -1 + age / age.std() + 0.7 * bmi / bmi.std() + x.smoker + 0.7 * random.normal(size=counties)[county]
    known, seen = pd.DataFrame({"group": county, "label": random.random(len(x)) < expit(logits)}), x.index < len(x) / 2
    rate = known[seen].groupby("group").label.mean().to_numpy()[county]
    figure = logit(rate.clip(0.01, 0.99))
    aucs = []
    for rows in (x, x.assign(copy=random.normal((figure - figure.mean()) / figure.std(), 3))):
        ranker = UmAUCRanker(rates=True, random_state=seed).fit(rows[seen], rate[seen], county[seen])
        aucs.append(auc_within_groups(ranker.decision_function(rows[~seen]), known[~seen]))
    return round(aucs[0] - aucs[1], 4)


if __name__ == "__main__":
    main()
