import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import load

from helpers import ROOT, SMALL, TRAIN, assert_refused, process, records, run_folders, train, weights
from umauc_lightning.methods.llp_vat import LLPVAT

cuda, release = pytest.mark.cuda, pytest.mark.release


@release
def test_two_ranks_match_whole_bags_to_their_proportions_as_one_does():
    settings = ["method=dllp", "backbone=linear", "prior=none", "bag_size=16", "batch_size=64", "epochs=2"]
    result = process(*TRAIN, *settings, "accelerator=cpu", "devices=2")
    assert result.code == train(*settings, "accelerator=cpu", "output_dir=alone").code == 0, result.text
    torch.testing.assert_close(load(weights()), load(weights("alone")), rtol=0, atol=1e-5)


@release
def test_two_ranks_keep_the_same_weights_and_stop_early_together():
    """test_slurm.py holds DDP's weights against those of one process."""
    overfitting = ["prior=concentrated", "selection=held_out", "selection.patience=1", "average=1", "epochs=60"]
    paths = os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])
    command = [*TRAIN, *overfitting, "method._target_=plugins.Watched", "accelerator=cpu", "devices=2"]
    result = process(*command, env=os.environ | {"PYTHONPATH": paths, "RANK_STATES": "1"})
    assert (result.code, result.text.count("Finished in")) == (0, 1), result.text
    assert records()[0]["selected_epoch"] + 1 == records()[0]["epochs_run"] < 60
    torch.testing.assert_close(torch.load("rank0.pt"), torch.load("rank1.pt"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["-m", "seed=0,1", "devices=2"], "--multirun needs devices=1"),
        (["method=llp_vat", "precision=bf16"], "float32"),
        (["accelerator=cuda", "devices=99"], "GPUs"),
        (["accelerator=cpu", "devices=2", "batch_size=2"], "batch_size"),
    ],
)
def test_what_cannot_work_is_refused_up_front(arguments, phrase):
    assert_refused(train(*arguments), phrase)
    assert not Path("runs").exists()


@pytest.mark.parametrize("accelerator", ["cpu", pytest.param("cuda", marks=cuda)])
def test_bf16_tracks_float32_and_keeps_the_duals_in_float32(accelerator):
    for precision in ("bf16", "float32"):
        settings = [f"accelerator={accelerator}", f"precision={precision}", f"output_dir={precision}"]
        assert train("backbone=linear", "epochs=3", *settings).code == 0
    assert weights("bf16") != weights("float32")
    torch.testing.assert_close(load(weights("bf16")), load(weights("float32")), rtol=0, atol=2e-3)
    state = torch.load(run_folders("bf16")[0] / "last.ckpt", weights_only=True)["state_dict"]
    assert {state[f"method.minmax.{name}"].dtype for name in ("a", "b", "alpha")} == {torch.float32}


@pytest.mark.parametrize("accelerator", [pytest.param("cpu", marks=release), pytest.param("cuda", marks=cuda)])
def test_compiling_gives_one_graph_and_the_same_weights(accelerator, monkeypatch):
    if accelerator == "cpu":  # Tracing is ours to get right; generating C++ is torch's, and takes a minute.
        compile_with = torch.compile
        monkeypatch.setattr(torch, "compile", lambda step, **_: compile_with(step, backend="aot_eager", fullgraph=True))
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    for compiled in ("true", "false"):
        result = train(
            *SMALL,
            "backbone.dropout=0",
            "epochs=2",
            f"accelerator={accelerator}",
            f"compile={compiled}",
            f"output_dir=c{compiled}",
        )
        assert result.code == 0, result.text
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
    if accelerator == "cuda":
        assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    torch.testing.assert_close(load(weights("ctrue")), load(weights("cfalse")), rtol=1e-2, atol=1e-3)


@cuda
@pytest.mark.parametrize("method", ["umauc", "um_ssc", "llp_vat", "umauc_plus"])
def test_a_gpu_is_used_unasked(method):
    assert train(f"method={method}", "epochs=30").code == 0
    assert records()[0]["device"] != "cpu"
    assert records()[0]["test_auc"] > 0.8


@cuda
def test_compiled_steps_accumulate_the_same_gradients():
    settings = [*SMALL, "backbone.dropout=0", "epochs=2", "trainer.accumulate_grad_batches=2"]
    for compiled in ("true", "false"):
        result = train(*settings, f"compile={compiled}", f"output_dir=c{compiled}")
        assert result.code == 0, result.text
    torch.testing.assert_close(load(weights("ctrue")), load(weights("cfalse")), rtol=1e-2, atol=1e-3)


@cuda
@pytest.mark.parametrize("method", ["um_ssc", "llp_vat", "dllp", "umauc_plus"])
def test_other_methods_learn_under_cuda_graphs(method):
    result = train(f"method={method}", "epochs=30", "compile=true")
    assert result.code == 0, result.text
    assert records()[0]["test_auc"] > 0.8


@cuda
def test_the_pinned_fallback_trains_alike(monkeypatch):
    assert train("backbone=linear", "epochs=2", "output_dir=resident").code == 0
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
    assert train("backbone=linear", "epochs=2", "output_dir=pinned").code == 0
    torch.testing.assert_close(load(weights("resident")), load(weights("pinned")))


@cuda
def test_vats_probe_survives_cudas_convolutions(tf32, monkeypatch):
    norms, find_step = [], LLPVAT.adversarial_step

    def watched(*arguments):
        step = find_step(*arguments)
        norms.append(step.flatten(1).norm(dim=1).median())
        return step

    monkeypatch.setattr(LLPVAT, "adversarial_step", watched)
    assert train("method=llp_vat", "backbone=resnet32", "epochs=1").code == 0
    assert float(min(norms)) == pytest.approx(6, abs=0.01)
