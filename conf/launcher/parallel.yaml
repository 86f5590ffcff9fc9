# @package _global_
# Several runs at once on this machine. joblib shares the cores out among them as threads.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: -1 # one for each core
    batch_size: 1
