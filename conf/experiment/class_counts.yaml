# @package _global_
# Ten classes from each bag's counts, in random and in clustered bags: 16 runs. DLLP does better without augmentation.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist
      multiclass: true
      backbone: small_cnn
      average: 1
      epochs: 20
      method.lr: 3e-3
      prior: none,clustered
      bag_size: 128,16,64,256
      method: counts,dllp
