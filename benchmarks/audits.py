"""Are weighted audits unbiased, and do their 95% intervals hold the truth? 1,000 samples from made-up populations."""

from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.harness import arguments, save
from umauc_lightning.analyst.answers.audit import Audit, draw_audit, expected_precision

PEOPLE, GROUPS = 30_000, 30
# The mean log odds, how far the model overstates its effects, the sample's size, and who drew it.
CASES = {
    "common, 400": (-1.0, 1, 400, "ours"),
    "common, 100": (-1.0, 1, 100, "ours"),
    "rare, 1,000": (-3.8, 1, 1_000, "ours"),
    "overconfident model, 400": (-2.0, 3, 400, "ours"),
    "half from the top tenth, strata not stated, 400": (-2.0, 1, 400, "theirs"),
}


def figures(audit: Audit, groups: np.ndarray) -> dict[str, Any]:
    return {
        "auc": audit.auc(),
        "auc_within_groups": audit.auc_within(groups),
        "lead_over_the_group": audit.lead_over(groups),
        "rate": audit.rate(),
        "rate_of_the_top_tenth": audit.among(audit.top(0.1)).rate(),
    }


def simulate(mean: float, overstated: float, size: int, design: str, rounds: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    groups = rng.integers(GROUPS, size=PEOPLE)
    effects = rng.normal(size=PEOPLE) + np.linspace(-1, 1, GROUPS)[groups]
    labels, scores = rng.random(PEOPLE) < expit(mean + effects), mean + overstated * effects
    truth = figures(Audit(scores, labels, np.ones(PEOPLE), np.zeros(PEOPLE, int)), groups)
    rest, top = np.split(np.argsort(scores), [PEOPLE * 9 // 10])
    samples = []
    for _ in range(rounds):
        if design == "ours":
            rows, weights, strata = draw_audit(expit(scores), size, rng)
        else:
            rows = np.concatenate([rng.choice(part, size // 2, replace=False) for part in (rest, top)])
            weights, strata = np.repeat([9.0, 1.0], size // 2), np.zeros(size, int)
        samples.append(figures(Audit(scores[rows], labels[rows], weights, strata), groups[rows]))
    found: dict[str, Any] = {"promised": expected_precision(expit(scores[rows]), weights, strata, rng)}
    for name, (true, _, _) in truth.items():
        value, low, high = np.transpose([sample[name] for sample in samples])
        coverage = np.mean((low <= true) & (true <= high))
        found[name] = {
            "truth": true,
            "bias": value.mean() - true,
            "coverage": coverage,
            "half_width": np.mean(high - low) / 2,
        }
    return found


if __name__ == "__main__":
    options, results = arguments(__doc__, rounds=1_000), {}
    for case, settings in CASES.items():
        results[case] = found = simulate(*settings, options.rounds)
        print(case, "promised", found["promised"])
        for name in list(found)[1:]:
            print(f"  {name:22}", *(f"{key} {value:.4f}" for key, value in found[name].items()))
    save("audits", options, {"cases": results})
