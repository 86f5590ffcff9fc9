"""What 0.1.0 computed, from samples that it wrote. Never regenerate them."""

import shutil

import pytest
import torch
from safetensors.torch import load, load_file

from helpers import ROOT, epoch_seconds, train, weights

SAMPLES = ROOT / "tests/samples/v1"
TINY = ["m=4", "epochs=3", "batch_size=128", "backbone.width=4", "backbone.depth=2"]
# So that three epochs cross both stages and move the weights, and rounding does not steer VAT's probe.
SETTINGS = {
    **dict.fromkeys(["umauc", "umauc_pairwise"], ("method.stages=[0.4,0.8]",)),
    **dict.fromkeys(["um_ssc", "um_ssc_star"], ("method.lr=1e-3",)),
    **dict.fromkeys(["llp_vat", "llp_vat_star"], ("method.xi=0.1",)),
    **dict.fromkeys(["umauc_adamw", "umauc_plus", "supervised"], ()),
}


def assert_pinned_weights(method, images):
    """Processors and versions of torch round differently, so equal bits are too much to ask.

    BatchNorm cancels the gradient of a pixel that is blank in a whole batch, and Adam blows up the rounding error that
    is left. So the weights of nearly blank pixels are passed over, with the mean that takes up their drift.
    """
    is_inked = torch.from_numpy((images.x_train > 0).mean(0).ravel() > 0.05)
    found, pinned = load(weights()), load_file(SAMPLES / f"weights/{method}.safetensors")
    for state in (found, pinned):
        state["backbone.layers.1.weight"] = state["backbone.layers.1.weight"][:, is_inked]
        del state["backbone.layers.2.running_mean"]
    torch.testing.assert_close(found, pinned, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("method", SETTINGS)
def test_a_method_trains_to_the_same_weights(method, images):
    result = train(f"method={method}", *TINY, *SETTINGS[method])
    assert result.code == 0, result.text
    assert_pinned_weights(method, images)


@pytest.mark.parametrize("checkpoint_format", [1, 2])
def test_an_interrupted_run_with_averaging_and_selection_ends_at_the_same_weights(checkpoint_format, images):
    shutil.copytree(ROOT / f"tests/samples/v{checkpoint_format}/interrupted", "runs")
    timed = epoch_seconds()
    assert "Resuming" in train("method=umauc_plus", *TINY).text
    assert epoch_seconds()[:-1] == timed
    assert_pinned_weights("umauc_plus", images)
