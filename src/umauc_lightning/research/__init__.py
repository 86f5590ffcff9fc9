"""From a Hydra config to a recorded run, and from runs to tables."""
