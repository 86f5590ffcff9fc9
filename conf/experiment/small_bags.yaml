# @package _global_
# Every method on bags as the literature on label proportions has them: 33 runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: kmnist
      prior: none
      epochs: 10
      bag_size: 8,64,256
      method: umauc,umauc_pairwise,umauc_adamw,umauc_plus,um_ssc,um_ssc_star,llp_vat,llp_vat_star,dllp,easy_llp,supervised
