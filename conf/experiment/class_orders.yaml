# @package _global_
# Ten classes from each class's order of the bags alone, beside DLLP with the true proportions: 4 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist
      multiclass: true
      augment: affine
      average: 1
      epochs: 20
      m: 50,500
      method: umauc,dllp
