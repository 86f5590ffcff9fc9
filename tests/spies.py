"""Methods that keep what they are shown. The data's first column is each row's label, so a test can check it."""

import torch

from plugins import RankRegression

SEEN = {}


class Spy(RankRegression):
    def prepare(self, task):
        SEEN.update(task=task, batches=[])
        return 1

    def loss(self, scorer, batch, teacher):
        SEEN["batches"].append(batch)
        return super().loss(scorer, batch, teacher)


class ProportionSpy(Spy):
    needs = "proportions"


class PriorSpy(Spy):
    needs = "priors"


def labels_of(bags):
    return bags.features.take(bags.source)[:, 0] > 0


def proportions_of(bags):
    return torch.bincount(bags.bag, labels_of(bags).float()) / bags.sizes
