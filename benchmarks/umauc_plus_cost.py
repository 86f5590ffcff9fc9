"""What an epoch of umauc_plus costs against Um-AUC's, on KMNIST with the MLP, and its label propagation."""

import time

from benchmarks import harness
from umauc_lightning import BagDataModule
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run

PLUS = ["dataset=kmnist", "method=umauc_plus"]


def main() -> None:
    options = harness.arguments(__doc__, rounds=5)
    plan = plan_run(plain_config(PLUS))
    task = BagDataModule(plan.simulation.drawn, val_share=plan.recipe.selection.share).task(plan.method)

    def propagation_seconds() -> float:
        start = time.perf_counter()
        plan.method.prepare(task)
        return time.perf_counter() - start

    contenders = {
        "umauc": lambda: harness.our_epoch_seconds(["dataset=kmnist", *options.overrides]),
        # With no rows held out, both epochs take the same steps.
        "umauc_plus": lambda: harness.our_epoch_seconds([*PLUS, "selection=final", *options.overrides]),
        "propagation": propagation_seconds,
    }
    samples = harness.interleave(contenders, options.rounds)
    seconds = {name: harness.spread(values) for name, values in samples.items()}
    ratios = {f"{name} ÷ umauc": harness.ratio(samples, name, "umauc") for name in ("umauc_plus", "propagation")}
    harness.print_spreads(seconds | ratios)
    harness.save("umauc_plus_cost", options, {"overrides": options.overrides, "seconds": seconds, "ratios": ratios})


if __name__ == "__main__":
    main()
