# @package _global_
# The excess risk of Um-AUC's exact linear solution, against the rows, the gap between priors and the bags: 180 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: gaussians
      dataset.rows: 200000
      dataset.test_rows: 200000
      method: additive
      prior: even
      n: 1000,4000,16000,64000
      prior.gap: 0.2,0.4,0.8
      m: 2,8,32
      seed: range(5)
