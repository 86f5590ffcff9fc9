"""True AUC on sentences in natural groups, from their words and from a pretrained encoder. Nothing is timed.

Needs CSV files with the columns group, label and text in $UMAUC_DATA_DIR/text, and the `text` extra.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.natural_tables import data_folder, split
from umauc_lightning import UmAUCRanker

TEXT_MODELS = {"no download": None, "all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2"}


def main() -> None:
    options = harness.arguments(__doc__, rounds=3)
    warnings.simplefilter("ignore")
    records = []
    for file in sorted(data_folder("text").glob("*.csv")):
        for seed in range(options.rounds):
            train, test = split(pd.read_csv(file), seed)
            for encoder, text_model in TEXT_MODELS.items():
                for knows, scores in _scores(train, test, text_model, seed).items():
                    case = {"table": file.stem, "seed": seed, "encoder": encoder, "knows": knows}
                    records.append(case | {"auc": roc_auc_score(test.label, scores)})
                    print(records[-1], flush=True)
    results = pd.DataFrame(records)
    print(results.pivot_table("auc", "table", ["encoder", "knows"], margins=True).T.to_markdown(floatfmt=".4f"))
    harness.save("text_auc", options, {"results": results.to_dict("list")})


def _scores(train: pd.DataFrame, test: pd.DataFrame, text_model: str | None, seed: int) -> dict[str, np.ndarray]:
    x, new, rate = train[["text"]], test[["text"]], train.groupby("group").label.transform("mean")
    order, rates = (
        UmAUCRanker(rates=known, text_model=text_model, random_state=seed).fit(x, rate, groups=train.group)
        for known in (False, True)
    )
    encode = order.model_.encoder.encode
    oracle = LogisticRegressionCV(Cs=np.logspace(-4, 0, 9), scoring="neg_log_loss").fit(encode(x), train.label)
    return {
        "order": order.decision_function(new),
        "rates": rates.decision_function(new),
        "all labels": oracle.decision_function(encode(new)),
    }


if __name__ == "__main__":
    main()
