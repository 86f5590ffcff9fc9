"""Weights that were trained on another encoding of a table are not trained on."""

import numpy as np
import pandas as pd
import torch

from helpers import assert_refused, interrupt_after, run_folders, train

TABLE = ["dataset=table", "dataset.file=people.csv", "dataset.label=ill", "dataset.positive=1", "backbone=linear"]


def test_a_checkpoint_of_an_earlier_encoding_is_refused_and_kept():
    ill = np.arange(400) % 2
    pd.DataFrame({"signal": ill + np.random.default_rng(0).normal(size=400), "ill": ill}).to_csv(
        "people.csv", index=False
    )
    interrupt_after(1, [*TABLE, "epochs=2"])
    path = run_folders()[0] / "last.ckpt"
    todays, earlier = path.read_bytes(), torch.load(path)
    del earlier["origin"]["table_encoding"]
    torch.save(earlier, path)
    assert_refused(train(*TABLE, "epochs=2"), "encoded the table", "Delete it")
    assert_refused(train(*TABLE, "epochs=3", f"ckpt_path={path}"), "encoded the table", "Leave out ckpt_path")
    assert path.exists()
    path.write_bytes(todays)
    assert "Resuming" in train(*TABLE, "epochs=2").text
