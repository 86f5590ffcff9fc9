# @package _global_
# The paper's Table 1: 360 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist,cifar10,cifar100
      method: umauc,um_ssc,um_ssc_star,llp_vat,llp_vat_star
      seed: 0,1,2
      m: 10,50
      prior: uniform,biased,concentrated,biased_concentrated
