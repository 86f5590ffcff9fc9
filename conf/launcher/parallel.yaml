# @package _global_
# Several runs at once on this machine. joblib shares the cores out among them as threads.
defaults:
  - override /hydra/launcher: joblib

parallel:
  jobs_per_card: null # runs at once on each GPU: one, unless hydra.launcher.n_jobs is set

hydra:
  launcher:
    n_jobs: -1 # with no GPU, one for each core
    batch_size: 1
