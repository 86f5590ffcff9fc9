import copy

import pytest
import torch

from umauc_lightning.core import PESG


@pytest.mark.parametrize("mean_every", [1, 2])
def test_steps_and_stages_follow_the_update_rule(mean_every):
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(3, 5, 2, 2, dtype=torch.float64, generator=generator)
    weight = torch.nn.Parameter(start.clone(memory_format=torch.channels_last))
    optimizer = PESG([weight], lr=0.1, gamma=0.5, weight_decay=0.2, scale=3, mean_every=mean_every)
    expected = reference = start
    for lr in (0.1, 0.05, 0.025):
        iterates = []
        for _ in range(4):
            weight.grad = torch.empty_like(weight).normal_(generator=generator)
            expected = expected - lr * (3 * weight.grad + 0.5 * (expected - reference) + 0.2 * expected)
            iterates.append(expected)
            optimizer.step()
            torch.testing.assert_close(weight.detach(), expected)
        optimizer.next_stage(2)
        reference = torch.stack(iterates[::mean_every]).mean(0)


def test_alpha_ascends_and_stays_non_negative():
    alpha = torch.nn.Parameter(torch.tensor([0.5, 0.5]))
    alpha.grad = torch.tensor([1.0, -100.0])
    PESG([{"params": [alpha], "maximize": True}], lr=0.1).step()
    assert alpha.tolist() == pytest.approx([0.6, 0.0])


def test_state_dict_carries_the_stage():
    def advance(weight, optimizer):
        for _ in range(2):
            weight.grad = weight.detach().sin()
            optimizer.step()
            optimizer.next_stage(2)
            optimizer.step()

    first = torch.nn.Parameter(torch.ones(3))
    optimizer = PESG([first], gamma=0.5)
    advance(first, optimizer)
    second = copy.deepcopy(first)
    restored = PESG([second])
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    advance(first, optimizer)
    advance(second, restored)
    assert torch.equal(first, second)
