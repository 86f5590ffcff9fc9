# @package _global_
# Ten classes from each class's order of the bags alone: 2 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist
      multiclass: true
      augment: affine
      average: 1
      epochs: 20
      method.gamma: 0.004
      m: 50,500
