"""From a Hydra config to a recorded run."""
