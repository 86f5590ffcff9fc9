# @package _global_
# Ten classes from each bag's counts, in random and in clustered bags, beside true labels: 24 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist
      multiclass: true
      backbone: small_cnn
      augment: affine
      average: 1
      epochs: 20
      prior: none,clustered
      bag_size: 128,16,64,256
      method: counts,dllp,supervised
