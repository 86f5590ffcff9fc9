"""A user's method with two views and a teacher, as in Tarvainen and Valpola's Mean Teacher."""

import torch
from rank_regression import RankRegression

from umauc_lightning import InputError


class MeanTeacher(RankRegression):
    def __init__(self, lr=1e-3, weight=1.0):
        super().__init__(lr)
        self.weight = weight
        self.register_buffer("ramp", torch.zeros(()))

    def prepare(self, task):
        if task.augment is None:
            raise InputError("MeanTeacher needs two views. Pass augment=affine, on images.")
        self.augment = task.augment
        return 1

    def schedule(self, optimizer, step):
        self.ramp.fill_(min(1.0, 4 * step.progress))

    def loss(self, scorer, batch, teacher):
        if teacher is None:
            raise InputError("MeanTeacher needs a teacher. Pass average=1.")
        student = scorer.logits(batch.features)[:, 0]
        with torch.no_grad():
            target = teacher.logits(self.augment(batch.clean))[:, 0]
        fit = (student - batch.surrogate.mean(1)).square().mean()
        return fit + self.weight * self.ramp * (student - target).square().mean()
