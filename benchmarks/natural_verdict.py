"""The verdict on real groups in their true order and on a control; and how often random orders pass the group test.

A signal needs that test and the row test, so the count is an upper bound on the additive model's false alarms.
Needs what benchmarks/natural_auc.py does, and takes ``epochs=1`` likewise.
"""

import warnings

import numpy as np
import pandas as pd
import torch

from benchmarks import harness
from benchmarks.natural_auc import data_folder, most_epochs, split
from umauc_lightning import UmAUCRanker
from umauc_lightning.analyst.diagnostics.group_tests import additive_p_value
from umauc_lightning.analyst.diagnostics.verdict import GROUP_LEVEL
from umauc_lightning.analyst.learners.basis import Basis
from umauc_lightning.analyst.learners.membership import Membership
from umauc_lightning.core.stores import as_store
from umauc_lightning.simulation.natural_tables import SUITE, bad_loan_by_state


def main() -> None:
    options = harness.arguments(__doc__, rounds=20)
    warnings.simplefilter("ignore")
    results = {}
    for table in [*SUITE, bad_loan_by_state]:
        train = split(table(data_folder()), seed=0)[0]
        x, rate = train.drop(columns=["group", "label"]), train.groupby("group").label.transform("mean")
        ranker = UmAUCRanker(epochs=most_epochs(options), random_state=0).fit(x, rate, groups=train.group)
        found = {name: ranker.summary_[name] for name in ("verdict", "test", "p_value", "method", "cautions")}
        if table in SUITE:
            found["random_orders_passed"] = _random_orders_passed(ranker, x, train.group, options.rounds)
        results[table.__name__] = found
        print(table.__name__, found, flush=True)
    harness.save("natural_verdict", options, {"overrides": options.overrides, "results": results})


def _random_orders_passed(ranker: UmAUCRanker, x: pd.DataFrame, group: pd.Series, count: int) -> int:
    encoder = ranker.model_.encoder
    rows, members = encoder.encode(x), Membership.of(pd.factorize(group)[0])
    widths = encoder.widths("number", "date")
    basis = Basis(as_store(rows), torch.arange(len(rows)), widths, encoder.level_shares(rows))
    passed = 0
    for seed in range(count):
        order = np.random.default_rng([seed, len(x)]).permutation(group.nunique())
        passed += additive_p_value(basis, members, members.normal_scores(order[members.group]), seed) <= GROUP_LEVEL
    return passed


if __name__ == "__main__":
    main()
