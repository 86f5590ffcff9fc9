"""llp-learn's DLLP, given the rates, on the forty tables of benchmarks/natural_tables.py. Nothing is timed.

Needs what that does, and `pip install --no-deps llp-learn==1.6.0`.
"""

import contextlib
import io
import math

import numpy as np
import pandas as pd
import torch
from llp_learn.dllp import DLLP
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import harness
from benchmarks.natural_tables import forty, split
from umauc_lightning.stats import auc

STEPS = 1_000  # It takes one for each group, so a fixed number of epochs would not suit every table.


def dllp(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    x, new = (part.drop(columns=["group", "label"]) for part in (train, test))
    prepare, bags = encoder().fit(x), pd.factorize(train.group)[0]
    epochs = math.ceil(STEPS / train.group.nunique())
    model = DLLP(lr=1e-3, n_epochs=epochs, model_type="simple-mlp", device="cpu", n_jobs=0, random_state=seed)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        model.fit(prepare.transform(x).astype(np.float32), bags, train.label.groupby(bags).mean().to_numpy())
    with torch.no_grad():
        outputs = model.model.eval()(torch.from_numpy(prepare.transform(new).astype(np.float32)))
    return (outputs[:, 1] - outputs[:, 0]).numpy()


def encoder() -> ColumnTransformer:
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


if __name__ == "__main__":
    options, records = harness.arguments(__doc__, rounds=3), []
    for name, rows in forty().items():
        for seed in range(options.rounds):
            train, test = split(rows, seed)
            records.append({"table": name, "seed": seed, "auc": auc(dllp(train, test, seed), test.label).value})
    results = pd.DataFrame(records)
    print(f"Mean AUC: {results.auc.mean():.4f}")
    harness.save("natural_dllp", options, {"results": results.to_dict("list")})
