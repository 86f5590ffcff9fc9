# @package _global_
defaults:
  - override /augment: affine
  - override /selection: held_out

method:
  _target_: umauc_lightning.methods.umauc_plus.UmAUCPlus
  lr: 3e-3
  weight_decay: 0.05
  prior_lr: 0.01
  neighbours: 10
epochs: 20
average: 1
