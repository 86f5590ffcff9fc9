"""What a user's own Trainer saved with the second release after two of four epochs, and its final weights."""

import torch
from lightning.pytorch import Trainer
from safetensors.torch import load_file
from torch import nn

from helpers import ROOT
from umauc_lightning import BagDataModule, UmAUCModule

SAMPLES = ROOT / "tests/samples/v2/own_trainer"
BAG = torch.arange(120) % 4
X = torch.arange(360.0).sin().view(120, 3) - BAG[:, None] / 4


def test_it_loads_and_resumes_at_its_place_in_the_schedule():
    module = UmAUCModule.load_from_checkpoint(SAMPLES / "epoch2.ckpt", backbone=nn.Linear(3, 2))
    trainer = Trainer(max_epochs=4, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(module, BagDataModule.from_data(X, BAG, batch_size=16), ckpt_path=SAMPLES / "epoch2.ckpt")
    assert trainer.global_step == 24
    torch.testing.assert_close(module.state_dict(), load_file(SAMPLES / "epoch4.safetensors"))
