# @package _global_
# The same on CIFAR-10, in random bags of 128: 3 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      multiclass: true
      backbone: small_cnn
      augment: affine
      average: 1
      epochs: 20
      prior: none
      bag_size: 128
      method: counts,dllp,supervised
