"""On real tables: how near subgroups' estimates come to the truth, and how much chosen labels teach.

A subgroup is a level, or a third, of a column, and holds 5% to 95% of the training rows. Each figure is a mean over
tables. ``unseen`` refits without one random column and estimates by it. ``new_groups`` refits without a fifth of the
groups and estimates those. ``cells`` are subgroups within groups, of ten people or more. ``survey`` has
the 300 labels and nothing else. All this is on the first split; chosen and random labels meet on one for each round.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, save
from benchmarks.natural_tables import forty, split, untuned
from umauc_lightning import UmAUCRanker
from umauc_lightning.stats import auc


def fitted(rows: pd.DataFrame, labelled: Any = None) -> UmAUCRanker:
    labels = None if labelled is None else rows["label"].where(np.isin(np.arange(len(rows)), labelled))
    rates = rows.groupby("group")["label"].transform("mean")
    return UmAUCRanker(rates=True, random_state=0).fit(
        rows.drop(columns=["group", "label"]), rates, rows["group"], labels=labels
    )


def subgroups(column: pd.Series) -> pd.Series:
    is_amount = column.dtype.kind in "if" and column.nunique() > 6
    return (pd.qcut(column, 3, duplicates="drop") if is_amount else column).astype(str).fillna("missing")


def compared(table: pd.DataFrame, truth: pd.Series) -> pd.DataFrame:
    truth = truth.reindex(table.index)
    return pd.DataFrame(
        {
            "error": (table["rate"] - truth).abs(),
            "coverage": truth.between(table["low"], table["high"]),
            "width": table["high"] - table["low"],
            "within_bounds": truth.between(table["least"], table["most"]),
            "bounds_width": table["most"] - table["least"],
        }
    )[truth.notna()]


def by_columns(ranker: UmAUCRanker, rows: pd.DataFrame, names: Any, within: bool = False) -> pd.DataFrame:
    found = []
    for by in (subgroups(rows[name]) for name in names):
        table = ranker.estimate(rows, by, rows["group"], within_groups=within)
        counts = table["people"] >= 10 if within else table["people"].between(0.05 * len(rows), 0.95 * len(rows))
        found.append(compared(table[counts], rows["label"].groupby([rows["group"], by] if within else by).mean()))
    return pd.concat(found, ignore_index=True)


def by_survey(rows: pd.DataFrame, asked: np.ndarray, names: Any) -> pd.DataFrame:
    errors = []
    for by in (subgroups(rows[name]) for name in names):
        gaps = rows["label"].iloc[asked].groupby(by).mean() - rows["label"].groupby(by).mean()
        errors.append(gaps[by.value_counts(normalize=True).between(0.05, 0.95)].abs())
    return pd.concat(errors).to_frame("error")


def measure(train: pd.DataFrame, test: pd.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    names, shuffled = rng.permutation(train.columns.drop(["group", "label"])), rng.permutation(len(train))
    ranker, is_new = fitted(train), rng.permutation(train["group"].nunique())[train["group"].factorize()[0]] % 5 == 0
    new = (
        fitted(train[~is_new])
        .estimate(train, groups=train["group"], within_groups=True, shifted=list(names))
        .droplevel(1)
    )
    chosen = fitted(train, ranker.choose_rows(train, 100, train["group"]))
    parts = {
        "no_labels": by_columns(ranker, train, names),
        "300_labels": by_columns(fitted(train, shuffled[:300]), train, names),
        "100_chosen_labels": by_columns(chosen, train, names),
        "survey": by_survey(train, shuffled[:300], names),
        "cells": by_columns(ranker, train, names[:2], within=True),
        "unseen": by_columns(fitted(train.drop(columns=names[0])), train, names[:1]),
        "new_groups": compared(new[new["people"] >= 10], train[is_new].groupby("group")["label"].mean()),
    }
    found = {f"{part}.{name}": value for part, table in parts.items() for name, value in table.mean().dropna().items()}
    return found | taught(train, test, chosen, "auc")


def taught(train: pd.DataFrame, test: pd.DataFrame, chosen: UmAUCRanker, key: str) -> dict[str, float]:
    """The training rows are in random order."""
    rankers = {f"{key}.100_chosen_labels": chosen, f"{key}.100_random_labels": fitted(train, np.arange(100))}
    return {name: auc(ranker.decision_function(test), test["label"]).value for name, ranker in rankers.items()}


def measure_table(rows: pd.DataFrame, rounds: int) -> dict[str, float]:
    found = measure(*split(rows, seed=0), np.random.default_rng(0))
    for seed in range(1, rounds):
        train, test = split(rows, seed)
        chosen = fitted(train, fitted(train).choose_rows(train, 100, train["group"]))
        found |= taught(train, test, chosen, f"auc_on_split_{seed}")
    return found


if __name__ == "__main__":
    options, results = arguments(__doc__, rounds=3), {}
    warnings.simplefilter("ignore", UserWarning)
    for suite in (forty, untuned):
        tables = {name: measure_table(rows.infer_objects(), options.rounds) for name, rows in suite().items()}
        results[suite.__name__] = {"means": pd.DataFrame(tables).mean(axis=1).to_dict(), "tables": tables}
        print(suite.__name__, pd.Series(results[suite.__name__]["means"]).round(4).to_string(), sep="\n", flush=True)
    save("answers", options, results)
