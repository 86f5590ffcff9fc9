"""llp-learn's DLLP, given the rates, on the tables of benchmarks/natural_auc.py. Nothing is timed.

Needs what that does, and `pip install --no-deps llp-learn==1.6.0`.
"""

import contextlib
import io
import math

import numpy as np
import pandas as pd
import torch
from llp_learn.dllp import DLLP

from benchmarks import harness
from benchmarks.natural_auc import encoder, run

STEPS = 1_000  # It takes one for each group, so a fixed number of epochs would not suit every table.


def dllp(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, np.ndarray]:
    x, new = (part.drop(columns=["group", "label"]) for part in (train, test))
    prepare, bags = encoder().fit(x), pd.factorize(train.group)[0]
    epochs = math.ceil(STEPS / train.group.nunique())
    model = DLLP(lr=1e-3, n_epochs=epochs, model_type="simple-mlp", device="cpu", n_jobs=0, random_state=seed)
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        model.fit(prepare.transform(x).astype(np.float32), bags, train.label.groupby(bags).mean().to_numpy())
    with torch.no_grad():
        outputs = model.model.eval()(torch.from_numpy(prepare.transform(new).astype(np.float32)))
    return {"DLLP": (outputs[:, 1] - outputs[:, 0]).numpy()}


if __name__ == "__main__":
    run("natural_dllp", harness.arguments(__doc__, rounds=3), dllp)
