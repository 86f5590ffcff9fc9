defaults:
  - umauc
  - _self_

_target_: umauc_lightning.methods.umauc_pairwise.UmAUCPairwise
