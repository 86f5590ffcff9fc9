"""From a Hydra config to a recorded run, and from runs to tables.

`configs` and `plan` prepare a `run`; `sweep` and `tune` launch many; `records` names and keeps them; `tracking` sends
them to loggers; `compare` makes tables of them.
"""
