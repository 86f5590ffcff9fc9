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

    `next_stage` lowers the learning rate and moves w_ref to the mean iterate of the stage just ended.
    Within a stage the weights travel about |∇|/γ at most, so γ limits overfitting however long
    the stage is. All state is in ``state_dict``.

    Args:
        params: parameters, or groups that may set any option below and ``maximize``.
        gamma: γ, the proximal pull.
        scale: multiplies the gradient. A loss that averages K heads gives each head's own
            parameters 1/K of their gradient; ``scale=K`` on their group undoes that.
        mean_every: take the stage's mean over every n-th iterate. Neighbours hardly differ, and
            each one taken costs a pass over the weights.

    Example:
        >>> w, alpha = torch.ones((), requires_grad=True), torch.ones((), requires_grad=True)
        >>> optimizer = PESG([{"params": [w]}, {"params": [alpha], "maximize": True}], lr=0.5, gamma=0, weight_decay=0)
        >>> (w * alpha).backward()
        >>> optimizer.step()
        >>> w.item(), alpha.item()
        (0.5, 1.5)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 0.1,
        gamma: float = 2e-3,
        weight_decay: float = 1e-5,
        scale: float = 1.0,
        mean_every: int = 1,
    ) -> None:
        if not (lr > 0 and gamma >= 0 and weight_decay >= 0):
            raise ValueError(f"PESG needs lr > 0, gamma ≥ 0, weight_decay ≥ 0; got {lr}, {gamma}, {weight_decay}.")
        if not (scale > 0 and mean_every >= 1):
            raise ValueError(f"PESG needs scale > 0 and mean_every ≥ 1; got {scale}, {mean_every}.")
        defaults = {"lr": lr, "gamma": gamma, "weight_decay": weight_decay, "scale": scale, "mean_every": mean_every}
        super().__init__(params, {**defaults, "maximize": False, "stage": 0, "stage_steps": 0})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            params = [param for param in group["params"] if param.grad is not None]
            if params and group["maximize"]:
                torch._foreach_add_(params, [param.grad for param in params], alpha=group["lr"] * group["scale"])
                torch._foreach_clamp_min_(params, 0.0)
            elif params:
                self._descend(group, params)
        return loss

    def _descend(self, group: dict[str, Any], params: list[Any]) -> None:
        states = [self.state[param] or self._start_stage(group, param, param) for param in params]
        gradients, pulls = [param.grad for param in params], [state["pull"] for state in states]
        lr, decay = group["lr"] * group["scale"], (group["gamma"] + group["weight_decay"]) / group["scale"]
        if params[0].device.type in ("cpu", "cuda"):
            # With momentum 1 and dampening 1 the momentum buffer never changes, and Nesterov's form
            # adds it to the gradient. So SGD's fused kernel makes the whole update in one pass.
            fixed = {"momentum": 1.0, "dampening": 1.0, "nesterov": True, "maximize": False, "is_first_step": False}
            torch._fused_sgd_(params, gradients, pulls, lr=lr, weight_decay=decay, **fixed)  # type: ignore[call-overload]
        else:
            torch._foreach_mul_(params, 1 - lr * decay)
            torch._foreach_add_(params, torch._foreach_add(gradients, pulls), alpha=-lr)
        if group["stage_steps"] % group["mean_every"] == 0:
            torch._foreach_add_([state["sum"] for state in states], params)
            for state in states:
                state["count"] += 1
        group["stage_steps"] += 1

    @torch.no_grad()
    def next_stage(self, decay: float = 10.0) -> None:
        """Divide the learning rate by ``decay``, and set w_ref to the stage's mean iterate."""
        for group in self.param_groups:
            for param in group["params"]:
                if (state := self.state.get(param)) and state["count"]:
                    self._start_stage(group, param, state["sum"] / state["count"])
            group.update(lr=group["lr"] / decay, stage=group["stage"] + 1, stage_steps=0)

    def _start_stage(self, group: dict[str, Any], param: torch.Tensor, reference: torch.Tensor) -> dict[str, Any]:
        pull = torch.empty_like(param).copy_(reference).mul_(-group["gamma"] / group["scale"])
        self.state[param] = {"pull": pull, "sum": torch.zeros_like(param), "count": 0}
        return self.state[param]
