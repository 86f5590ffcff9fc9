"""Test AUC with 10,000 bags, against 50 bags of the same priors. Nothing here is timed."""

import statistics

import numpy as np

from benchmarks import harness

EPOCHS = 20
FEW, MANY = 50, 10_000


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    aucs: dict[int, list[float]] = {FEW: [], MANY: []}
    for seed in range(options.rounds):
        shared = ["dataset=kmnist", f"seed={seed}", f"epochs={EPOCHS}", *options.overrides]
        few, _ = harness.our_run([*shared, f"m={FEW}"])
        priors = np.repeat(few["bags"]["priors"], MANY // FEW).tolist()
        many, _ = harness.our_run([*shared, f"m={MANY}", f"prior.values={priors}"])
        aucs[FEW].append(few["test_auc"])
        aucs[MANY].append(many["test_auc"])
    for m, values in aucs.items():
        print(f"m = {m}: mean {statistics.mean(values):.4f} of {[round(value, 4) for value in values]}")
    harness.save("many_bags", options, {"epochs": EPOCHS, "test_auc_by_seed": aucs})


if __name__ == "__main__":
    main()
