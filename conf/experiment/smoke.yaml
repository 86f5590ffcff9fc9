# @package _global_
# Table 1 in miniature, with no download: 20 short runs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: digits
      method: umauc,um_ssc,um_ssc_star,llp_vat,llp_vat_star
      seed: 0,1
      prior: uniform,biased
      epochs: 20
