"""Who starts the processes of a run on several devices, and which of them this one is."""

import os
from dataclasses import dataclass
from typing import Literal

from umauc_lightning.errors import InputError


@dataclass(frozen=True)
class Processes:
    """With the starter ``lightning``, rank 0 runs the command again for each further device of its node."""

    starter: Literal["lightning", "torchrun", "srun"] = "lightning"
    nodes: int = 1
    rank: int = 0
    local_rank: int = 0


def find_processes(devices: int, nodes: int | None) -> Processes:
    """``devices`` is for each node. Where ``nodes`` is None, it is taken from whoever started the processes."""
    if devices == 1 and (nodes or 1) == 1:
        return Processes()  # Several tasks may each have a run of their own.
    if "TORCHELASTIC_RUN_ID" in os.environ:
        tasks = _number("WORLD_SIZE")
        found = Processes("torchrun", tasks // _number("LOCAL_WORLD_SIZE"), _number("RANK"), _number("LOCAL_RANK"))
    elif _number("SLURM_STEP_NUM_TASKS") > 1 and "SLURM_PTY_PORT" not in os.environ:
        # An allocation has SLURM_NTASKS too, where no other task runs: in a batch script, or an interactive shell.
        tasks = _number("SLURM_STEP_NUM_TASKS")
        found = Processes("srun", _number("SLURM_STEP_NUM_NODES"), _number("SLURM_PROCID"), _number("SLURM_LOCALID"))
    else:
        return _started_by_lightning(devices, nodes or 1)
    if tasks != devices * found.nodes or nodes not in (None, found.nodes):
        raise InputError(
            f"{found.starter} started {tasks} processes on {found.nodes} node(s), but the run asks for "
            f"devices={devices} on each of {nodes or found.nodes}. Start one process for each device."
        )
    return found


def _started_by_lightning(devices: int, nodes: int) -> Processes:
    if nodes > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= set(os.environ):
        raise InputError(f"trainer.num_nodes={nodes} needs a process on each node: start it with srun or torchrun.")
    node = _number("NODE_RANK") if nodes > 1 else 0
    return Processes("lightning", nodes, node * devices + _number("LOCAL_RANK"), _number("LOCAL_RANK"))


def _number(variable: str) -> int:
    return int(os.environ.get(variable, 0))
