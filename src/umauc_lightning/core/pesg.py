"""The primal-dual optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import Optimizer, ParamsT


class PESG(Optimizer):
    """The proximal epoch stochastic gradient method (Guo et al. 2020; Yuan et al. 2021).

    Primal groups (the network, a and b) descend, and groups with ``maximize=True`` (α) ascend::

        w ← w − lr·[scale·∇w + γ(w − w_ref) + weight_decay·w]
        α ← max(0, α + lr·scale·∇α)

    `next_stage` lowers the step and moves w_ref to the mean iterate of the stage just ended.
    Within a stage the weights travel about |∇|/γ at most, so γ limits memorisation however long
    the stage is. All state is in ``state_dict``.

    Args:
        params: parameters, or groups that may set any option below and ``maximize``.
        gamma: γ, the proximal pull.
        scale: multiplies the gradient. A loss that averages K heads gives each head's own
            parameters 1/K of their gradient; ``scale=K`` on their group undoes that.
    """

    def __init__(
        self, params: ParamsT, lr: float = 0.1, gamma: float = 2e-3, weight_decay: float = 1e-5, scale: float = 1.0
    ) -> None:
        if not (lr > 0 and gamma >= 0 and weight_decay >= 0):
            raise ValueError(f"PESG needs lr > 0, gamma ≥ 0, weight_decay ≥ 0; got {lr}, {gamma}, {weight_decay}.")
        defaults = {"lr": lr, "gamma": gamma, "weight_decay": weight_decay, "scale": scale}
        super().__init__(params, {**defaults, "maximize": False, "stage": 0, "stage_steps": 0})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            params = [param for param in group["params"] if param.grad is not None]
            if not params:
                continue
            gradients = [param.grad for param in params]
            step_size = group["lr"] * group["scale"]
            if group["maximize"]:
                torch._foreach_add_(params, gradients, alpha=step_size)
                torch._foreach_clamp_min_(params, 0.0)
                continue
            for param in params:
                if not self.state[param]:
                    self._start_stage(group, param, param)
            pull = group["lr"] * (group["gamma"] + group["weight_decay"])
            torch._foreach_lerp_(params, [self.state[param]["anchor"] for param in params], pull)
            torch._foreach_add_(params, gradients, alpha=-step_size)
            torch._foreach_add_([self.state[param]["stage_sum"] for param in params], params)
            group["stage_steps"] += 1
        return loss

    @torch.no_grad()
    def next_stage(self, decay: float = 10.0) -> None:
        """Divide the step size by ``decay``, and set w_ref to the stage's mean iterate."""
        for group in self.param_groups:
            for param in group["params"]:
                if group["stage_steps"] and self.state[param]:
                    self._start_stage(group, param, self.state[param]["stage_sum"] / group["stage_steps"])
            group.update(lr=group["lr"] / decay, stage=group["stage"] + 1, stage_steps=0)

    def _start_stage(self, group: dict[str, Any], param: torch.Tensor, reference: torch.Tensor) -> None:
        # γ(w − w_ref) + λw = (γ + λ)(w − anchor): both pulls in one pass over the weights.
        share = group["gamma"] / (group["gamma"] + group["weight_decay"]) if group["gamma"] else 0.0
        self.state[param] = {"anchor": reference * share, "stage_sum": torch.zeros_like(param)}
