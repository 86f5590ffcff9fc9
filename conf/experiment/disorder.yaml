# @package _global_
# AUC against the number of the 45 pairs of bags that are in the wrong order: 36 runs. At 22, the order says nothing.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: digits
      selection: held_out
      method: umauc,umauc_plus
      swaps: 0,4,8,12,16,20
      seed: 0,1,2
