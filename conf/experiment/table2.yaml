# @package _global_
# The paper's Table 2: 90 runs. Only size_reduction takes tau.
defaults:
  - override /imbalance: size_reduction # so that the command line can narrow tau

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist,cifar10,cifar100
      seed: 0,1,2
      m: 10,50
      imbalance: size_reduction,random
      imbalance.tau: 0.8,0.6,0.4,0.2
