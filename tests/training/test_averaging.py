"""Weight averaging, through the train command."""

import torch
from safetensors.torch import load

from helpers import SMALL, run_folders, train, weights


def checkpointed(prefix):
    state = torch.load(run_folders()[0] / "last.ckpt", weights_only=True)["state_dict"]
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def test_the_saved_model_is_an_average_that_trails_the_live_weights():
    result = train("method=umauc_adamw", "average=1", "epochs=4", "m=4", "batch_size=64", *SMALL)
    assert result.code == 0, result.text
    saved, live = load(weights()), checkpointed("scorer.")
    torch.testing.assert_close(saved, checkpointed("averaged."), rtol=0, atol=0)
    # An average that copied the live weights would not trail them; one that never moved would trail by far more.
    lag = (saved["heads.weight"] - live["heads.weight"]).norm() / live["heads.weight"].norm()
    assert 0.005 < lag < 0.15
