"""True AUC of the analyst's defaults on a part of CIFAR-100, with a frozen pretrained network and without one.

The bags are the train command's, and its settings apply. Needs the `timm` extra. Nothing is timed.
"""

import warnings

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from umauc_lightning import UmAUCRanker
from umauc_lightning.research.configs import plain_config
from umauc_lightning.research.plan import plan_run

BACKBONE = "timm:resnet18.a1_in1k"
TRAINING_IMAGES, TEST_IMAGES = 2_000, 1_000


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    warnings.simplefilter("ignore")
    records = []
    for seed in range(options.rounds):
        config = plain_config(["dataset=cifar100", f"n={TRAINING_IMAGES}", f"seed={seed}", *options.overrides])
        simulation = plan_run(config).simulation
        bags, chosen = simulation.drawn, np.random.default_rng(seed).permutation(len(simulation.test_labels))
        test = torch.from_numpy(chosen[:TEST_IMAGES])
        images, new = bags.features.take(bags.source).numpy(), simulation.test_samples.take(test).numpy()
        for learner, scores in _scores(images, -bags.bag.numpy(), simulation.labels[bags.source], new, seed).items():
            records.append(
                {"seed": seed, "learner": learner, "auc": roc_auc_score(simulation.test_labels[test], scores)}
            )
            print(records[-1], flush=True)
    results = pd.DataFrame(records)
    print(results.groupby("learner").auc.agg(["mean", "std"]).to_markdown(floatfmt=".4f"))
    harness.save("pretrained_auc", options, {"backbone": BACKBONE, "results": results.to_dict("list")})


def _scores(
    images: np.ndarray, rank: np.ndarray, labels: torch.Tensor, new: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    frozen = UmAUCRanker(backbone=BACKBONE, random_state=seed).fit(images, rank)
    # The oracle takes the features that the frozen network gives as it scores, which spares it a pass.
    features: list[torch.Tensor] = []
    frozen.model_.network.backbone.extractor.register_forward_hook(lambda _, __, out: features.append(out.cpu()))
    scores = frozen.decision_function(np.concatenate([images, new]))[len(images) :]
    training, test = torch.cat(features).tensor_split([len(images)])
    oracle = LogisticRegressionCV(Cs=np.logspace(-3, 2, 11), scoring="neg_log_loss").fit(training, labels)
    return {
        "small CNN, the order": UmAUCRanker(random_state=seed).fit(images, rank).decision_function(new),
        "frozen, the order": scores,
        "frozen, all labels": oracle.decision_function(test),
    }


if __name__ == "__main__":
    main()
