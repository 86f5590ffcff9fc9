# @package _global_
# The excess risk of Um-AUC in closed form, against the rows, the gap between priors and the bags: 180 runs.
defaults:
  - override /dataset: gaussians
  - override /prior: evenly_spread
  - override /method: additive

dataset:
  rows: 200000
  test_rows: 200000

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      n: 1000,4000,16000,64000
      prior.gap: 0.2,0.4,0.8
      m: 2,8,32
      seed: 0,1,2,3,4
