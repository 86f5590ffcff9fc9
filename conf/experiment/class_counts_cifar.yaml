# @package _global_
# The same on CIFAR-10, in random bags of 128: 2 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      multiclass: true
      backbone: small_cnn
      average: 1
      epochs: 20
      method.lr: 3e-3
      prior: none
      bag_size: 128
      method: counts,dllp
