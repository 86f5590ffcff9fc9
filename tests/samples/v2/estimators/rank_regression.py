# rank_regression.py
import torch

from umauc_lightning.methods.base import Method


class RankRegression(Method):
    """Regress on the share of the cuts that a row's bag stands above."""

    def __init__(self, lr=1e-3):
        super().__init__()
        self.lr = lr

    def loss(self, scorer, batch, teacher):
        return torch.nn.functional.mse_loss(scorer.logits(batch.features)[:, 0], batch.surrogate.mean(1))

    def optimizer(self, scorer):
        return torch.optim.Adam(scorer.parameters(), self.lr)
